//! A socket as a readable and a writable. This file has what its owner can do, and `source` has the
//! reading, writing and closing that the loop does for it.

mod closing;
mod source;
mod state;

use std::rc::Rc;
use std::time::Instant;
use std::{fmt, io};

pub use closing::CloseTimeouts;
pub use state::DuplexEvent;

use self::state::State;
use super::Upgraded;
use crate::event_loop::{AbortSignal, Loop};
use crate::stream::{Budget, Readable, Writable};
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
pub struct Duplex(Rc<State>);

impl Duplex {
    /// Has the loop read and write `socket` until it closes.
    ///
    /// # Errors
    /// If the system cannot watch one more socket.
    pub fn new(lp: &mut Loop, socket: Upgraded, timeouts: CloseTimeouts) -> io::Result<Duplex> {
        source::start(lp, socket, timeouts).map(Duplex)
    }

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
        self.0.delivered()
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
        self.0.is_draining()
    }

    /// Makes it [drain](Self::is_draining) when `signal` fires, too.
    pub fn drain_on(&self, signal: AbortSignal) {
        self.0.drain_on(signal);
    }

    /// In a drain this is [`Upgraded::report_cut`]. At other times it only logs, at `level`.
    pub fn report_loss(&self, lp: &mut Loop, level: log::Level, what: impl fmt::Display) {
        self.0.report_loss(lp, level, what);
    }

    /// Starts the [timeouts](CloseTimeouts) of the close afresh, ahead of the output's end: for a
    /// protocol that first says goodbye. The peer is owed the first `owed` bytes of the output.
    /// Those that follow are not waited for, and are no loss.
    pub fn begin_close(&self, lp: &Loop, owed: u64) {
        self.0.owed.set(owed);
        self.0.begin_close(lp);
    }

    /// Starts the linger of a closing socket again, up to 10 s in all. Outside a drain, any input
    /// after the output's end does that.
    pub fn extend_close(&self, lp: &Loop) {
        self.0.extend_close(lp);
    }
}

impl fmt::Debug for Duplex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Duplex").field(self.input()).field(self.output()).finish()
    }
}
