//! The poll phase: sleep until something is ready, and hand each event to its source.

use std::any::Any;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::handles::{Label, Role};
use super::{Handle, Loop, Source};
use crate::probe::{Event, Phase};

/// The rest stay queued for the next turn, so timers and signals are never far away.
const SOCKETS_PER_TURN: usize = 256;

impl Loop {
    pub(super) fn poll_io(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.emit(Event::Phase(Phase::Wait));
        let is_signalled = self.poller.poll(timeout, &mut self.clock)?;
        self.emit(Event::Phase(Phase::Poll));
        for _ in 0..self.poller.count_ready().min(SOCKETS_PER_TURN) {
            if let Some(((source, part), ready)) = self.poller.next_ready() {
                self.dispatch(Handle(source), |source, lp| source.on_ready(lp, part, ready));
            }
        }
        // Last, as in libuv: a request that came with the signal is already being served.
        if is_signalled {
            self.run_signal_listeners();
        }
        Ok(())
    }

    /// Takes a source out of its slot, so that it and the loop can both be borrowed mutably,
    /// calls it, and puts it back, after a panic too.
    pub(super) fn dispatch(
        &mut self,
        handle: Handle,
        call: impl FnOnce(&mut dyn Source, &mut Loop),
    ) {
        let Some(Role::Source { source, .. }) = self.handles.role_mut(handle) else { return };
        let Some(mut source) = source.take() else { return };
        self.catch_panic(|lp| call(&mut *source, lp));
        self.put_back(handle, source);
    }

    #[inline(always)]
    fn put_back(&mut self, handle: Handle, source: Box<dyn Source>) {
        match self.handles.role_mut(handle) {
            Some(Role::Source { source: slot, .. }) => *slot = Some(source),
            // It was destroyed while it ran.
            _ => self.callbacks.defer(|lp| source.on_close(lp)),
        }
    }

    /// Adds a source, which `build` makes once it knows its handle.
    #[track_caller]
    pub(crate) fn add_source<S: Source + 'static>(
        &mut self,
        what: &'static str,
        build: impl FnOnce(&mut Loop, Handle) -> io::Result<S>,
    ) -> io::Result<Handle> {
        let handle =
            self.add_handle(Label::here(what), Role::Source { source: None, shared: None });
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
}
