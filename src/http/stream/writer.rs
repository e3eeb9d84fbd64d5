//! A response body that the application pushes over time.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;
use std::{fmt, io};

use super::KeepOpen;
use crate::event_loop::wait::Latch;
use crate::event_loop::{AbortSignal, CallbackQueue, Loop};
use crate::http::outbox::Outbox;
use crate::proto::CHUNK_FRAMING_BYTES;
use crate::stream::{Flow, LargeBody, Sink, Writable};
use crate::util::Key;

/// Finds the writer again, if the application still has it.
type Finder = Box<dyn Fn() -> Option<Writable>>;

/// Who makes a body's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::http) enum Pushed {
    /// The application, for as long as it likes.
    Streamed,
    /// Another source, which has an end and timeouts of its own. With its length, if that is known.
    Relayed(Option<u64>),
}

impl Pushed {
    pub fn length(self) -> Option<u64> {
        match self {
            Pushed::Streamed => None,
            Pushed::Relayed(length) => length,
        }
    }
}

/// The connection's end of a [`BodyWriter`].
pub(in crate::http) struct OutgoingBody {
    sink: Sink,
    pub kind: Pushed,
    /// Its client will ask for the rest.
    pub is_interrupted: Cell<bool>,
    callbacks: CallbackQueue,
    signal: AbortSignal,
    keep_open: KeepOpen,
    server_closing: Latch,
    /// The writer, if it counts on hearing of the drain.
    endless: RefCell<Option<Finder>>,
}

impl OutgoingBody {
    /// Whether there is something to send, if only the end.
    pub fn has_news(&self) -> bool {
        self.flow() != Flow::Open || self.sink.queued_bytes() > 0
    }

    pub fn held_bytes(&self) -> u64 {
        self.sink.charge().map_or(0, |charge| charge.bytes())
    }

    pub fn flow(&self) -> Flow {
        self.sink.flow()
    }

    /// Whether it could keep its connection for ever.
    pub fn may_last(&self) -> bool {
        self.endless.borrow().is_some() || self.kind == Pushed::Streamed
    }

    /// Moves the bytes that were copied in to `out`, and returns the shared ones that follow them.
    pub fn take(&self, out: &mut Vec<u8>) -> Option<LargeBody> {
        self.sink.with_queue(|queue| {
            out.reserve_exact(queue.buffer.len() + CHUNK_FRAMING_BYTES);
            out.append(&mut queue.buffer);
            queue.take_large_body()
        })
    }

    pub fn tell_of_drain(&self) {
        self.server_closing.open(());
    }

    /// Nothing more can be written.
    pub fn cut(&self) {
        self.sink.abort();
        // Its listeners hold the writer, which holds it.
        self.server_closing.remove_all_listeners();
        // It will never hear of the drain now, so the drain must not wait for it. Later, so that
        // its signal fires first.
        if let Some(writer) = self.endless.take().and_then(|find| find()) {
            self.callbacks.defer(move |_| writer.abort());
        }
    }

    /// Its connection will send no more of it, though its writer may live on.
    pub fn discard(&self) {
        let is_whole = self.flow() == Flow::Ended && self.sink.queued_bytes() == 0;
        self.sink.close(if is_whole { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) });
        self.cut();
    }
}

/// Held until the application has let go of a body. The responder in it is what makes the server
/// count the work as in progress.
struct Writing<R>(Rc<OutgoingBody>, Option<R>);

impl<R> Drop for Writing<R> {
    fn drop(&mut self) {
        let OutgoingBody { signal, server_closing, .. } = &*self.0;
        drop(self.1.take());
        // Neither can fire any more, and a listener that holds the writer would keep it for ever.
        server_closing.remove_all_listeners();
        if !signal.is_aborted() {
            signal.remove_all_listeners();
        }
    }
}

/// The [`Writable`] of a response's body. See [`Responder::stream`](crate::Responder::stream). Clones write the same body.
///
/// Only [`end`](Writable::end) completes the body. If the last clone is dropped before that, or the
/// stream is silent for [`Limits::write_timeout`](crate::Limits::write_timeout), the connection
/// closes in a way that shows the client that the body is incomplete. In a shutdown that counts as a
/// [cut](Loop::report_cut).
///
/// A shutdown waits for it, so an endless stream must end from [`on_server_close`](Self::on_server_close).
///
/// ```
/// use std::time::Duration;
///
/// let routes = lastcall::Router::new().get("/ticks", |lp, _, res| {
///     let body = res.header("Content-Type", "text/plain").stream();
///     let writer = body.clone();
///     lp.set_interval(Duration::from_secs(1), move |lp, timer| {
///         if writer.write("tick\n").is_err() {
///             lp.clear_interval(timer);
///         }
///     });
///     body.on_server_close(|_, body| body.end());
/// });
/// ```
#[derive(Clone)]
#[must_use = "a body that is dropped before `end` is cut short"]
pub struct BodyWriter {
    stream: Writable,
    pub(in crate::http) body: Rc<OutgoingBody>,
}

impl Deref for BodyWriter {
    type Target = Writable;

    fn deref(&self) -> &Writable {
        &self.stream
    }
}

impl BodyWriter {
    pub(in crate::http) fn new(
        outbox: &Rc<Outbox>,
        connection: Key,
        kind: Pushed,
        signal: AbortSignal,
    ) -> BodyWriter {
        let (server, callbacks) = (outbox.clone(), outbox.callbacks.clone());
        let (sink, stream) = Sink::new(&callbacks, move || server.queue_flush(connection));
        stream.charge_to(&outbox.budget);
        sink.set_length(kind.length());
        let server_closing = Latch::new(&callbacks);
        let (is_interrupted, keep_open, endless) = Default::default();
        let body = OutgoingBody {
            sink,
            kind,
            is_interrupted,
            callbacks,
            signal,
            keep_open,
            server_closing,
            endless,
        };
        BodyWriter { stream, body: Rc::new(body) }
    }

    pub(in crate::http) fn holding(self, responder: impl Sized + 'static) -> BodyWriter {
        self.stream.hold(Writing(self.body.clone(), Some(responder)));
        self
    }

    /// Calls `callback` once, when the body is no longer full: it has room, or it has closed.
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        let writer = self.clone();
        self.stream.on_writable(move |lp, _| callback(lp, &writer));
    }

    /// Calls `callback` when the server starts to close, if the body is still open. A finite body
    /// can ignore that and finish.
    ///
    /// A writer with such a callback stops holding back a shutdown once its connection is gone.
    /// Any other holds it back until it is ended or dropped, like a [`Responder`](crate::Responder).
    pub fn on_server_close(&self, callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static) {
        self.body.endless.replace(Some(Box::new(self.stream.downgrade())));
        if self.is_closed() {
            return self.body.cut();
        }
        // Weak, so that listening is not what keeps the body open.
        let (stream, body) = (self.stream.downgrade(), Rc::downgrade(&self.body));
        let find = move || Some(BodyWriter { stream: stream()?, body: body.upgrade()? });
        self.body.server_closing.on_open(move |lp, ()| wind_up(lp, find, callback));
    }

    /// Puts off [`on_server_close`](Self::on_server_close) until `signal` has fired, so that the body
    /// can report on some work to its end. It does not move a shutdown's deadline: a
    /// [critical section](crate::CriticalSection::signal) does, and has such a signal.
    /// Given several signals, it waits for all of them.
    pub fn keep_open_until(&self, signal: &AbortSignal) {
        self.body.keep_open.until(signal);
    }

    /// The same as [`Responder::signal`](crate::Responder::signal). It also fires if the request was a HEAD.
    pub fn signal(&self) -> AbortSignal {
        self.body.signal.clone()
    }

    /// Like [`abort`](Writable::abort), for a client that is built to come back for the rest, as an
    /// `EventSource` is. It is logged, but is no cut.
    pub fn interrupt(&self) {
        if !self.is_closed() {
            self.body.is_interrupted.set(true);
        }
        self.abort();
    }
}

/// Calls `callback` once nothing keeps the body open, unless it has closed by then.
fn wind_up(
    lp: &mut Loop,
    find: impl Fn() -> Option<BodyWriter> + 'static,
    callback: impl FnOnce(&mut Loop, &BodyWriter) + 'static,
) {
    let Some(writer) = find().filter(|it| !it.is_closed()) else { return };
    match writer.body.keep_open.awaited() {
        Some(signal) => _ = signal.on_abort(move |lp, _| wind_up(lp, find, callback)),
        None => callback(lp, &writer),
    }
}

impl fmt::Debug for BodyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BodyWriter").field(&self.body.flow()).finish()
    }
}
