//! Accepting connections, and ceasing to without resetting any.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use mio::Interest;
use mio::unix::SourceFd;

use super::driver::{Driver, Part};
use crate::event_loop::Watch;
use crate::http::Listener;
use crate::moment::Moment;
use crate::proto::State;
use crate::trace::Event;
use crate::{Handle, Loop, sys};

/// So that a flood of new connections cannot starve the ones that we have.
const ACCEPTS_PER_TURN: usize = 64;

/// A loop that runs late has fewer turns, and takes more in each. Otherwise clients would pile up
/// in the accept queue, where load shedding cannot see them.
const ACCEPTS_PER_LATE_MS: usize = 16;
const MOST_ACCEPTS_PER_TURN: usize = 4096;

/// After `accept` has failed for want of descriptors or memory. A connection of ours that closes
/// ends the wait sooner.
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// Shorter in a shutdown, where each try also frees the sockets that have begun to linger.
const RETRY_DELAY_WHEN_CLOSING: Duration = Duration::from_millis(10);

/// Running out of descriptors can repeat many times a second.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Acceptor {
    listener: Listener,
    watch: Watch,
    /// Set once it refuses new connections: when the handshakes under way will have finished.
    closes_at: Option<Moment>,
    /// Connections may be queued that no new event will announce.
    is_waiting_for_room: bool,
    next_warning: Moment,
}

impl Acceptor {
    pub fn new(lp: &mut Loop, listener: Listener, owner: (Handle, u32)) -> io::Result<Acceptor> {
        let descriptor = listener.0.as_fd().as_raw_fd();
        let watch = lp.watch(&mut SourceFd(&descriptor), Interest::READABLE, owner)?;
        lp.record(Event::Listener("listening", &listener));
        let next_warning = Moment::default();
        Ok(Acceptor { listener, watch, closes_at: None, is_waiting_for_room: false, next_warning })
    }

    /// Whether a supervisor or another generation has the listener too, and so its queue.
    pub fn is_shared(&self) -> bool {
        self.listener.0.outlives_us()
    }

    /// Closing a listener resets its accept queue and its half-done handshakes. So it first
    /// refuses newcomers, then accepts until neither is left, and only then closes.
    pub fn begin_closing(&mut self, lp: &mut Loop, idle_grace: Duration) {
        let handshakes = self.listener.0.refuse_new_connections(idle_grace);
        lp.record(Event::Listener("refusing", &self.listener));
        self.closes_at = Some(lp.moment().after(handshakes));
        lp.resume_next_turn(self.watch);
    }

    /// The log comes last, since whoever reads it may count on the port being free.
    fn finish_closing(self, lp: &mut Loop) {
        let url = self.listener.to_string();
        self.close(lp);
        log::info!("closed the listener on {url}");
    }

    /// The clients in its queue are for the next process to accept.
    pub fn leave_to_others(self, lp: &mut Loop) {
        log::info!("let go of the listener on {}, which stays open", self.listener);
        self.close(lp);
    }

    /// A forced shutdown waits for no handshake.
    pub fn close_once_empty(&mut self, lp: &mut Loop) {
        self.closes_at = Some(lp.moment());
        lp.resume_next_turn(self.watch);
    }

    pub fn room_was_made(&mut self, lp: &mut Loop) {
        if std::mem::take(&mut self.is_waiting_for_room) {
            lp.resume_next_turn(self.watch);
        }
    }

    pub fn close(self, lp: &mut Loop) {
        // Another process may hold a duplicate, and epoll would go on reporting that. A failure
        // means that there was nothing to deregister.
        let _ = lp.registry().deregister(&mut SourceFd(&self.listener.0.as_fd().as_raw_fd()));
        lp.unwatch(self.watch);
        lp.record(Event::Listener("closed", &self.listener));
    }

    fn retry_later(&mut self, lp: &mut Loop, error: &io::Error) {
        if lp.moment() >= self.next_warning {
            log::warn!("cannot accept on {} for now: {error}", self.listener);
            self.next_warning = lp.moment().after(WARNING_INTERVAL);
        }
        self.is_waiting_for_room = true;
        let delay = if self.closes_at.is_some() { RETRY_DELAY_WHEN_CLOSING } else { RETRY_DELAY };
        lp.wake_by(self.watch, lp.moment().after(delay));
    }
}

/// Why a round of accepting stopped.
pub(super) enum Queue {
    Empty,
    /// This turn's share is used.
    Longer,
    AtConnectionLimit,
    Failing(io::Error),
}

impl Driver {
    pub(super) fn accept(&mut self, lp: &mut Loop, index: usize) {
        let Some(mut acceptor) = self.acceptors[index].take() else { return };
        match self.accept_some(lp, &acceptor) {
            Queue::Empty => match acceptor.closes_at {
                Some(time) if time <= lp.moment() => return acceptor.finish_closing(lp),
                Some(time) => lp.wake_by(acceptor.watch, time),
                None => {}
            },
            Queue::Longer => lp.resume_next_turn(acceptor.watch),
            Queue::AtConnectionLimit => acceptor.is_waiting_for_room = true,
            Queue::Failing(error) => acceptor.retry_later(lp, &error),
        }
        let is_short_of_room = acceptor.closes_at.is_some() && acceptor.is_waiting_for_room;
        self.acceptors[index] = Some(acceptor);
        // Their responses are delivered, and the queued clients need their descriptors.
        if is_short_of_room && self.service.outbox.count_in(State::Lingering) > 0 {
            self.visit_all(lp, |visit| visit.stop_lingering());
        }
    }

    pub(super) fn accept_some(&mut self, lp: &mut Loop, acceptor: &Acceptor) -> Queue {
        if acceptor.listener.0.holds_back(acceptor.watch) {
            return Queue::Empty;
        }
        let late_ms = (lp.last_delay_nanos() / 1_000_000) as usize;
        for _ in 0..(late_ms * ACCEPTS_PER_LATE_MS).clamp(ACCEPTS_PER_TURN, MOST_ACCEPTS_PER_TURN) {
            // A closing listener goes past the limit: what it leaves in the queue is reset.
            let open = self.connections.len() + self.service.outbox.count_upgraded();
            let is_full = open >= self.service.limits.max_connections;
            if is_full && acceptor.closes_at.is_none() {
                return Queue::AtConnectionLimit;
            }
            let added =
                acceptor.listener.0.accept().and_then(|(socket, peer)| self.add(lp, socket, peer));
            match added {
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Queue::Empty,
                Err(error) if sys::is_one_connections_fault(&error) => {}
                Err(error) => return Queue::Failing(error),
            }
        }
        Queue::Longer
    }

    pub(super) fn open_listeners(
        &mut self,
        lp: &mut Loop,
        listeners: Vec<Listener>,
    ) -> io::Result<()> {
        for (index, listener) in listeners.into_iter().enumerate() {
            let owner = (self.service.outbox.server, Part::Listener(index).number());
            self.acceptors.push(Some(Acceptor::new(lp, listener, owner)?));
        }
        Ok(())
    }
}
