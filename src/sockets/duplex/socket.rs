//! What a duplex's owner can do, and the state that it shares with its source.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::closing::{CloseTimeouts, Closing, Delivery};
use crate::event_loop::{AbortListener, AbortSignal, CallbackQueue, Handle, Loop};
use crate::sockets::Upgraded;
use crate::stream::{Budget, Charge, Feed, Readable, Sink, Writable};
use crate::util::Moment;

/// A socket that is a [`Readable`] and a [`Writable`], like Node's `net.Socket`. Clones are the same
/// socket, and dropping them closes nothing.
///
/// What it queues counts toward the server's memory bound. Once its output has been
/// [ended](Writable::end) it closes in stages, so that no reset destroys that output: it sends FIN,
/// waits until the peer has acknowledged every byte, and reads until the peer hangs up.
///
/// ```
/// use lastcall::{CloseTimeouts, Duplex, Router};
///
/// let routes = Router::new().get("/echo", |_, _, res| {
///     res.upgrade("echo", |lp, socket| {
///         if let Ok(socket) = Duplex::new(lp, socket, CloseTimeouts::default()) {
///             socket.input().pipe(socket.output());
///         }
///     })
/// });
/// ```
#[derive(Clone)]
pub struct Duplex(pub(super) Rc<State>);

/// What happens to a [`Duplex`], apart from its bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum DuplexEvent<'a> {
    /// At the end of a turn in which anything happened to it, it has written what it could.
    Flushed,
    /// The time given to [`set_alarm`](Duplex::set_alarm) has come. Input is read first.
    Alarm,
    /// The peer has used up its time to close. The socket now closes, unless you call
    /// [`begin_close`](Duplex::begin_close).
    Overdue,
    /// The server's close is forced. What you write now gets one try, and then the socket closes.
    Forced,
    /// Always the last. With a reason, if the socket was cut off or the connection failed.
    Closed(Option<&'a io::Error>),
}

type Listener = Box<dyn FnMut(&mut Loop, DuplexEvent)>;

/// Asks for the source's flush, once a turn.
pub(super) struct Waker {
    pub callbacks: CallbackQueue,
    pub source: Handle,
    pub is_woken: Cell<bool>,
}

impl Waker {
    pub fn wake(&self) {
        if !self.is_woken.replace(true) {
            self.callbacks.request_flush(self.source.0);
        }
    }
}

/// No cell is borrowed while application code runs.
pub(super) struct State {
    /// `None` after its last event.
    pub socket: RefCell<Option<Upgraded>>,
    pub feed: Feed,
    pub input: Readable,
    pub sink: Sink,
    pub output: Writable,
    pub held: Charge,
    pub waker: Rc<Waker>,
    pub listener: Cell<Option<Listener>>,
    pub alarm: Cell<Moment>,
    pub received: Cell<u64>,
    /// How much of the output the kernel has taken.
    pub sent: Cell<u64>,
    pub is_blocked: Cell<bool>,
    pub has_sent_fin: Cell<bool>,
    /// `sent`, and the kernel's queue, at the last look.
    pub last_progress: Cell<(u64, u32)>,
    pub owed: Cell<u64>,
    pub closing: RefCell<Option<Closing>>,
    timeouts: CloseTimeouts,
    pub is_closed: Cell<bool>,
    pub signals: RefCell<Vec<(AbortSignal, AbortListener)>>,
}

impl Duplex {
    /// What the peer sends. If this is destroyed, the rest is read and thrown away.
    pub fn input(&self) -> &Readable {
        &self.0.input
    }

    /// What is sent to the peer. Aborting this resets the connection.
    pub fn output(&self) -> &Writable {
        &self.0.output
    }

    /// Calls `listener` for each event, in place of any earlier listener.
    pub fn on_event(&self, mut listener: impl FnMut(&mut Loop, DuplexEvent) + 'static) {
        let domain = self.0.waker.callbacks.domain();
        self.0.listener.set(Some(Box::new(move |lp, event| {
            domain.enter(lp);
            listener(lp, event);
        })));
    }

    /// Asks for a [`Flushed`](DuplexEvent::Flushed), even if there is nothing to write.
    pub fn flush(&self) {
        self.0.waker.wake();
    }

    /// Asks for one [`Alarm`](DuplexEvent::Alarm) at a time, or for none, in place of the last request.
    pub fn set_alarm(&self, lp: &Loop, at: Option<Instant>) {
        let wait = at.map(|at| at.saturating_duration_since(lp.now()));
        self.0.alarm.set(wait.map_or(Moment::NEVER, |wait| lp.clock.read().after(wait)));
        self.flush();
    }

    /// How much of the output the peer has acknowledged. Outside Linux, how much the kernel has taken.
    pub fn delivered_bytes(&self) -> u64 {
        let in_kernel = self.with_socket(|it| it.unacknowledged_bytes()).unwrap_or(0);
        // The FIN counts as a byte, but the rest is safe without it.
        self.0.sent.get().saturating_sub(in_kernel.saturating_sub(self.0.has_sent_fin.get().into()))
    }

    /// How much input it has read.
    pub fn bytes_read(&self) -> u64 {
        self.0.received.get()
    }

    /// How much of the output the kernel has taken.
    pub fn bytes_written(&self) -> u64 {
        self.0.sent.get()
    }

    /// Whether the last write left some output behind.
    pub fn is_blocked(&self) -> bool {
        self.0.is_blocked.get()
    }

    /// The memory bound that it counts toward.
    pub fn budget(&self) -> &Rc<Budget> {
        self.0.held.budget()
    }

    /// Counts input that you hold, such as half a message. A server that is short of memory closes
    /// the socket if its peer keeps that waiting.
    pub fn set_held_bytes(&self, bytes: u64) {
        self.0.held.set(bytes);
    }

    /// Whether it is time to wind up, as the server is closing. A [`Flushed`](DuplexEvent::Flushed)
    /// follows when that begins. From then on, output that is lost makes the exit code 1.
    pub fn is_draining(&self) -> bool {
        self.0.signals.borrow().iter().any(|(signal, _)| signal.is_aborted())
    }

    /// Makes it [drain](Self::is_draining) when `signal` fires, too.
    pub fn drain_on(&self, signal: AbortSignal) {
        let waker = self.0.waker.clone();
        let listener = signal.on_abort(move |_, _| waker.wake());
        self.0.signals.borrow_mut().push((signal, listener));
    }

    /// In a drain this is [`Upgraded::report_cut`]. At other times it only logs, at `level`.
    pub fn report_loss(&self, lp: &mut Loop, level: log::Level, what: impl fmt::Display) {
        match &*self.0.socket.borrow() {
            _ if !self.is_draining() => log::log!(level, "{what}"),
            Some(socket) => socket.report_cut(lp, what),
            None => lp.report_cut(what),
        }
    }

    /// Starts the [timeouts](CloseTimeouts) of the close afresh, ahead of the output's end: for a
    /// protocol that first says goodbye. The peer is owed the first `owed` bytes of the output.
    /// Those that follow are not waited for, and are no loss.
    pub fn begin_close(&self, lp: &Loop, owed: u64) {
        self.0.owed.set(owed);
        let closing = Closing::new(lp.clock.read(), self.timeouts(lp), self.delivery());
        self.0.closing.replace(Some(closing));
        self.flush();
    }

    /// Starts the linger of a closing socket again, up to 10 s in all. Outside a drain, any input
    /// after the output's end does that.
    pub fn extend_close(&self, lp: &Loop) {
        if let Some(closing) = &mut *self.0.closing.borrow_mut() {
            closing.extend(lp.clock.read(), self.timeouts(lp));
        }
    }
}

/// For its source.
impl Duplex {
    pub(super) fn of(
        lp: &Loop,
        source: Handle,
        socket: Upgraded,
        timeouts: CloseTimeouts,
    ) -> Duplex {
        let callbacks = lp.callback_queue();
        let waker = Rc::new(Waker { callbacks: callbacks.clone(), source, is_woken: false.into() });
        let (for_input, for_output) = (waker.clone(), waker.clone());
        let (feed, input) = Feed::new(callbacks, move || for_input.wake());
        let (sink, output) = Sink::new(callbacks, move || for_output.wake());
        feed.may_break_off();
        input.charge_to(socket.charge.budget());
        output.charge_to(socket.charge.budget());
        let signals = [socket.drain_signal(), socket.force_signal()];
        let duplex = Duplex(Rc::new(State {
            held: Charge::new(socket.charge.budget()),
            socket: RefCell::new(Some(socket)),
            feed,
            input,
            sink,
            output,
            waker,
            listener: Cell::new(None),
            alarm: Cell::new(Moment::NEVER),
            received: Cell::new(0),
            sent: Cell::new(0),
            is_blocked: Cell::new(false),
            has_sent_fin: Cell::new(false),
            last_progress: Cell::default(),
            owed: Cell::new(u64::MAX),
            closing: RefCell::new(None),
            timeouts,
            signals: RefCell::new(Vec::with_capacity(signals.len())),
            is_closed: Cell::new(false),
        }));
        signals.into_iter().for_each(|signal| duplex.drain_on(signal));
        duplex
    }

    pub(super) fn with_socket<T>(&self, action: impl FnOnce(&mut Upgraded) -> T) -> Option<T> {
        self.0.socket.borrow_mut().as_mut().map(action)
    }

    pub(super) fn delivery(&self) -> Delivery {
        let owed = self.0.owed.get().min(self.0.sent.get() + self.0.sink.queued_bytes() as u64);
        let done = self.delivered_bytes().min(owed);
        Delivery { done, left: owed - done }
    }

    /// The timeouts of its close, as they are now.
    pub fn timeouts(&self, lp: &Loop) -> CloseTimeouts {
        let most = lp.drain_time_left().map_or(Duration::MAX, |left| left / 3);
        CloseTimeouts { linger: self.0.timeouts.linger.min(most), ..self.0.timeouts }
    }
}

impl fmt::Debug for Duplex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Duplex").field(self.input()).field(self.output()).finish()
    }
}
