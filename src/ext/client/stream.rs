//! The application's two sides of a streamed call: what it hears, and what it can do.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::rc::Rc;

use super::{ClientError, Response};
use crate::net::OutputQueue;
use crate::proto::{Framing, LAST_CHUNK, OutboundBody, OutboundRequest, push_chunk_size};
use crate::{CallbackQueue, Handle, Loop, WriteError};

/// A write is taken whole while less than this is waiting, and refused otherwise.
const HIGH_WATER_BYTES: usize = 256 * 1024;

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
    /// The head has come. The body of `response` is as much as came with it.
    fn on_response(&mut self, lp: &mut Loop, call: &Call, response: Response);

    /// The next piece of the body, out of its chunks.
    fn on_data(&mut self, lp: &mut Loop, call: &Call, data: &[u8]);

    /// All that was given to [`Call::write`] has left. It is dropped instead if the server has
    /// stopped reading for good, as its answer may still come.
    fn on_writable(&mut self, _lp: &mut Loop, _call: &Call) {}

    /// The last callback, which comes exactly once. `Ok` means that the response was whole.
    fn on_end(self: Box<Self>, lp: &mut Loop, result: Result<(), ClientError>);
}

/// What the application may still write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    /// With the length that is left.
    Body(Framing),
    /// The bytes of another protocol.
    Raw,
    Nothing,
}

/// Writes to a call in progress, and pauses or ends it. Clones are the same call, and dropping them
/// does not end it.
#[derive(Clone)]
pub struct Call(Rc<Shared>);

struct Shared {
    callbacks: CallbackQueue,
    /// Of the source that runs the call, while it runs.
    source: Cell<Option<Handle>>,
    output: RefCell<OutputQueue>,
    sending: Cell<Sending>,
    /// A FIN is to follow the request.
    is_half_closed: Cell<bool>,
    has_written: Cell<bool>,
    is_waking: Cell<bool>,
    is_paused: Cell<bool>,
    is_aborted: Cell<bool>,
    has_whole_response: Cell<bool>,
}

impl Call {
    /// Queues all of `bytes`, or none of them, as the next piece of a
    /// [streamed body](super::RequestBuilder::streamed_body), or of the protocol that a 101 began.
    ///
    /// # Errors
    /// `Full` if 256 KiB are waiting: go on from [`CallListener::on_writable`]. `Closed` if the call
    /// or its body has ended, or `bytes` would make the body longer than was said.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        let (bytes, mut output) = (bytes.as_ref(), self.output());
        let next = match self.0.sending.get() {
            Sending::Nothing => return Err(WriteError::Closed),
            Sending::Body(Framing::Length(left)) => {
                let left = left.checked_sub(bytes.len() as u64).ok_or(WriteError::Closed)?;
                Sending::Body(Framing::Length(left))
            }
            same => same,
        };
        if !output.has_room(HIGH_WATER_BYTES) {
            return Err(WriteError::Full);
        }
        // An empty chunk would end the body.
        let is_chunk = next == Sending::Body(Framing::Chunked) && !bytes.is_empty();
        if is_chunk {
            push_chunk_size(&mut output.buffer, bytes.len());
        }
        output.buffer.reserve(bytes.len() + "\r\n".len());
        output.buffer.extend_from_slice(bytes);
        output.buffer.extend_from_slice(if is_chunk { b"\r\n" } else { b"" });
        self.0.sending.set(next);
        self.0.has_written.set(true);
        self.wake();
        Ok(())
    }

    /// How many bytes wait for the server to take them.
    pub fn unsent_bytes(&self) -> usize {
        self.0.output.borrow().len()
    }

    /// Completes the body, or after a 101 sends FIN. A body that is shorter than was said aborts the
    /// call.
    pub fn end(&self) {
        match self.0.sending.replace(Sending::Nothing) {
            Sending::Body(Framing::Length(0)) | Sending::Nothing => return,
            Sending::Body(Framing::Length(_)) => self.abort(),
            Sending::Body(Framing::Chunked) => self.output().buffer.extend_from_slice(LAST_CHUNK),
            Sending::Raw => self.half_close(),
        }
        self.wake();
    }

    /// Sends FIN once the whole request has left, and goes on reading. Some servers answer all the
    /// same, and others take it for a client that has left. The request is not sent a second time.
    pub fn half_close(&self) {
        self.0.is_half_closed.set(true);
        self.wake();
    }

    /// Stops the pieces of the response, and with them the server. The timeouts keep running.
    pub fn pause(&self) {
        self.0.is_paused.set(true);
    }

    /// Lets the pieces flow again.
    pub fn resume(&self) {
        if self.0.is_paused.take() {
            self.wake();
        }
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

    /// The work is done in the flush phase, so that all that one turn writes is sent together.
    fn wake(&self) {
        if let Some(source) = self.0.source.get().filter(|_| !self.0.is_waking.replace(true)) {
            self.0.callbacks.request_flush(source.0);
        }
    }
}

/// For the source that runs the call.
impl Call {
    pub(super) fn new(lp: &Loop) -> Call {
        Call(Rc::new(Shared {
            callbacks: lp.callback_queue().clone(),
            source: Cell::new(None),
            output: RefCell::default(),
            sending: Cell::new(Sending::Nothing),
            is_half_closed: Cell::new(false),
            has_written: Cell::new(false),
            is_waking: Cell::new(false),
            is_paused: Cell::new(false),
            is_aborted: Cell::new(false),
            has_whole_response: Cell::new(false),
        }))
    }

    /// Queues `request`, for the first time or for a retry.
    pub(super) fn begin(&self, source: Handle, request: &OutboundRequest) {
        self.0.source.set(Some(source));
        *self.output() = OutputQueue::of(request.encode());
        if let OutboundBody::Streamed(framing) = request.body {
            self.0.sending.set(Sending::Body(framing));
        }
        self.wake();
    }

    pub(super) fn close(&self) {
        self.0.source.set(None);
        self.0.sending.set(Sending::Nothing);
        self.0.output.take();
    }

    pub(super) fn output(&self) -> RefMut<'_, OutputQueue> {
        self.0.output.borrow_mut()
    }

    pub(super) fn has_sent_all(&self) -> bool {
        matches!(self.0.sending.get(), Sending::Nothing | Sending::Body(Framing::Length(0)))
            && self.unsent_bytes() == 0
            && !self.is_aborted()
    }

    pub(super) fn switch_protocol(&self) {
        self.0.sending.set(Sending::Raw);
    }

    pub(super) fn is_half_closed(&self) -> bool {
        self.0.is_half_closed.get()
    }

    pub(super) fn take_has_written(&self) -> bool {
        self.0.has_written.take()
    }

    pub(super) fn has_woken(&self) {
        self.0.is_waking.set(false);
    }

    pub(super) fn is_paused(&self) -> bool {
        self.0.is_paused.get()
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.0.is_aborted.get()
    }

    pub(super) fn set_has_whole_response(&self) {
        self.0.has_whole_response.set(true);
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("unsent_bytes", &self.unsent_bytes()).finish_non_exhaustive()
    }
}
