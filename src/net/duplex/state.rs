//! What a duplex's owner and its source share, and how the peer's progress is measured.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use super::closing::{CloseTimeouts, Closing, Delivery};
use crate::event_loop::{AbortListener, AbortSignal, CallbackQueue, Handle, Loop};
use crate::net::Upgraded;
use crate::stream::{Charge, Feed, Readable, Sink, Writable};
use crate::util::Moment;

/// What happens to a [`Duplex`](super::Duplex), apart from its bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum DuplexEvent<'a> {
    /// At the end of a turn in which anything happened to it, it has written what it could.
    Flushed,
    /// The time given to [`set_alarm`](super::Duplex::set_alarm) has come. Input is read first.
    Alarm,
    /// The peer has used up its time to close. The socket now closes, unless you call
    /// [`begin_close`](super::Duplex::begin_close).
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
    /// How much of the output the kernel has taken.
    pub sent: Cell<u64>,
    pub is_blocked: Cell<bool>,
    pub has_sent_fin: Cell<bool>,
    /// `sent`, and the kernel's queue, at the last look.
    last_progress: Cell<(u64, u32)>,
    pub owed: Cell<u64>,
    pub closing: RefCell<Option<Closing>>,
    timeouts: CloseTimeouts,
    pub is_closed: Cell<bool>,
    pub signals: RefCell<Vec<(AbortSignal, AbortListener)>>,
}

impl State {
    pub fn new(lp: &Loop, source: Handle, socket: Upgraded, timeouts: CloseTimeouts) -> State {
        let callbacks = lp.callback_queue();
        let waker = Rc::new(Waker { callbacks: callbacks.clone(), source, is_woken: false.into() });
        let (for_input, for_output) = (waker.clone(), waker.clone());
        let (feed, input) = Feed::new(callbacks, move || for_input.wake());
        let (sink, output) = Sink::new(callbacks, move || for_output.wake());
        input.charge_to(socket.charge.budget());
        output.charge_to(socket.charge.budget());
        let signals = [socket.drain_signal(), socket.force_signal()];
        let state = State {
            held: Charge::new(socket.charge.budget()),
            socket: RefCell::new(Some(socket)),
            feed,
            input,
            sink,
            output,
            waker,
            listener: Cell::new(None),
            alarm: Cell::new(Moment::NEVER),
            sent: Cell::new(0),
            is_blocked: Cell::new(false),
            has_sent_fin: Cell::new(false),
            last_progress: Cell::default(),
            owed: Cell::new(u64::MAX),
            closing: RefCell::new(None),
            timeouts,
            signals: RefCell::new(Vec::with_capacity(signals.len())),
            is_closed: Cell::new(false),
        };
        signals.into_iter().for_each(|signal| state.drain_on(signal));
        state
    }

    pub fn with_socket<T>(&self, action: impl FnOnce(&mut Upgraded) -> T) -> Option<T> {
        self.socket.borrow_mut().as_mut().map(action)
    }

    pub fn tell(&self, lp: &mut Loop, event: DuplexEvent) {
        let Some(mut listener) = self.listener.take() else { return };
        if lp.protect(|lp| listener(lp, event)).is_none() {
            return self.output.abort();
        }
        // The listener may have put another in its place.
        self.listener.set(self.listener.take().or(Some(listener)));
    }

    pub fn drain_on(&self, signal: AbortSignal) {
        let waker = self.waker.clone();
        let listener = signal.on_abort(move |_, _| waker.wake());
        self.signals.borrow_mut().push((signal, listener));
    }

    pub fn is_draining(&self) -> bool {
        self.signals.borrow().iter().any(|(signal, _)| signal.is_aborted())
    }

    pub fn report_loss(&self, lp: &mut Loop, level: log::Level, what: impl fmt::Display) {
        match &*self.socket.borrow() {
            _ if !self.is_draining() => log::log!(level, "{what}"),
            Some(socket) => socket.report_cut(lp, what),
            None => lp.report_cut(what),
        }
    }

    pub fn delivered(&self) -> u64 {
        let in_kernel = self.with_socket(|it| it.unacknowledged_bytes()).unwrap_or(0);
        // The FIN counts as a byte, but the rest is safe without it.
        self.sent.get().saturating_sub(in_kernel.saturating_sub(self.has_sent_fin.get().into()))
    }

    pub fn delivery(&self) -> Delivery {
        let owed = self.owed.get().min(self.sent.get() + self.sink.queued_bytes() as u64);
        let done = self.delivered().min(owed);
        Delivery { done, left: owed - done }
    }

    /// Since the last look. A slow reader's socket is seldom writable, but its queue falls.
    pub fn has_peer_taken_more(&self) -> bool {
        let (sent, queued) =
            (self.sent.get(), self.with_socket(|it| it.transport.queued()).unwrap_or(0));
        let (sent_before, queued_before) = self.last_progress.replace((sent, queued));
        sent > sent_before || queued < queued_before
    }

    pub fn timeouts(&self, lp: &Loop) -> CloseTimeouts {
        let most = lp.drain_time_left().map_or(Duration::MAX, |left| left / 3);
        CloseTimeouts { linger: self.timeouts.linger.min(most), ..self.timeouts }
    }

    pub fn begin_close(&self, lp: &Loop) {
        let closing = Closing::new(lp.clock.read(), self.timeouts(lp), self.delivery());
        self.closing.replace(Some(closing));
        self.waker.wake();
    }

    pub fn extend_close(&self, lp: &Loop) {
        if let Some(closing) = &mut *self.closing.borrow_mut() {
            closing.extend(lp.clock.read(), self.timeouts(lp));
        }
    }
}
