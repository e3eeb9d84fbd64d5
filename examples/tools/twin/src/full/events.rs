//! Server-sent events over tokio's broadcast channel. Unlike lastcall's, they have no heartbeat,
//! and a client that reconnects is not sent what it missed.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use tokio::sync::broadcast;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::BroadcastStream;

/// The stream of a subscriber that falls further behind than this ends.
const MAX_EVENTS_BEHIND: usize = 1024;

pub type EventBody = UnsyncBoxBody<Bytes, Infallible>;

pub struct Events {
    /// Each event is encoded once, and shared. `None` ends the streams.
    sender: broadcast::Sender<Option<Bytes>>,
    next_id: AtomicU64,
}

impl Events {
    pub fn new() -> Events {
        Events { sender: broadcast::Sender::new(MAX_EVENTS_BEHIND), next_id: AtomicU64::new(1) }
    }

    pub fn subscribe(&self) -> Response<EventBody> {
        let events = BroadcastStream::new(self.sender.subscribe());
        let frames = events.map_while(|event| Some(Ok(Frame::data(event.ok()??))));
        let mut response = Response::new(match crate::is_draining() {
            false => StreamBody::new(frames).boxed_unsync(),
            // It may have missed the `None`.
            true => EventBody::default(),
        });
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        response
    }

    /// Returns the number of subscribers.
    pub fn publish(&self, data: &str) -> usize {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let lines = data.replace("\r\n", "\n").replace(['\r', '\n'], "\ndata: ");
        self.sender.send(Some(format!("id: {id}\ndata: {lines}\n\n").into())).unwrap_or(0)
    }

    pub fn end(&self) {
        // This fails only if nobody has subscribed.
        let _ = self.sender.send(None);
    }
}
