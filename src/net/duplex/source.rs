//! A duplex as the loop sees it: it reads in the poll phase, writes in the flush phase, and closes.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use super::closing::CloseTimeouts;
use super::state::{DuplexEvent, State};
use crate::event_loop::{Loop, Ready, Source, Watch};
use crate::net::{Transport, Upgraded, unless_blocked};
use crate::stream::{Flow, StreamError};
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
    state: Rc<State>,
    watch: Watch,
    ready: Ready,
    input: Input,
    write_error: Option<io::Error>,
}

pub(super) fn start(
    lp: &mut Loop,
    mut socket: Upgraded,
    timeouts: CloseTimeouts,
) -> io::Result<Rc<State>> {
    let mut started = None;
    let source = lp.add_source("socket", |lp, handle| {
        let watch = lp.poller.watch(&mut socket, Transport::INTEREST, (handle.0, 0))?;
        // Bytes that came right behind the request raise no event.
        lp.poller.resume(watch);
        let state = started.insert(Rc::new(State::new(lp, handle, socket, timeouts))).clone();
        for charge in state.sink.charge().into_iter().chain([&state.held]) {
            let state = Rc::downgrade(&state);
            charge.on_stall(move |lp| _ = state.upgrade().map(|it| give_up_memory(lp, &it)));
        }
        let (ready, input) = (Ready::default(), Input::Flowing);
        Ok(DuplexSource { state, watch, ready, input, write_error: None })
    })?;
    // Its place on the server holds the loop, under a better name.
    lp.unref(source);
    Ok(started.expect("`add_source` has called its closure"))
}

impl Source for DuplexSource {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        // At least one read, whatever woke it, so that input beats a timeout.
        self.ready.add(Ready { readable: true, ..ready });
        let now = lp.clock.cached();
        self.read(lp);
        if self.state.alarm.get() <= now {
            self.state.alarm.set(Moment::NEVER);
            self.state.tell(lp, DuplexEvent::Alarm);
        }
        if self.next_look() <= now {
            self.look_at_close(lp);
        }
        self.state.waker.wake();
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        lp.poller.resume(self.watch);
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        let state = self.state.clone();
        state.waker.is_woken.set(false);
        if state.with_socket(|it| it.force_signal().is_aborted()) == Some(true) {
            state.tell(lp, DuplexEvent::Forced);
            self.write(lp);
            return give_up(lp, &state, ErrorKind::ConnectionAborted, "the server has closed");
        }
        if state.sink.flow() == Flow::Aborted && self.write_error.is_none() {
            state.with_socket(Upgraded::mark_cut);
            return close(lp, &state, Some(ErrorKind::ConnectionAborted.into()));
        }
        self.write(lp);
        state.tell(lp, DuplexEvent::Flushed);
        let has_output_ended = state.has_sent_fin.get() || self.write_error.is_some();
        if has_output_ended && self.input == Input::Ended && state.delivery().left == 0 {
            return close(lp, &state, self.write_error.take());
        }
        self.plan_next_turn(lp);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        close(lp, &self.state, Some(ErrorKind::ConnectionAborted.into()));
        lp.poller.unwatch(self.watch);
    }
}

/// A loop that was stopped drops its sources. The listeners hold the state, and must let go of it.
impl Drop for DuplexSource {
    fn drop(&mut self) {
        if !self.state.is_closed.replace(true) {
            drop((self.state.socket.take(), self.state.listener.take()));
            self.state.input.destroy();
            self.state.output.destroy();
        }
    }
}

impl DuplexSource {
    /// Unread input would make the close a reset, so what nobody wants is read too.
    fn room(&self) -> usize {
        if self.state.feed.is_closed() { READ_BYTES } else { self.state.feed.room(READ_BYTES) }
    }

    fn read(&mut self, lp: &mut Loop) {
        if self.input == Input::Ended {
            return;
        }
        let mut buffer = [0; READ_BYTES];
        for _ in 0..READS_PER_TURN {
            let (state, room) = (&self.state, &mut buffer[..self.room()]);
            if room.is_empty() {
                break;
            }
            let read = state.with_socket(|it| it.read_while(room, &mut self.ready));
            match unless_blocked(read.unwrap_or(Ok(0))) {
                Ok(None) => return self.input = Input::Flowing,
                Ok(Some(count @ 1..)) => _ = state.feed.push(lp, &room[..count]),
                end => {
                    self.input = Input::Ended;
                    return state.feed.end(end.map(drop));
                }
            }
            state.held.moved();
            if state.output.is_closed() && !state.is_draining() {
                // The peer may look for our last bytes only once it has sent all of its own.
                state.extend_close(lp);
            }
        }
        self.input = Input::HeldBack;
    }

    /// Reading goes on after a failure, for whatever the peer sent before it left.
    fn write(&mut self, lp: &Loop) {
        let (state, before) = (&self.state, self.state.sink.queued_bytes());
        let Some(written) = state.with_socket(|it| state.sink.write_to(lp, it)) else { return };
        state.sent.set(state.sent.get() + (before - state.sink.queued_bytes()) as u64);
        state.is_blocked.set(matches!(written, Ok(false)));
        match written {
            Ok(true) if state.sink.flow() == Flow::Ended && !state.has_sent_fin.replace(true) => {
                // It fails if the peer has reset the connection, which a read finds out too.
                state.with_socket(Upgraded::shutdown_write);
                state.sink.close(Ok(()));
                state.input.discard_if_unheard();
            }
            Ok(true) => {}
            Ok(false) => _ = note_progress(lp, state),
            Err(error) => {
                state.sink.close(Err(error.duplicate()));
                self.write_error.get_or_insert(error);
            }
        }
        if state.output.is_closed() && state.closing.borrow().is_none() {
            state.begin_close(lp);
        }
    }

    fn plan_next_turn(&self, lp: &mut Loop) {
        let state = &self.state;
        if self.input == Input::HeldBack && self.room() > 0 {
            lp.poller.resume(self.watch);
        }
        match self.input == Input::Flowing && state.held.bytes() > 0 {
            true => state.held.waits(lp),
            false => state.held.moved(),
        }
        if let Some(closing) = &mut *state.closing.borrow_mut() {
            closing.shorten(lp.clock.read(), state.timeouts(lp));
        }
        lp.poller.wake_by(self.watch, self.next_look().min(state.alarm.get()));
    }

    fn next_look(&self) -> Moment {
        self.state.closing.borrow().as_ref().map_or(Moment::NEVER, |it| it.next_look)
    }

    fn look_at_close(&self, lp: &mut Loop) {
        let state = &self.state;
        let (now, timeouts, seen) = (lp.clock.read(), state.timeouts(lp), state.delivery());
        if state.closing.borrow_mut().take_if(|it| !it.goes_on(now, timeouts, seen)).is_none() {
            return;
        }
        state.tell(lp, DuplexEvent::Overdue);
        if state.closing.borrow().is_none() {
            give_up(lp, state, ErrorKind::TimedOut, "the peer did not close in time");
        }
    }
}

/// Says whether there was any.
fn note_progress(lp: &Loop, state: &State) -> bool {
    let has_moved = state.has_peer_taken_more();
    if has_moved {
        state.held.moved();
        state.sink.charge().inspect(|it| it.moved()).inspect(|it| it.waits(lp));
    }
    has_moved
}

fn give_up_memory(lp: &mut Loop, state: &Rc<State>) {
    match note_progress(lp, state) {
        true => state.waker.wake(),
        false if state.is_closed.get() => {}
        false => give_up(lp, state, ErrorKind::OutOfMemory, "the server is out of memory"),
    }
}

fn give_up(lp: &mut Loop, state: &Rc<State>, kind: ErrorKind, why: &str) {
    let bytes = state.delivery().left;
    // One that is closed for memory was in the middle of something, in one direction or the other.
    if bytes > 0 || kind == ErrorKind::OutOfMemory {
        let what = format_args!("gave up on a socket with {bytes} bytes undelivered: {why}");
        state.report_loss(lp, log::Level::Debug, what);
    }
    if state.sink.queued_bytes() > 0 {
        state.with_socket(Upgraded::mark_cut);
    }
    close(lp, state, Some(io::Error::new(kind, why)));
}

/// Only the first call counts.
fn close(lp: &mut Loop, state: &Rc<State>, error: Option<io::Error>) {
    if state.is_closed.replace(true) {
        return;
    }
    let cause = || error.as_ref().map_or(ErrorKind::BrokenPipe.into(), io::Error::duplicate);
    state.feed.end(Err(cause()));
    state.sink.close(Err(cause()));
    state.held.set(0);
    state.signals.borrow().iter().for_each(|(signal, it)| signal.remove_listener(*it));
    lp.destroy(state.waker.source);
    let state = state.clone();
    lp.callback_queue().defer(move |lp| {
        state.tell(lp, DuplexEvent::Closed(error.as_ref()));
        // Last, as a shutdown goes on to its resources once this is gone.
        drop((state.listener.take(), state.socket.take()));
    });
}
