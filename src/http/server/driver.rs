//! The server as the loop sees it: one source with many sockets.

use std::io;
use std::mem;
use std::net::SocketAddr;
use std::rc::Rc;

use mio::Interest;

use super::Outbox;
use super::accept::Acceptor;
use super::connection::Connection;
use super::drain::Drain;
use super::outbox::Command;
use super::service::Service;
use super::tracing::Tracing;
use super::visit::Visit;
use crate::event_loop::Source;
use crate::http::socket::Socket;
use crate::http::{Handler, Listener};
use crate::proto::{CloseReason, Shutdown, State};
use crate::slab::{Key, Slab};
use crate::{AbortReason, Limits, Loop, Ready};

/// Which of the server's sockets an event is for.
pub(super) enum Part {
    Listener(usize),
    Connection(u32),
}

impl Part {
    const FIRST_LISTENER: u32 = 1 << 31;

    pub fn number(self) -> u32 {
        match self {
            Part::Listener(index) => Part::FIRST_LISTENER + index as u32,
            Part::Connection(index) => index,
        }
    }

    fn of(number: u32) -> Part {
        match number.checked_sub(Part::FIRST_LISTENER) {
            Some(index) => Part::Listener(index as usize),
            None => Part::Connection(number),
        }
    }
}

pub(super) struct Driver {
    /// `None` once closed.
    pub acceptors: Vec<Option<Acceptor>>,
    pub connections: Slab<Connection>,
    pub service: Service,
    pub drain: Drain,
    spare_flushes: Vec<Key>,
    tracing: Tracing,
}

impl Source for Driver {
    fn on_ready(&mut self, lp: &mut Loop, part: u32, ready: Ready) {
        match Part::of(part) {
            Part::Listener(index) => self.accept(lp, index),
            Part::Connection(index) => self.receive(lp, index, ready),
        }
        self.after_event();
    }

    fn on_deadline(&mut self, lp: &mut Loop, part: u32) {
        match Part::of(part) {
            Part::Listener(index) => self.accept(lp, index),
            Part::Connection(index) => {
                if let Some(key) = self.connections.key_at(index) {
                    self.visit_rarely(lp, key, |visit| visit.check_timeouts());
                }
            }
        }
        self.after_event();
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        // Commands first: a response encoded below must already know of a shutdown.
        self.obey_commands(lp);
        let mut keys = self.service.outbox.swap_flushes(mem::take(&mut self.spare_flushes));
        for key in keys.drain(..) {
            self.visit_rarely(lp, key, |visit| {
                visit.conn.is_flush_queued = false;
                visit.collect_answer();
                visit.send();
            });
        }
        self.spare_flushes = keys;
        if self.service.shutdown >= Shutdown::Draining {
            self.finish_if_drained(lp);
        }
    }

    fn on_close(mut self: Box<Self>, lp: &mut Loop) {
        self.close_listeners(lp);
        self.service.outbox.forcing.abort(AbortReason::Shutdown);
        self.visit_all(lp, |visit| {
            visit.note_cut_short("dropping");
            visit.close_now(CloseReason::Forced);
        });
        while let Some(command) = self.service.outbox.next_command() {
            if let Command::Close(callback) = command {
                self.drain.waiting.push(callback);
            }
        }
        self.report_drained(lp);
    }

    fn details(&self) -> Vec<String> {
        self.connections
            .iter()
            .filter_map(|(_, conn)| conn.describe(conn.work.as_deref()))
            .collect()
    }
}

impl Driver {
    pub fn new(
        lp: &mut Loop,
        outbox: Rc<Outbox>,
        listeners: Vec<Listener>,
        limits: Limits,
        handler: Box<dyn Handler>,
    ) -> io::Result<Driver> {
        let mut driver = Driver {
            acceptors: Vec::new(),
            connections: Slab::default(),
            service: Service::new(limits, outbox, handler),
            drain: Drain::default(),
            spare_flushes: Vec::new(),
            tracing: Tracing::default(),
        };
        driver.open_listeners(lp, listeners).inspect_err(|_| driver.close_listeners(lp))?;
        Ok(driver)
    }

    pub fn add(
        &mut self,
        lp: &mut Loop,
        mut socket: Socket,
        peer: Option<SocketAddr>,
    ) -> io::Result<Key> {
        let server = self.service.outbox.server;
        let part = Part::Connection(self.connections.next_key().index).number();
        let watch = match socket.as_source() {
            // Both interests from the start, so that it is never registered again.
            Some(source) => {
                lp.watch(source, Interest::READABLE | Interest::WRITABLE, (server, part))?
            }
            None => lp.add_watch(server, part),
        };
        let conn = Connection::new(socket, peer, watch, lp.moment());
        let Service { limits, shutdown, outbox, .. } = &self.service;
        lp.wake_by(watch, conn.protocol.deadline(limits, *shutdown, lp.moment()));
        outbox.state_changed(State::Closed, State::New);
        if let Some(trace) = lp.trace() {
            self.tracing.visited(trace, &mut self.service, (&conn, None), State::Closed);
        }
        Ok(self.connections.insert(conn))
    }

    #[inline(always)]
    fn receive(&mut self, lp: &mut Loop, index: u32, ready: Ready) {
        let Some(key) = self.connections.key_at(index) else { return };
        let Some(conn) = self.connections.get_mut(key) else { return };
        conn.readable |= ready.readable;
        conn.writable |= ready.writable;
        conn.hung_up |= ready.hung_up;
        if ready == Ready::default() {
            conn.is_resume_queued = false;
        }
        // One that is about to be resumed must not get two shares of the turn.
        if !conn.is_resume_queued {
            self.visit(lp, key, |visit| {
                visit.receive();
                visit.send();
            });
        }
    }

    /// Lends a connection a workspace, works on it, and puts away whatever it no longer needs.
    #[inline(always)]
    fn visit(&mut self, lp: &mut Loop, key: Key, work_on: impl FnOnce(&mut Visit)) {
        let Some(conn) = self.connections.get_mut(key) else { return };
        let service = &mut self.service;
        let before = conn.protocol.state();
        let mut work = conn.work.take().unwrap_or_else(|| service.take_workspace());

        let mut visit = Visit { lp, service, key, conn, work: &mut work };
        work_on(&mut visit);
        visit.schedule_next();

        let after = conn.protocol.state();
        service.outbox.state_changed(before, after);
        if let Some(trace) = lp.trace() {
            self.tracing.visited(trace, service, (conn, Some(&work)), before);
        }
        if work.is_unused() {
            service.return_workspace(work);
        } else {
            conn.work = Some(work);
        }
        if after == State::Closed {
            self.remove(lp, key);
        }
    }

    /// The same, compiled once for all the callers that are not worth a copy each.
    #[inline(never)]
    fn visit_rarely(&mut self, lp: &mut Loop, key: Key, work_on: fn(&mut Visit)) {
        self.visit(lp, key, work_on);
    }

    pub fn visit_all(&mut self, lp: &mut Loop, work_on: fn(&mut Visit)) {
        for key in self.connections.keys() {
            self.visit_rarely(lp, key, work_on);
        }
    }

    fn remove(&mut self, lp: &mut Loop, key: Key) {
        let Some(conn) = self.connections.remove(key) else { return };
        if let (Some(peer), Some(reason)) = (conn.peer(), conn.protocol.close_reason()) {
            log::debug!("closed the connection from {peer}: {reason}");
        }
        if let Some((tally, reason)) =
            self.service.outbox.tally.get().zip(conn.protocol.close_reason())
        {
            tally.closes[reason as usize].add_one();
        }
        lp.unwatch(conn.watch);
        if conn.protocol.close_reason() == Some(CloseReason::Upgraded) {
            conn.hand_over(lp, &self.service.outbox);
        }
        self.room_was_made(lp);
    }

    fn room_was_made(&mut self, lp: &mut Loop) {
        for acceptor in self.acceptors.iter_mut().flatten() {
            acceptor.room_was_made(lp);
        }
    }

    /// In a drain any event may have been the last, and the flush phase is where we look.
    #[inline]
    fn after_event(&self) {
        if self.service.shutdown >= Shutdown::Draining {
            self.service.outbox.request_flush();
        }
    }

    fn obey_commands(&mut self, lp: &mut Loop) {
        while let Some(command) = self.service.outbox.next_command() {
            match command {
                Command::Observe(observer) => self.service.observers.push(observer),
                Command::Adopt(socket) => {
                    if let Ok(key) = self.add(lp, socket, None) {
                        self.visit_rarely(lp, key, |visit| visit.receive_once_more());
                    }
                }
                Command::DisableKeepAlive => self.advance_to(Shutdown::KeepAliveOff),
                Command::Close(callback) => {
                    self.drain.waiting.push(callback);
                    self.begin_drain(lp);
                }
                Command::RoomWasMade => self.room_was_made(lp),
                Command::CloseIdle => self.visit_all(lp, |visit| visit.close_if_idle()),
                Command::CloseAll => self.force(lp),
                Command::CloseTheRest => self.close_the_rest(lp),
            }
        }
    }
}
