//! One client's stream of events.

use std::rc::{Rc, Weak};
use std::time::Duration;

use super::Event;
use crate::{AbortController, AbortReason, AbortSignal, BodyWriter, Loop, Responder, WriteError};

/// A comment, which clients ignore.
const HEARTBEAT: &str = ":\n\n";

/// How an [`EventStream`] keeps its connection, and gets it back.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamOptions {
    /// How often a comment is sent. Keep it below [`Limits::write_timeout`](crate::Limits) and any
    /// proxy's idle timeout, as they cut a silent stream. 15 s by default.
    pub heartbeat: Duration,
    /// How long the client should wait before it reconnects. By default that is left to it.
    pub retry: Option<Duration>,
}

impl Default for StreamOptions {
    fn default() -> StreamOptions {
        StreamOptions { heartbeat: Duration::from_secs(15), retry: None }
    }
}

/// Sends events to one client. Clones are the same stream.
///
/// It ends when the client leaves or falls behind, when the server closes, and when the last clone
/// is dropped. Its [`signal`](Self::signal) then tells whatever feeds it to stop.
///
/// ```
/// use std::time::Duration;
/// use lastcall::sse::{Event, EventStream, StreamOptions};
///
/// let routes = lastcall::Router::new().get("/ticks", |lp, _, res| {
///     let stream = EventStream::open(lp, res, &StreamOptions::default());
///     let ended = stream.signal();
///     let timer = lp.set_interval(Duration::from_secs(1), move |_, _| {
///         let _ = stream.send(&Event::new("tick"));
///     });
///     ended.on_abort(move |lp, _| lp.clear_interval(timer));
/// });
/// ```
#[derive(Clone, Debug)]
pub struct EventStream(Rc<Shared>);

#[derive(Debug)]
struct Shared {
    body: BodyWriter,
    ended: AbortController,
}

impl Shared {
    fn end(&self, reason: AbortReason) {
        self.body.end();
        self.ended.abort(reason);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.end(AbortReason::Cancelled);
    }
}

impl EventStream {
    /// Answers `res` with the head of an event stream.
    pub fn open(lp: &mut Loop, res: Responder, options: &StreamOptions) -> EventStream {
        let body = res
            .header("Content-Type", "text/event-stream")
            .header("Cache-Control", "no-cache")
            // Or nginx holds events back until it has a buffer full.
            .header("X-Accel-Buffering", "no")
            .resumable()
            .stream();
        let stream = EventStream(Rc::new(Shared { body, ended: AbortController::new(lp) }));
        // Some proxies pass on a head only with the first byte of its body.
        let _ = match options.retry {
            Some(wait) => stream.send_text(&format!("retry: {}\n\n", wait.as_millis())),
            None => stream.send_text(HEARTBEAT),
        };
        stream.end_with_connection();
        stream.beat_every(lp, options.heartbeat);
        stream
    }

    fn end_with_connection(&self) {
        let end = |stream: Weak<Shared>, reason| {
            stream.upgrade().inspect(|stream| stream.end(reason));
        };
        let (drained, left) = (Rc::downgrade(&self.0), Rc::downgrade(&self.0));
        self.0.body.on_server_close(move |_, _| end(drained, AbortReason::Shutdown));
        self.0.body.signal().on_abort(move |_, reason| end(left, reason));
    }

    fn beat_every(&self, lp: &mut Loop, period: Duration) {
        let body = self.0.body.clone();
        // A full body needs none: the write timeout watches it.
        let timer = lp.set_interval(period, move |_, _| body.write(HEARTBEAT).unwrap_or(()));
        lp.unref(timer);
        self.signal().on_abort(move |lp, _| lp.clear_interval(timer));
    }

    /// Queues `event`.
    ///
    /// # Errors
    /// [`Closed`](WriteError::Closed) if the stream has ended. [`Full`](WriteError::Full) if 64 KiB
    /// already wait for the client. That **ends the stream** after the events before this one, so
    /// the client never misses an event in the middle. To wait for it instead, send only while
    /// [`is_writable`](Self::is_writable).
    pub fn send(&self, event: &Event) -> Result<(), WriteError> {
        self.send_text(&event.to_string())
    }

    pub(super) fn send_text(&self, text: &str) -> Result<(), WriteError> {
        self.end_if_full(self.0.body.write(text))
    }

    pub(super) fn send_shared(&self, text: &Rc<Vec<u8>>) -> Result<(), WriteError> {
        self.end_if_full(self.0.body.write_shared(text))
    }

    fn end_if_full(&self, sent: Result<(), WriteError>) -> Result<(), WriteError> {
        if sent == Err(WriteError::Full) {
            self.end();
        }
        sent
    }

    /// Whether an event would be taken now.
    pub fn is_writable(&self) -> bool {
        self.0.body.is_writable()
    }

    /// Whether the stream has ended, or its connection is gone.
    pub fn is_closed(&self) -> bool {
        self.0.body.is_closed()
    }

    /// Calls `callback` once, when the stream has room or has closed.
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &EventStream) + 'static) {
        let stream = self.clone();
        self.0.body.on_writable(move |lp, _| callback(lp, &stream));
    }

    /// Fires when the stream ends, whatever the reason.
    pub fn signal(&self) -> AbortSignal {
        self.0.ended.signal()
    }

    /// Keeps it open through a shutdown's drain until `signal` has fired. See
    /// [`BodyWriter::keep_open_until`].
    pub fn keep_open_until(&self, signal: &AbortSignal) {
        self.0.body.keep_open_until(signal);
    }

    /// Ends the stream after what has been sent. An `EventSource` reconnects; answer that with 204
    /// to make it stop.
    pub fn end(&self) {
        self.0.end(AbortReason::Cancelled);
    }
}
