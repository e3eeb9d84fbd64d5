//! The application's two sides of a streamed call: what it hears, and what it can do.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::{ClientError, Response};
use crate::stream::{Feed, Readable, Sink, Writable};
use crate::{CallbackQueue, Handle, Loop, WriteError};

/// Hears a response as it arrives. See [`RequestBuilder::stream`](super::RequestBuilder::stream).
///
/// ```no_run
/// use lastcall::Loop;
/// use lastcall::client::{Call, CallListener, Client, ClientError, ClientLimits, Response};
///
/// struct Count(usize);
///
/// impl CallListener for Count {
///     fn on_response(&mut self, _: &mut Loop, _: &Call, response: Response) {
///         self.0 = response.body().len();
///     }
///
///     fn on_data(&mut self, _: &mut Loop, _: &Call, data: &[u8]) {
///         self.0 += data.len();
///     }
///
///     fn on_end(self: Box<Self>, _: &mut Loop, result: Result<(), ClientError>) {
///         println!("{} bytes: {result:?}", self.0);
///     }
/// }
///
/// let mut lp = Loop::new()?;
/// let client = Client::new(ClientLimits::default());
/// client.get("http://127.0.0.1:9000/backup").stream(&mut lp, Count(0));
/// lp.run()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait CallListener: 'static {
    /// The call has a connection. Until now the server has seen nothing of the request.
    fn on_connect(&mut self, _lp: &mut Loop, _call: &Call) {}

    /// The head has come. The body of `response` is as much as came with it.
    fn on_response(&mut self, lp: &mut Loop, call: &Call, response: Response);

    /// The next piece of the body, out of its chunks, unless [`Call::response`] is piped elsewhere.
    fn on_data(&mut self, lp: &mut Loop, call: &Call, data: &[u8]);

    /// All that was given to [`Call::write`] has left. It is dropped instead if the server has
    /// stopped reading for good, as its answer may still come.
    fn on_writable(&mut self, _lp: &mut Loop, _call: &Call) {}

    /// The last callback, which comes exactly once. `Ok` means that the response was whole.
    fn on_end(self: Box<Self>, lp: &mut Loop, result: Result<(), ClientError>);
}

/// Writes to a call in progress, and pauses or ends it. Clones are the same call, and dropping them
/// does not end it.
#[derive(Clone)]
pub struct Call {
    request: Writable,
    response: Readable<ClientError>,
    pub(super) state: Rc<CallState>,
}

/// What a call shares with the source that runs it.
pub(super) struct CallState {
    callbacks: CallbackQueue,
    /// While it runs.
    pub source: Cell<Option<Handle>>,
    pub is_waking: Cell<bool>,
    /// What has left the request's queue, but is not yet with the kernel.
    pub output_bytes: Cell<usize>,
    /// A FIN is to follow the request.
    pub is_half_closed: Cell<bool>,
    pub is_aborted: Cell<bool>,
    pub has_whole_response: Cell<bool>,
    pub bytes_read: Cell<u64>,
}

impl CallState {
    /// The work is done in the flush phase, so that all that one turn writes is sent together.
    pub fn wake(&self) {
        if let Some(source) = self.source.get().filter(|_| !self.is_waking.replace(true)) {
            self.callbacks.request_flush(source.0);
        }
    }
}

/// The other ends of a call's two streams.
pub(super) struct CallEnds {
    pub call: Call,
    pub sink: Sink,
    pub feed: Feed<ClientError>,
}

impl CallEnds {
    pub fn new(callbacks: &CallbackQueue) -> CallEnds {
        let (source, is_waking, output_bytes, is_half_closed, is_aborted, has_whole_response) =
            Default::default();
        let state = Rc::new(CallState {
            callbacks: callbacks.clone(),
            source,
            is_waking,
            output_bytes,
            is_half_closed,
            is_aborted,
            has_whole_response,
            bytes_read: Cell::new(0),
        });
        let (for_sink, for_feed) = (state.clone(), state.clone());
        let (sink, request) = Sink::new(callbacks, move || for_sink.wake());
        let (feed, response) = Feed::new(callbacks, move || for_feed.wake());
        CallEnds { call: Call { request, response, state }, sink, feed }
    }
}

impl Call {
    /// The [streamed body](super::RequestBuilder::streamed_body), or our side of the protocol that a 101
    /// begins. Aborting it aborts the call.
    pub fn request(&self) -> &Writable {
        &self.request
    }

    /// The response's body, after the part that came with its head. Destroying it aborts the call.
    pub fn response(&self) -> &Readable<ClientError> {
        &self.response
    }

    /// Writes to the [`request`](Self::request).
    ///
    /// # Errors
    /// As for [`Writable::write`]. After `Full`, go on from [`CallListener::on_writable`].
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        self.request.write(bytes)
    }

    /// How many bytes wait for the server to take them.
    pub fn unsent_bytes(&self) -> usize {
        self.request.queued_bytes() + self.state.output_bytes.get()
    }

    /// How many bytes the server has sent, heads included.
    pub fn bytes_read(&self) -> u64 {
        self.state.bytes_read.get()
    }

    /// Completes the body, or after a 101 sends FIN. A body that is shorter than was said aborts the
    /// call.
    pub fn end(&self) {
        self.request.end();
    }

    /// Sends FIN once the whole request has left, and goes on reading. Some servers answer all the
    /// same, and others take it for a client that has left. The request is not sent a second time.
    pub fn half_close(&self) {
        self.state.is_half_closed.set(true);
        self.state.wake();
    }

    /// Stops the pieces of the response, and with them the server. The timeouts keep running.
    pub fn pause(&self) {
        self.response.pause();
    }

    /// Lets the pieces flow again.
    pub fn resume(&self) {
        self.response.resume();
    }

    /// Ends the call with `Aborted`, and closes its connection, unless the response is whole.
    pub fn abort(&self) {
        self.state.is_aborted.set(true);
        self.state.wake();
    }

    /// Whether the piece that the listener has last been given is the end of the response.
    pub fn has_whole_response(&self) -> bool {
        self.state.has_whole_response.get()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("unsent_bytes", &self.unsent_bytes()).finish_non_exhaustive()
    }
}
