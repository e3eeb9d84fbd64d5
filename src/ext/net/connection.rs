//! When a connection's output is ended for the application, and how long its input is then waited for.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, mem};

use crate::stream::StreamError;
use crate::wait::Latch;
use crate::{Duplex, DuplexEvent, Guard, Loop};

pub(super) type OnDrain = Box<dyn FnOnce(&mut Loop)>;

pub(super) struct Connection {
    pub duplex: Duplex,
    pub peer: Option<SocketAddr>,
    /// How many clones of its socket the application has, and so whether it may yet write.
    pub holders: Cell<u32>,
    pub idle_timeout: Cell<Option<Duration>>,
    pub idle_grace: Duration,
    pub activity: Cell<Activity>,
    pub on_drain: Cell<Option<OnDrain>>,
    /// A client's. A server does this for its own connections.
    pub guard: Cell<Option<Guard>>,
    pub closed: Latch<Result<(), Rc<io::Error>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Activity {
    /// How many bytes had gone either way at the last look, and when the last of them did.
    bytes: u64,
    at: Instant,
    /// It is left as it is while bytes move, so that a message costs no timer.
    alarm: Option<Instant>,
    has_timed_out: bool,
    has_seen_end: bool,
}

impl Activity {
    pub fn new(now: Instant) -> Activity {
        Activity { bytes: 0, at: now, alarm: None, has_timed_out: false, has_seen_end: false }
    }
}

impl Connection {
    pub fn on_event(&self, lp: &mut Loop, event: DuplexEvent) {
        match event {
            DuplexEvent::Flushed => self.review(lp),
            DuplexEvent::Alarm => {
                self.activity.set(Activity { alarm: None, ..self.activity.get() })
            }
            DuplexEvent::Overdue if self.expects_input(lp) => self.duplex.begin_close(lp, u64::MAX),
            DuplexEvent::Closed(error) => {
                self.closed.open(error.map_or(Ok(()), |error| Err(Rc::new(error.duplicate()))));
                drop((self.on_drain.take(), self.guard.take()));
            }
            DuplexEvent::Overdue | DuplexEvent::Forced => {}
        }
    }

    fn review(&self, lp: &mut Loop) {
        let now = lp.now();
        let (duplex, mut activity) = (&self.duplex, self.note_activity(now));
        let on_drain = duplex.is_draining().then(|| self.on_drain.take()).flatten();
        let is_end_news =
            duplex.input().has_ended() && !mem::replace(&mut activity.has_seen_end, true);
        if on_drain.is_some() || is_end_news {
            // Their listeners may want to write, so nothing is decided before those have run.
            self.activity.set(activity);
            on_drain.into_iter().for_each(|listener| lp.callback_queue().defer(listener));
            let duplex = duplex.clone();
            return lp.callback_queue().defer(move |_| duplex.flush());
        }
        let is_held = self.holders.get() > 0;
        let is_leaving = !is_held && duplex.is_draining() && !duplex.output().is_closed();
        let patience = [self.idle_timeout.get(), is_leaving.then_some(self.idle_grace)];
        let due = patience.into_iter().flatten().min().and_then(|it| activity.at.checked_add(it));
        if !is_held && duplex.input().has_ended() {
            duplex.output().end();
        } else if due.is_some_and(|due| due <= now) {
            activity.has_timed_out = true;
            duplex.output().end();
        } else if due.is_some_and(|due| activity.alarm.is_none_or(|alarm| due < alarm)) {
            activity.alarm = due;
            duplex.set_alarm(lp, due);
        }
        self.activity.set(activity);
    }

    fn note_activity(&self, now: Instant) -> Activity {
        let (bytes, last) =
            (self.duplex.bytes_read() + self.duplex.bytes_written(), self.activity.get());
        if bytes != last.bytes {
            self.activity.set(Activity { bytes, at: now, has_timed_out: false, ..last });
        }
        self.activity.get()
    }

    /// Whether a close would lose what a listener is waiting for. A peer may answer our FIN in its own
    /// time, but a drain waits only for one that is still sending.
    fn expects_input(&self, lp: &Loop) -> bool {
        let (input, activity) = (self.duplex.input(), self.note_activity(lp.now()));
        let is_patient = !self.duplex.is_draining() && !activity.has_timed_out;
        let is_sending = lp.now() - activity.at < self.duplex.timeouts(lp).linger;
        input.is_heard() && (is_patient || is_sending || !input.is_flowing())
    }
}
