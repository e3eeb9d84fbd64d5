//! The server as the loop sees it: one source with many sockets.

use std::fmt::Display;
use std::net::SocketAddr;
use std::{io, mem};

use super::places::IdleList;
use super::state::{ActiveConnection, Connection, LastAnswers, Shared, Workspace};
use crate::event_loop::{Loop, Ready, Source, Watch};
use crate::http::Extensions;
use crate::http::outbox::Command;
use crate::probe::{Detail, Event};
use crate::proto::{self, CloseReason, DrainStage, State};
use crate::sockets::{Acceptor, Handshakes, Listener, Socket, Transport};
use crate::stream::Shortage;
use crate::util::{Key, Slab};

/// A part's number is a connection's index, or this plus a listener's.
const FIRST_LISTENER: u32 = 1 << 31;
const MEMORY_PART: u32 = u32::MAX;

/// So that a flood of newcomers cannot keep a full server from its other work.
const EVICTIONS_PER_TURN: usize = 64;

/// Something to do with a connection.
pub(super) type Action<'a> = &'a dyn Fn(&mut ActiveConnection);

pub(super) struct Driver {
    /// `None` once closed.
    pub acceptors: Vec<Option<Acceptor>>,
    pub connections: Slab<Connection>,
    pub shared: Shared,
    pub last_answers: Option<LastAnswers>,
    pub shortage: Shortage,
    idle: IdleList,
    /// Has no socket. Its deadline brings a flush, in which the server looks at its memory again.
    memory_watch: Watch,
    spare_flushes: Vec<Key>,
}

impl Source for Driver {
    fn on_ready(&mut self, lp: &mut Loop, part: u32, ready: Ready) {
        self.on_event(lp, part, &|conn| conn.serve(ready));
    }

    fn on_deadline(&mut self, lp: &mut Loop, part: u32) {
        match part {
            MEMORY_PART => self.shared.outbox.request_flush(),
            _ => self.on_event(lp, part, &|conn| conn.check_timeouts()),
        }
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        // Commands first: a response encoded below must already know of a shutdown.
        while let Some(command) = self.shared.outbox.next_command() {
            self.obey(lp, command);
        }
        let mut keys = self.shared.outbox.swap_flushes(mem::take(&mut self.spare_flushes));
        for key in keys.drain(..) {
            self.work_on(lp, key, &|conn| conn.flush());
        }
        self.spare_flushes = keys;
        let again = self.make_room_in_memory(lp);
        lp.poller.wake_by(self.memory_watch, again);
        if self.shared.is_draining() {
            self.finish_if_drained(lp);
        }
    }

    fn on_close(mut self: Box<Self>, lp: &mut Loop) {
        self.drop_everything(lp);
        lp.poller.unwatch(self.memory_watch);
    }

    fn details(&self) -> Vec<String> {
        self.connections
            .iter()
            .filter_map(|(_, conn)| conn.describe(conn.work.as_deref()))
            .collect()
    }
}

impl Driver {
    pub fn new(lp: &mut Loop, listeners: Vec<Listener>, shared: Shared) -> io::Result<Driver> {
        let server = shared.outbox.server.0;
        Ok(Driver {
            acceptors: Acceptor::for_each(lp, listeners, (server, FIRST_LISTENER))?,
            connections: Slab::default(),
            shared,
            last_answers: None,
            shortage: Shortage::default(),
            idle: IdleList::default(),
            memory_watch: lp.poller.add_watch((server, MEMORY_PART)),
            spare_flushes: Vec::new(),
        })
    }

    /// Whatever happens to a listener, it accepts. A connection is given to `action`.
    #[inline(always)]
    fn on_event(&mut self, lp: &mut Loop, part: u32, action: Action) {
        if let Some(listener) = part.checked_sub(FIRST_LISTENER) {
            self.accept(lp, listener as usize);
        } else if let Some(key) = self.connections.key_at(part) {
            self.work_on(lp, key, action);
        }
        // In a drain any event may have been the last, and the flush phase is where we look.
        if self.shared.is_draining() {
            self.shared.outbox.request_flush();
        }
    }

    fn accept(&mut self, lp: &mut Loop, index: usize) {
        for _ in 0..EVICTIONS_PER_TURN {
            let Some(acceptor) = self.acceptors[index].take() else { return };
            let open = self.connections.len() + self.shared.outbox.upgraded.get();
            let room = self.shared.limits.max_connections.saturating_sub(open);
            self.acceptors[index] =
                acceptor.accept(lp, room, &mut |lp, socket, peer, handshakes| {
                    self.add(lp, socket, peer, handshakes).map(drop)
                });
            let is_waiting =
                self.acceptors[index].as_ref().is_some_and(Acceptor::has_client_waiting);
            if !is_waiting || !self.make_place(lp, index) {
                return;
            }
        }
        self.room_was_made(lp);
    }

    /// For a client that waits for a place or a descriptor. Says whether to try accepting again.
    fn make_place(&mut self, lp: &mut Loop, listener: usize) -> bool {
        if self.shared.is_draining() {
            // Idle connections are being closed anyway. Lingering ones have delivered their
            // responses, and can give way too.
            if self.shared.counts.get(State::Lingering) > 0 || self.shared.is_forced() {
                self.work_on_all(lp, |conn| conn.stop_lingering());
            }
            return false;
        }
        match self.idle.take_longest(
            &self.connections,
            self.shared.limits.idle_grace,
            lp.clock.cached(),
        ) {
            Ok(key) => self.work_on(lp, key, &|conn| conn.evict()),
            Err(again) => {
                self.acceptors[listener]
                    .iter()
                    .for_each(|acceptor| acceptor.try_again_by(lp, again));
                return false;
            }
        }
        true
    }

    pub fn add(
        &mut self,
        lp: &mut Loop,
        mut socket: Socket,
        peer: Option<SocketAddr>,
        handshakes: &Handshakes,
    ) -> io::Result<Key> {
        let owner = (self.shared.outbox.server.0, self.connections.next_key().index);
        let watch = match socket.as_source() {
            Some(source) => lp.poller.watch(source, Transport::INTEREST, owner)?,
            None => lp.poller.add_watch(owner),
        };
        let (now, Shared { limits, shutdown, .. }) = (lp.clock.cached(), &self.shared);
        // A dual-stack listener reports 192.0.2.1 as ::ffff:192.0.2.1.
        let peer = peer.map(|peer| (peer.ip().to_canonical(), peer.port()));
        let conn = Connection {
            transport: Transport::new(socket),
            handshakes: handshakes.for_peer(peer.map(|(ip, _)| ip)),
            protocol: proto::Connection::new(now),
            watch,
            work: None,
            peer,
            extensions: Extensions::default(),
            is_flush_queued: false,
            has_last_answer: false,
        };
        lp.poller.wake_by(watch, conn.protocol.deadline(limits, *shutdown, now));
        self.shared.counts.moved(State::Closed, State::New);
        emit_state(lp, &conn, None, State::Closed);
        Ok(self.connections.insert(conn))
    }

    /// Lends a connection a workspace, does `action`, and puts away whatever it no longer needs.
    pub fn work_on(&mut self, lp: &mut Loop, key: Key, action: Action) {
        let Some(conn) = self.connections.get_mut(key) else { return };
        let (shared, before) = (&mut self.shared, conn.protocol.state());
        let mut work = conn.work.take().unwrap_or_else(|| shared.take_workspace());

        let mut active = ActiveConnection { lp, shared, key, conn, work: &mut work };
        action(&mut active);
        active.schedule_next();
        let is_unused = work.is_unused() && conn.transport.held_bytes() == 0;
        if !is_unused {
            work.count_memory(conn, shared);
        }

        shared.counts.moved(before, conn.protocol.state());
        if lp.probes.want(Detail::Everything) {
            emit_state(lp, conn, Some(&work), before);
        }
        match is_unused {
            true => shared.return_workspace(work),
            false => conn.work = Some(work),
        }
        if conn.protocol.state() == State::Closed {
            self.remove(lp, key);
        }
    }

    pub fn work_on_all(&mut self, lp: &mut Loop, action: fn(&mut ActiveConnection)) {
        for key in self.connections.keys() {
            self.work_on(lp, key, &action);
        }
    }

    fn remove(&mut self, lp: &mut Loop, key: Key) {
        let Some(conn) = self.connections.remove(key) else { return };
        lp.poller.unwatch(conn.watch);
        if let Some(reason) = conn.protocol.close_reason() {
            conn.peer().inspect(|peer| log::debug!("closed the connection from {peer}: {reason}"));
            let server = self.shared.outbox.server.0;
            lp.emit(Event::ConnectionClosed { server, reason: reason.name() });
            if reason == CloseReason::Upgraded {
                conn.finish_upgrade(lp, &self.shared.outbox);
            }
        }
        self.room_was_made(lp);
    }

    fn room_was_made(&mut self, lp: &mut Loop) {
        self.acceptors.iter_mut().flatten().for_each(|acceptor| acceptor.room_was_made(lp));
    }

    fn obey(&mut self, lp: &mut Loop, command: Command) {
        match command {
            Command::Adopt(socket, peer) => {
                if let Ok(key) = self.add(lp, socket, peer, &Handshakes::default()) {
                    self.work_on(lp, key, &|conn| conn.serve_once_more());
                }
            }
            Command::TryAll => self.work_on_all(lp, |conn| {
                conn.serve(Ready { readable: true, writable: true, ..Ready::default() });
            }),
            Command::DisableKeepAlive => self.advance_to(DrainStage::KeepAliveOff),
            Command::Close => self.begin_drain(lp),
            Command::RoomWasMade => self.room_was_made(lp),
            Command::CloseIdle => self.work_on_all(lp, |conn| conn.close_if_idle()),
            Command::CloseAll => self.force(lp),
            Command::CheckLastAnswers => self.check_last_answers(lp),
        }
    }
}

/// Tells the probes where the connection is now.
fn emit_state(lp: &Loop, conn: &Connection, work: Option<&Workspace>, before: State) {
    let state = conn.protocol.state();
    let close_reason = || conn.protocol.close_reason().map_or("closed", CloseReason::name);
    lp.emit(Event::Connection {
        slot: conn.watch.slot(),
        state: &state,
        has_moved: state != before,
        peer: conn.peer(),
        request: work.and_then(Workspace::request).map(|it| it as &dyn Display),
        closed_by: (state == State::Closed).then(close_reason),
    });
}
