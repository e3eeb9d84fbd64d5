//! A duplex as the loop sees it: it reads in the poll phase, writes in the flush phase, and closes.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use super::closing::CloseTimeouts;
use super::socket::{Duplex, DuplexEvent};
use crate::event_loop::{Loop, Ready, Source, Watch};
use crate::sockets::{Transport, Upgraded, unless_blocked};
use crate::stream::{Flow, StreamError, with_read_buffer};
use crate::util::Moment;

const READ_BYTES: usize = 16 * 1024;

/// Then a fast peer lets the loop's other sockets have their turn.
const READS_PER_TURN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Flowing,
    /// There may be some that nobody was ready for, and that will raise no event.
    HeldBack,
    Ended,
}

struct DuplexSource {
    duplex: Duplex,
    watch: Watch,
    ready: Ready,
    input: Input,
    write_error: Option<io::Error>,
}

impl Duplex {
    /// Has the loop read and write `socket` until it closes.
    ///
    /// # Errors
    /// If the system cannot watch one more socket.
    pub fn new(lp: &mut Loop, mut socket: Upgraded, timeouts: CloseTimeouts) -> io::Result<Duplex> {
        let mut started = None;
        let source = lp.add_source("socket", |lp, handle| {
            let watch = lp.poller.watch(&mut socket, Transport::INTEREST, (handle.0, 0))?;
            // Bytes that came right behind the request raise no event.
            lp.poller.resume(watch);
            let duplex = started.insert(Duplex::of(lp, handle, socket, timeouts)).clone();
            let (ready, input) = (Ready::default(), Input::Flowing);
            Ok(DuplexSource { duplex, watch, ready, input, write_error: None })
        })?;
        // Its place on the server holds the loop, under a better name.
        lp.unref(source);
        let duplex = started.expect("`add_source` has called its closure");
        for charge in duplex.0.sink.charge().into_iter().chain([&duplex.0.held]) {
            let state = Rc::downgrade(&duplex.0);
            charge.on_stall(move |lp| _ = state.upgrade().map(|it| Duplex(it).give_up_memory(lp)));
        }
        Ok(duplex)
    }
}

impl Source for DuplexSource {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        // At least one read, whatever woke it, so that input beats a timeout.
        self.ready.add(Ready { readable: true, ..ready });
        let now = lp.clock.cached();
        with_read_buffer(|buffer| self.read(lp, buffer));
        if self.duplex.0.alarm.get() <= now {
            self.duplex.0.alarm.set(Moment::NEVER);
            self.duplex.tell(lp, DuplexEvent::Alarm);
        }
        if self.next_look() <= now {
            self.look_at_close(lp);
        }
        self.duplex.flush();
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        lp.poller.resume(self.watch);
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        let duplex = self.duplex.clone();
        duplex.0.waker.is_woken.set(false);
        if duplex.with_socket(|it| it.forcing.is_aborted()) == Some(true) {
            duplex.tell(lp, DuplexEvent::Forced);
            self.write(lp);
            return duplex.give_up(lp, ErrorKind::ConnectionAborted, "the server has closed");
        }
        if duplex.0.sink.flow() == Flow::Aborted && self.write_error.is_none() {
            duplex.with_socket(Upgraded::mark_cut);
            return duplex.close(lp, Some(ErrorKind::ConnectionAborted.into()));
        }
        self.write(lp);
        duplex.tell(lp, DuplexEvent::Flushed);
        let has_output_ended = duplex.0.has_sent_fin.get() || self.write_error.is_some();
        if has_output_ended && self.input == Input::Ended && duplex.delivery().left == 0 {
            return duplex.close(lp, self.write_error.take());
        }
        self.plan_next_turn(lp);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        self.duplex.close(lp, Some(ErrorKind::ConnectionAborted.into()));
        lp.poller.unwatch(self.watch);
    }
}

/// A loop that was stopped drops its sources. The listeners hold the duplex, and must let go of it.
impl Drop for DuplexSource {
    fn drop(&mut self) {
        if !self.duplex.0.is_closed.replace(true) {
            drop((self.duplex.0.socket.take(), self.duplex.0.listener.take()));
            self.duplex.input().destroy();
            self.duplex.output().destroy();
        }
    }
}

impl DuplexSource {
    /// Unread input would make the close a reset, so what nobody wants is read too.
    fn room(&self) -> usize {
        let feed = &self.duplex.0.feed;
        if feed.is_closed() { READ_BYTES } else { feed.room(READ_BYTES) }
    }

    fn read(&mut self, lp: &mut Loop, buffer: &mut [u8]) {
        if self.input == Input::Ended {
            return;
        }
        for _ in 0..READS_PER_TURN {
            let (duplex, room) = (&self.duplex, &mut buffer[..self.room()]);
            if room.is_empty() {
                break;
            }
            let read = duplex.with_socket(|it| it.read_while(room, &mut self.ready));
            match unless_blocked(read.unwrap_or(Ok(0))) {
                Ok(None) => return self.input = Input::Flowing,
                Ok(Some(count @ 1..)) => {
                    duplex.0.received.set(duplex.bytes_read() + count as u64);
                    duplex.0.feed.push(lp, &room[..count]);
                }
                end => {
                    self.input = Input::Ended;
                    return duplex.0.feed.end(end.map(drop));
                }
            }
            duplex.0.held.moved();
            if duplex.output().is_closed() && !duplex.is_draining() {
                // The peer may look for our last bytes only once it has sent all of its own.
                duplex.extend_close(lp);
            }
        }
        self.input = Input::HeldBack;
    }

    /// Reading goes on after a failure, for whatever the peer sent before it left.
    fn write(&mut self, lp: &Loop) {
        let (duplex, state) = (&self.duplex, &*self.duplex.0);
        let before = state.sink.queued_bytes();
        let Some(written) = duplex.with_socket(|it| state.sink.write_to(lp, it)) else { return };
        state.sent.set(state.sent.get() + (before - state.sink.queued_bytes()) as u64);
        state.is_blocked.set(matches!(written, Ok(false)));
        match written {
            Ok(true) if state.sink.flow() == Flow::Ended && !state.has_sent_fin.replace(true) => {
                // It fails if the peer has reset the connection, which a read finds out too.
                duplex.with_socket(Upgraded::shutdown_write);
                state.sink.close(Ok(()));
                duplex.input().discard_if_unheard();
            }
            Ok(true) => {}
            Ok(false) => _ = duplex.note_progress(lp),
            Err(error) => {
                state.sink.close(Err(error.duplicate()));
                self.write_error.get_or_insert(error);
            }
        }
        if duplex.output().is_closed() && state.closing.borrow().is_none() {
            duplex.begin_close(lp, state.owed.get());
        }
    }

    fn plan_next_turn(&self, lp: &mut Loop) {
        let duplex = &self.duplex;
        if self.input == Input::HeldBack && self.room() > 0 {
            lp.poller.resume(self.watch);
        }
        match self.input == Input::Flowing && duplex.0.held.bytes() > 0 {
            true => duplex.0.held.waits(lp),
            false => duplex.0.held.moved(),
        }
        if let Some(closing) = &mut *duplex.0.closing.borrow_mut() {
            closing.shorten(lp.clock.read(), duplex.timeouts(lp));
        }
        lp.poller.wake_by(self.watch, self.next_look().min(duplex.0.alarm.get()));
    }

    fn next_look(&self) -> Moment {
        self.duplex.0.closing.borrow().as_ref().map_or(Moment::NEVER, |it| it.next_look)
    }

    fn look_at_close(&self, lp: &mut Loop) {
        let duplex = &self.duplex;
        let (now, timeouts, seen) = (lp.clock.read(), duplex.timeouts(lp), duplex.delivery());
        if duplex.0.closing.borrow_mut().take_if(|it| !it.goes_on(now, timeouts, seen)).is_none() {
            return;
        }
        duplex.tell(lp, DuplexEvent::Overdue);
        if duplex.0.closing.borrow().is_none() {
            duplex.give_up(lp, ErrorKind::TimedOut, "the peer did not close in time");
        }
    }
}

impl Duplex {
    fn tell(&self, lp: &mut Loop, event: DuplexEvent) {
        let Some(mut listener) = self.0.listener.take() else { return };
        if lp.protect(|lp| listener(lp, event)).is_none() {
            return self.output().abort();
        }
        // The listener may have put another in its place.
        self.0.listener.set(self.0.listener.take().or(Some(listener)));
    }

    /// Says whether there was any. A slow reader's socket is seldom writable, but its queue falls.
    fn note_progress(&self, lp: &Loop) -> bool {
        let queued = self.with_socket(|it| it.transport.queued()).unwrap_or(0);
        let (sent_before, queued_before) =
            self.0.last_progress.replace((self.0.sent.get(), queued));
        let has_moved = self.0.sent.get() > sent_before || queued < queued_before;
        if has_moved {
            self.0.held.moved();
            self.0.sink.charge().inspect(|it| it.moved()).inspect(|it| it.waits(lp));
        }
        has_moved
    }

    fn give_up_memory(&self, lp: &mut Loop) {
        match self.0.is_closed.get() || self.note_progress(lp) {
            true => self.flush(),
            false => self.give_up(lp, ErrorKind::OutOfMemory, "the server is out of memory"),
        }
    }

    fn give_up(&self, lp: &mut Loop, kind: ErrorKind, why: &str) {
        let bytes = self.delivery().left;
        // One that is closed for memory was in the middle of something, in either direction.
        if bytes > 0 || kind == ErrorKind::OutOfMemory {
            let what = format!("gave up on a socket with {bytes} bytes undelivered: {why}");
            self.report_loss(lp, log::Level::Debug, what);
        }
        if self.0.sink.queued_bytes() > 0 {
            self.with_socket(Upgraded::mark_cut);
        }
        self.close(lp, Some(io::Error::new(kind, why)));
    }

    /// Only the first call counts.
    fn close(&self, lp: &mut Loop, error: Option<io::Error>) {
        let state = self.0.clone();
        if state.is_closed.replace(true) {
            return;
        }
        let cause = || error.as_ref().map_or(ErrorKind::BrokenPipe.into(), io::Error::duplicate);
        state.feed.end(Err(cause()));
        state.sink.close(Err(cause()));
        state.held.set(0);
        state.signals.borrow().iter().for_each(|(signal, it)| signal.remove_listener(*it));
        lp.destroy(state.waker.source);
        let listener = state.listener.take();
        lp.callback_queue().defer(move |lp| {
            listener
                .and_then(|mut it| lp.protect(|lp| it(lp, DuplexEvent::Closed(error.as_ref()))));
            // Last, as a shutdown goes on to its resources once this is gone.
            state.socket.take();
        });
    }
}
