//! Accepting connections, and ceasing to without resetting any.

use std::fmt::Display;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;
use std::{io, mem};

use mio::Interest;
use mio::unix::SourceFd;

use super::{Handshakes, Listener, Socket};
use crate::event_loop::{Loop, Watch};
use crate::probe::Event;
use crate::sys;
use crate::util::{Key, Moment};

/// So that a flood of new connections cannot starve the ones that we have.
const ACCEPTS_PER_TURN: usize = 64;

/// A loop that runs late has fewer turns, and takes more in each. Otherwise clients would pile up
/// in the accept queue, where nothing can see how long they have waited.
const ACCEPTS_PER_LATE_MS: usize = 16;
const MOST_ACCEPTS_PER_TURN: usize = 4096;

/// After `accept` has failed for want of descriptors or memory. A connection of ours that closes
/// ends the wait sooner.
const RETRY_DELAY: Duration = Duration::from_millis(100);
/// Shorter in a shutdown, where each try also frees the sockets that have begun to linger.
const RETRY_DELAY_WHEN_CLOSING: Duration = Duration::from_millis(10);

/// Running out of places or descriptors can repeat many times a second.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A handshake that never leaves the machine needs only to be scheduled.
const LOCAL_HANDSHAKE: Duration = Duration::from_millis(20);

/// Takes a new connection.
type OnConnection<'a> =
    &'a mut dyn FnMut(&mut Loop, Socket, Option<SocketAddr>, &Handshakes) -> io::Result<()>;

/// Why a round of accepting stopped.
enum Stop {
    QueueEmpty,
    ShareUsed,
    NoRoom,
    Failed(io::Error),
}

/// A listener on a loop.
pub(crate) struct Acceptor {
    listener: Listener,
    watch: Watch,
    /// Set once it refuses new connections: when the handshakes under way will have finished.
    closes_at: Option<Moment>,
    /// Connections are queued that no new event will announce.
    is_waiting_for_room: bool,
    next_warning: Moment,
}

impl Acceptor {
    /// One for each of `listeners`, whose parts count up from `first`. Each may later close, and be `None`.
    pub fn for_each(
        lp: &mut Loop,
        listeners: Vec<Listener>,
        (server, first): (Key, u32),
    ) -> io::Result<Vec<Option<Acceptor>>> {
        let mut acceptors = Vec::new();
        for (listener, part) in listeners.into_iter().zip(first..) {
            match Acceptor::new(lp, listener, (server, part)) {
                Ok(acceptor) => acceptors.push(Some(acceptor)),
                Err(error) => {
                    acceptors.into_iter().flatten().for_each(|acceptor| acceptor.close(lp));
                    return Err(error);
                }
            }
        }
        Ok(acceptors)
    }

    fn new(lp: &mut Loop, listener: Listener, owner: (Key, u32)) -> io::Result<Acceptor> {
        listener.check_scheme()?;
        let descriptor = listener.socket.as_fd().as_raw_fd();
        let watch = lp.poller.watch(&mut SourceFd(&descriptor), Interest::READABLE, owner)?;
        lp.emit(Event::Listener { state: "listening", address: &listener });
        let next_warning = Moment::default();
        Ok(Acceptor { listener, watch, closes_at: None, is_waiting_for_room: false, next_warning })
    }

    /// Accepts this turn's share, and no more than there is `room` for. `None` once it has closed.
    pub fn accept(mut self, lp: &mut Loop, room: usize, add: OnConnection) -> Option<Acceptor> {
        self.is_waiting_for_room = false;
        let late_ms = lp.clock.cached().since(lp.poller.waiting_since()).as_millis() as usize;
        let share = (late_ms * ACCEPTS_PER_LATE_MS).clamp(ACCEPTS_PER_TURN, MOST_ACCEPTS_PER_TURN);
        match self.accept_some(lp, share, room, add) {
            Stop::QueueEmpty => match self.closes_at {
                Some(time) if time <= lp.clock.cached() => return self.finish_closing(lp),
                Some(time) => lp.poller.wake_by(self.watch, time),
                None => {}
            },
            Stop::ShareUsed => lp.poller.resume(self.watch),
            Stop::NoRoom => self.wait_for_room(lp, &"MAX_CONNECTIONS is reached"),
            Stop::Failed(error) => {
                self.wait_for_room(lp, &error);
                let delay =
                    if self.closes_at.is_some() { RETRY_DELAY_WHEN_CLOSING } else { RETRY_DELAY };
                self.try_again_by(lp, lp.clock.cached().after(delay));
            }
        }
        Some(self)
    }

    fn accept_some(&self, lp: &mut Loop, share: usize, mut room: usize, add: OnConnection) -> Stop {
        if self.listener.socket.must_wait(self.watch) {
            return Stop::QueueEmpty;
        }
        for _ in 0..share {
            // A closing listener goes past the limit: what it leaves in the queue is reset.
            if room == 0 && self.closes_at.is_none() {
                return self.unless_queue_is_empty(Stop::NoRoom);
            }
            let Listener { socket, handshakes, .. } = &self.listener;
            match socket.accept().and_then(|(socket, peer)| add(lp, socket, peer, handshakes)) {
                Ok(()) => room = room.saturating_sub(1),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Stop::QueueEmpty,
                Err(error) if sys::is_one_connections_fault(&error) => {}
                Err(error) => return self.unless_queue_is_empty(Stop::Failed(error)),
            }
        }
        Stop::ShareUsed
    }

    /// Even `accept` fails for lack of a descriptor before it looks at the queue.
    fn unless_queue_is_empty(&self, stop: Stop) -> Stop {
        if sys::is_readable(self.listener.socket.as_fd()) { stop } else { Stop::QueueEmpty }
    }

    fn wait_for_room(&mut self, lp: &mut Loop, cause: &dyn Display) {
        let now = lp.clock.cached();
        if now >= self.next_warning {
            log::warn!("cannot accept on {} for now: {cause}", self.listener);
            self.next_warning = now.after(WARNING_INTERVAL);
        }
        self.is_waiting_for_room = true;
    }

    /// Whether the last `accept` left a client in the queue for lack of a place or a descriptor.
    pub fn has_client_waiting(&self) -> bool {
        self.is_waiting_for_room
    }

    pub fn try_again_by(&self, lp: &mut Loop, time: Moment) {
        lp.poller.wake_by(self.watch, time);
    }

    pub fn room_was_made(&mut self, lp: &mut Loop) {
        if mem::take(&mut self.is_waiting_for_room) {
            lp.poller.resume(self.watch);
        }
    }
}

/// Closing. Each method that takes the acceptor gives it back unless it has closed.
impl Acceptor {
    /// Closing a listener resets its accept queue and its half-done handshakes. So it first
    /// refuses newcomers, then accepts until neither is left, and only then closes.
    pub fn begin_closing(mut self, lp: &mut Loop, idle_grace: Duration) -> Option<Acceptor> {
        let socket = &self.listener.socket;
        if socket.is_shared() {
            // The clients in its queue are for the other process to accept.
            log::info!("let go of the listener on {}, which stays open", self.listener);
            self.close(lp);
            return None;
        }
        if let Err(error) = socket.refuse_new_connections() {
            log::warn!(
                "cannot make {} refuse new clients, so one that connects just as it closes may be reset: {error}",
                self.listener
            );
        }
        lp.emit(Event::Listener { state: "refusing", address: &self.listener });
        let handshakes = if socket.address.is_local() { LOCAL_HANDSHAKE } else { idle_grace };
        self.closes_at = Some(lp.clock.cached().after(handshakes));
        lp.poller.resume(self.watch);
        Some(self)
    }

    /// For a forced shutdown: takes the whole queue now, and waits for no handshake.
    pub fn accept_the_rest(mut self, lp: &mut Loop, add: OnConnection) -> Option<Acceptor> {
        if let Stop::Failed(_) = self.accept_some(lp, MOST_ACCEPTS_PER_TURN, usize::MAX, add) {
            // Descriptors are about to come free.
            self.closes_at = Some(lp.clock.cached());
            lp.poller.resume(self.watch);
            return Some(self);
        }
        self.close(lp);
        None
    }

    /// The log comes last, since whoever reads it may count on the port being free.
    fn finish_closing(self, lp: &mut Loop) -> Option<Acceptor> {
        let url = self.listener.to_string();
        self.close(lp);
        log::info!("closed the listener on {url}");
        None
    }

    pub fn close(self, lp: &mut Loop) {
        // Another process may hold a duplicate, and epoll would go on reporting that. A failure
        // means that there was nothing to deregister.
        let descriptor = self.listener.socket.as_fd().as_raw_fd();
        let _ = lp.poller.registry().deregister(&mut SourceFd(&descriptor));
        lp.poller.unwatch(self.watch);
        lp.emit(Event::Listener { state: "closed", address: &self.listener });
    }
}
