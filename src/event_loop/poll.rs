//! The poll phase: sleep until something is ready, and hand each event to its source.

use std::any::Any;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use mio::event::Event;
use mio::{Events, Poll, Registry, Token};

use super::delay::Delay;
use super::handles::{Label, Role};
use super::{Handle, Loop};
use crate::moment::Moment;
use crate::trace::Phase;

/// The rest stay queued in the kernel for the next turn, so timers are never far away.
const EVENTS_PER_TURN: usize = 256;

pub(super) const SIGNAL_TOKEN: Token = Token(usize::MAX);
pub(super) const WAKER_TOKEN: Token = Token(usize::MAX - 1);
pub(super) const MARKER_TOKEN: Token = Token(usize::MAX - 2);
pub(super) const STDERR_TOKEN: Token = Token(usize::MAX - 3);

/// What an I/O source may be ready for. It is a hint: only the read or write itself is sure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ready {
    /// A read may return data, the end of the stream or an error.
    pub readable: bool,
    /// A write may go through or return an error.
    pub writable: bool,
    /// The peer has stopped sending, or the source has failed. Data may still be unread.
    pub hung_up: bool,
}

impl Ready {
    fn of(event: &Event) -> Ready {
        let hung_up = event.is_read_closed() || event.is_error();
        Ready {
            readable: event.is_readable() || hung_up,
            writable: event.is_writable() || event.is_write_closed() || event.is_error(),
            hung_up,
        }
    }
}

/// Something that does I/O on the loop. It may own many sockets, each with a
/// [`Watch`](super::Watch) and a `part` number of its own choosing.
pub(crate) trait Source {
    /// The poll phase: `part` has an event, or asked to be resumed.
    fn on_ready(&mut self, lp: &mut Loop, part: u32, ready: Ready);

    /// The timers phase: the time given to [`Loop::wake_by`] has come.
    fn on_deadline(&mut self, _lp: &mut Loop, _part: u32) {}

    /// The flush phase, if [`Inbox::request_flush`](super::Inbox::request_flush) asked for it.
    fn on_flush(&mut self, _lp: &mut Loop) {}

    /// The handle has been closed: give back the watches.
    fn on_close(self: Box<Self>, lp: &mut Loop);

    /// For [`Loop::active_handles`].
    fn details(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) struct Poller {
    poll: Poll,
    /// Taken out while the events are dispatched.
    events: Option<Events>,
    pub delay: Delay,
}

impl Poller {
    pub fn new() -> io::Result<Poller> {
        Ok(Poller { poll: Poll::new()?, events: None, delay: Delay::new() })
    }

    pub fn found_events(&self) -> bool {
        self.events.as_ref().is_some_and(|events| !events.is_empty())
    }

    fn measure_delay(&mut self, events: &Events, was_behind: bool, now: Moment) {
        self.delay.begin_turn(was_behind, now);
        if events.iter().count() < EVENTS_PER_TURN {
            return self.delay.saw_everything(now);
        }
        let has_marker = events.iter().any(|event| event.token() == MARKER_TOKEN);
        self.delay.saw_a_part(has_marker, self.poll.registry(), now);
    }

    fn wait(&mut self, events: &mut Events, mut timeout: Option<Duration>) -> io::Result<()> {
        loop {
            match self.poll.poll(events, timeout) {
                // A signal cut the wait short. Look again before any timer runs: after a SIGSTOP,
                // say, both input and timeouts are waiting, and the input must win.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    timeout = Some(Duration::ZERO);
                }
                result => return result,
            }
        }
    }
}

impl Loop {
    pub(super) fn poll_io(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.record_phase(Phase::Wait);
        let events = self.wait_for_events(timeout)?;
        self.record_phase(Phase::Poll);
        let unfinished = self.watches.count_unfinished();
        let mut signalled = false;
        for event in &events {
            match event.token() {
                SIGNAL_TOKEN => signalled = true,
                WAKER_TOKEN => self.wake_channels(),
                MARKER_TOKEN => {}
                STDERR_TOKEN => crate::stderr::write_backlog(),
                token => self.dispatch_event(token, Ready::of(event)),
            }
        }
        self.poller.events = Some(events);
        self.resume_unfinished(unfinished);
        // Last, as in libuv: a request that came with the signal is already being served.
        if signalled {
            self.run_signal_listeners();
        }
        Ok(())
    }

    fn wait_for_events(&mut self, timeout: Option<Duration>) -> io::Result<Events> {
        let spare = self.poller.events.take();
        let mut events = spare.unwrap_or_else(|| Events::with_capacity(EVENTS_PER_TURN));
        let is_behind = self.poller.delay.is_behind(self.clock.read());
        match timeout {
            _ if is_behind => self.poller.wait(&mut events, Some(Duration::ZERO))?,
            Some(sleep) if self.clock.is_manual() => {
                self.poller.wait(&mut events, Some(Duration::ZERO))?;
                if events.is_empty() {
                    self.clock.jump(sleep);
                    self.trace().inspect(|trace| trace.set_manual_time(self.clock.read()));
                }
            }
            _ => self.poller.wait(&mut events, timeout)?,
        }
        let now = self.refresh_clock();
        self.poller.measure_delay(&events, is_behind, now);
        Ok(events)
    }

    pub(crate) fn registry(&self) -> &Registry {
        self.poller.poll.registry()
    }

    /// Adds a source, which `build` makes once it knows its handle.
    #[track_caller]
    pub(crate) fn add_source<S: Source + 'static>(
        &mut self,
        what: &'static str,
        build: impl FnOnce(&mut Loop, Handle) -> io::Result<S>,
    ) -> io::Result<Handle> {
        let empty = Role::Source { source: None, shared: None };
        let handle = self.handles.add(Label::here(what), empty);
        let source = build(self, handle).inspect_err(|_| self.destroy(handle))?;
        self.put_back(handle, Box::new(source));
        Ok(handle)
    }

    /// Keeps `value` beside a source, where it can be reached even while the source is running.
    pub(crate) fn share(&mut self, handle: Handle, value: Rc<dyn Any>) {
        if let Some(Role::Source { shared, .. }) = self.handles.role_mut(handle) {
            *shared = Some(value);
        }
    }

    pub(crate) fn shared<T: 'static>(&self, handle: Handle) -> Option<&T> {
        match self.handles.role(handle)? {
            Role::Source { shared, .. } => shared.as_ref()?.downcast_ref(),
            _ => None,
        }
    }

    /// Takes a source out of its slot, so that it and the loop can both be borrowed mutably,
    /// calls it, and puts it back, after a panic too.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        handle: Handle,
        call: impl FnOnce(&mut dyn Source, &mut Loop),
    ) {
        let Some(Role::Source { source, .. }) = self.handles.role_mut(handle) else { return };
        let Some(mut source) = source.take() else { return };
        self.protect(|lp| call(&mut *source, lp));
        self.put_back(handle, source);
    }

    #[inline]
    fn put_back(&mut self, handle: Handle, source: Box<dyn Source>) {
        match self.handles.role_mut(handle) {
            Some(Role::Source { source: slot, .. }) => *slot = Some(source),
            _ => self.retire(source),
        }
    }

    pub(super) fn retire(&mut self, source: Box<dyn Source>) {
        self.inbox.defer(|lp| source.on_close(lp));
    }
}
