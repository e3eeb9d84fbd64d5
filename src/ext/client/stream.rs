//! The application's two sides of a streamed call: what it hears, and what it can do.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::{fmt, io};

use super::ClientErrorKind::Aborted;
use super::{ClientError, Response};
use crate::stream::{Feed, Flow, Readable, Sink, Writable};
use crate::{AbortReason, AbortSignal, Domain, Handle, Loop, WriteError};

/// Hears a response as it arrives. See [`RequestBuilder::stream`](super::RequestBuilder::stream).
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
pub struct Call(pub(super) Rc<CallState>);

/// What a call shares with the source that runs it.
pub(super) struct CallState {
    /// Both ends of its two streams.
    request: Writable,
    pub sink: Sink,
    response: Readable<ClientError>,
    pub feed: Feed<ClientError>,
    /// These two are there while it runs.
    source: Cell<Option<Handle>>,
    listener: RefCell<Option<Box<dyn CallListener>>>,
    pub domain: Domain,
    pub is_waking: Cell<bool>,
    /// What has left the request's queue, but is not yet with the kernel.
    pub output_bytes: Cell<usize>,
    /// A FIN is to follow the request.
    pub is_half_closed: Cell<bool>,
    pub is_aborted: Cell<bool>,
    pub has_whole_response: Cell<bool>,
}

/// For the source that runs it.
impl Call {
    pub(super) fn new(lp: &Loop) -> Call {
        Call(Rc::new_cyclic(|state: &Weak<CallState>| {
            let state = state.clone();
            let wake = move || _ = state.upgrade().map(|state| Call(state).wake());
            let (sink, request) = Sink::new(lp.callback_queue(), wake.clone());
            let (feed, response) = Feed::new(lp.callback_queue(), wake);
            CallState {
                request,
                sink,
                response,
                feed,
                source: Cell::new(None),
                listener: RefCell::new(None),
                domain: lp.domain(),
                is_waking: Cell::new(false),
                output_bytes: Cell::new(0),
                is_half_closed: Cell::new(false),
                is_aborted: Cell::new(false),
                has_whole_response: Cell::new(false),
            }
        }))
    }

    pub(super) fn begin(&self, source: Handle, listener: Box<dyn CallListener>) {
        self.0.source.set(Some(source));
        self.0.listener.replace(Some(listener));
        let call = self.clone();
        self.0.response.on_data(move |lp, _, data| {
            call.tell(lp, |listener, lp| listener.on_data(lp, &call, data));
        });
        self.wake();
    }

    pub(super) fn is_running(&self) -> bool {
        self.0.source.get().is_some()
    }

    /// The work is done in the flush phase, so that all that one turn writes is sent together.
    pub(super) fn wake(&self) {
        if let Some(source) = self.0.source.get().filter(|_| !self.0.is_waking.replace(true)) {
            self.0.response.callback_queue().request_flush(source.0);
        }
    }

    /// A listener that panics aborts the call.
    pub(super) fn tell(&self, lp: &mut Loop, news: impl FnOnce(&mut dyn CallListener, &mut Loop)) {
        let Some(listener) = &mut *self.0.listener.borrow_mut() else { return };
        if lp.protect(self.0.domain.clone().bind_plain(|lp| news(&mut **listener, lp))).is_none() {
            self.abort();
        }
    }

    pub(super) fn check_abort(&self, signal: &Option<AbortSignal>) -> Result<(), ClientError> {
        let CallState { is_aborted, sink, feed, .. } = &*self.0;
        let is_cancelled = is_aborted.get() || sink.flow() == Flow::Aborted || feed.is_closed();
        let signalled = signal.as_ref().and_then(AbortSignal::reason);
        let reason = signalled.or(is_cancelled.then_some(AbortReason::Cancelled));
        reason.map_or(Ok(()), |reason| Err(Aborted(reason).because(reason)))
    }

    /// Ends both streams, and gives up the listener.
    pub(super) fn close(
        &self,
        is_sent: bool,
        result: Result<(), ClientError>,
    ) -> Option<Box<dyn CallListener>> {
        self.0.source.set(None);
        self.0.output_bytes.set(0);
        self.0.sink.close(if is_sent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) });
        self.0.feed.end(result);
        self.0.listener.take()
    }
}

impl Call {
    /// The [streamed body](super::RequestBuilder::streamed_body), or our side of the protocol that a 101
    /// begins. Aborting it aborts the call.
    pub fn request(&self) -> &Writable {
        &self.0.request
    }

    /// The response's body, after the part that came with its head. Destroying it aborts the call.
    pub fn response(&self) -> &Readable<ClientError> {
        &self.0.response
    }

    /// Writes to the [`request`](Self::request).
    ///
    /// # Errors
    /// As for [`Writable::write`]. After `Full`, go on from [`CallListener::on_writable`].
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        self.0.request.write(bytes)
    }

    /// How many bytes wait for the server to take them.
    pub fn unsent_bytes(&self) -> usize {
        self.0.request.queued_bytes() + self.0.output_bytes.get()
    }

    /// Completes the body, or after a 101 sends FIN. A body that is shorter than was said aborts the
    /// call.
    pub fn end(&self) {
        self.0.request.end();
    }

    /// Sends FIN once the whole request has left, and goes on reading. Some servers answer all the
    /// same, and others take it for a client that has left. The request is not sent a second time.
    pub fn half_close(&self) {
        self.0.is_half_closed.set(true);
        self.wake();
    }

    /// Stops the pieces of the response, and with them the server. The timeouts keep running.
    pub fn pause(&self) {
        self.0.response.pause();
    }

    /// Lets the pieces flow again.
    pub fn resume(&self) {
        self.0.response.resume();
    }

    /// Ends the call with `Aborted`, and closes its connection, unless the response is whole.
    pub fn abort(&self) {
        self.0.is_aborted.set(true);
        self.wake();
    }

    /// Whether the piece that the listener has last been given is the end of the response.
    pub fn has_whole_response(&self) -> bool {
        self.0.has_whole_response.get()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("unsent_bytes", &self.unsent_bytes()).finish_non_exhaustive()
    }
}
