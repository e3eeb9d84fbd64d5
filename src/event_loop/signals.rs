//! Signals, through a self-pipe.
//!
//! A signal handler interrupts the program anywhere, so it may do almost nothing. signal-hook's
//! sets a flag and writes a byte to a socket that the loop polls like any other. The listeners
//! then run as ordinary callbacks, and may do whatever they like.

use std::rc::Rc;
use std::{fmt, io};

use mio::Interest;
use signal_hook::consts;
use signal_hook::low_level::{emulate_default_handler, signal_name};
use signal_hook_mio::v1_0::Signals;

use super::handles::{Label, Role, handle_id};
use super::poller::SIGNAL_TOKEN;
use super::{Handle, Loop};
use crate::probe::Event;
use crate::sys::{self, Disposition};

/// A Unix signal that a program can listen for, or send.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signal(i32);

impl Signal {
    /// `SIGTERM`: how `kill`, systemd, Docker and Kubernetes ask a process to stop.
    pub const TERM: Signal = Signal(consts::SIGTERM);
    /// `SIGINT`: Ctrl-C.
    pub const INT: Signal = Signal(consts::SIGINT);
    /// `SIGHUP`: the terminal has gone, or by custom, reload. Listening for it defeats `nohup`.
    pub const HUP: Signal = Signal(consts::SIGHUP);
    /// `SIGQUIT`: Ctrl-\\.
    pub const QUIT: Signal = Signal(consts::SIGQUIT);
    /// `SIGKILL`: it can be [sent to a child](crate::child::Child::kill), but not listened for.
    pub const KILL: Signal = Signal(consts::SIGKILL);
    /// `SIGCHLD`: a child process has ended.
    pub const CHLD: Signal = Signal(consts::SIGCHLD);
    /// `SIGUSR1`: the application's to define.
    pub const USR1: Signal = Signal(consts::SIGUSR1);
    /// `SIGUSR2`: the application's to define.
    pub const USR2: Signal = Signal(consts::SIGUSR2);
    /// `SIGWINCH`: the terminal has a new size. It is also how Apache is asked to stop.
    pub const WINCH: Signal = Signal(consts::SIGWINCH);

    /// Its number on this system.
    pub fn number(self) -> i32 {
        self.0
    }

    /// Whether the process had settled what this signal does before any loop caught it. Of the
    /// ignored ones only SIGHUP counts: a shell ignores SIGINT and SIGQUIT for any background job.
    fn is_spoken_for(self) -> bool {
        match sys::original_disposition(self.0) {
            Disposition::Default => false,
            Disposition::Ignored => self == Signal::HUP,
            Disposition::Handled => true,
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(signal_name(self.0).unwrap_or("signal"))
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

handle_id! {
    /// The id of a listener given to [`Loop::on_signal`].
    SignalListener
}

/// What a signal does while it has no listener, in place of the system's default action.
struct DefaultAction {
    signal: Signal,
    run: Rc<dyn Fn(&mut Loop)>,
    /// Is told whether the action is in effect, each time that may have changed.
    watcher: Option<Box<dyn Fn(bool)>>,
}

#[derive(Default)]
pub(super) struct SelfPipe {
    /// Made on first use: a loop that listens for no signal leaves the process's handlers alone.
    pipe: Option<Signals>,
    listeners: Vec<(Signal, Handle)>,
    default_actions: Vec<DefaultAction>,
}

impl SelfPipe {
    pub fn forget(&mut self, listener: Handle) {
        self.listeners.retain(|&(_, handle)| handle != listener);
        self.tell_watchers();
    }

    fn tell_watchers(&self) {
        for action in &self.default_actions {
            if let Some(watcher) = &action.watcher {
                watcher(self.listeners_for(action.signal).is_empty());
            }
        }
    }

    fn listeners_for(&self, signal: Signal) -> Vec<Handle> {
        self.listeners.iter().filter(|(s, _)| *s == signal).map(|&(_, handle)| handle).collect()
    }
}

impl Loop {
    /// Calls `listener` when the process gets `signal`, in place of the signal's default action.
    ///
    /// As in Node, the listener starts unreferenced: waiting for a signal is no reason to stay
    /// alive. Repeats of a signal between two turns arrive as one. Once its last listener is
    /// [destroyed](Self::destroy) a running loop takes the default action again, but after the loop is
    /// dropped the signal is ignored.
    ///
    /// Under a [`Lifecycle`](crate::Lifecycle), a listener for SIGHUP, SIGQUIT, SIGUSR1 or SIGUSR2
    /// takes the place of what that does by default. SIGTERM and SIGINT still start its shutdown.
    #[track_caller]
    pub fn on_signal(
        &mut self,
        signal: Signal,
        mut listener: impl FnMut(&mut Loop) + 'static,
    ) -> io::Result<SignalListener> {
        self.catch(signal)?;
        let domain = self.domain();
        let role = Role::Signal(Some(Box::new(move |lp| {
            domain.enter(lp);
            listener(lp);
        })));
        let handle = self.add_handle(Label::here("signal listener"), role);
        self.unref(handle);
        self.signals.listeners.push((signal, handle));
        self.signals.tell_watchers();
        Ok(SignalListener(handle))
    }

    /// Has `signal` call `action` whenever it has no listener. A signal that has a handler from
    /// before, or that `nohup` has turned off, is left as it is.
    pub(crate) fn set_default_action(
        &mut self,
        signal: Signal,
        action: impl Fn(&mut Loop) + 'static,
    ) -> io::Result<()> {
        if !signal.is_spoken_for() {
            self.catch(signal)?;
            let action = DefaultAction { signal, run: Rc::new(action), watcher: None };
            self.signals.default_actions.retain(|it| it.signal != signal);
            self.signals.default_actions.push(action);
        }
        Ok(())
    }

    pub(crate) fn has_default_action(&self, signal: Signal) -> bool {
        self.signals.default_actions.iter().any(|it| it.signal == signal)
    }

    /// Tells `watcher` whether the default action of `signal` is in effect: now, and whenever a
    /// listener comes or goes. It is for code that must know inside the signal handler.
    pub(crate) fn watch_default_action(
        &mut self,
        signal: Signal,
        watcher: impl Fn(bool) + 'static,
    ) {
        if let Some(action) = self.signals.default_actions.iter_mut().find(|it| it.signal == signal)
        {
            action.watcher = Some(Box::new(watcher));
        }
        self.signals.tell_watchers();
    }

    fn catch(&mut self, signal: Signal) -> io::Result<()> {
        if signal == Signal::KILL {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "SIGKILL cannot be caught"));
        }
        // The last moment at which this can be found out. It is remembered.
        sys::original_disposition(signal.0);
        if let Some(pipe) = &self.signals.pipe {
            pipe.add_signal(signal.0)?;
        } else {
            let mut pipe = Signals::new([signal.0])?;
            self.poller.registry().register(&mut pipe, SIGNAL_TOKEN, Interest::READABLE)?;
            self.signals.pipe = Some(pipe);
        }
        sys::unblock_signal(signal.0)
    }

    pub(super) fn run_signal_listeners(&mut self) {
        let Some(pipe) = &mut self.signals.pipe else { return };
        // Collected whole: a flag that the iterator has not reached would get no new event.
        let received: Vec<Signal> = pipe.pending().map(Signal).collect();
        for signal in received {
            self.emit(Event::Signal(&signal));
            let listeners = self.signals.listeners_for(signal);
            if listeners.is_empty() {
                self.take_default_action(signal);
            }
            for handle in listeners {
                self.call_signal_listener(handle);
            }
        }
    }

    fn take_default_action(&mut self, signal: Signal) {
        if let Some(action) = self.signals.default_actions.iter().find(|it| it.signal == signal) {
            let run = action.run.clone();
            self.protect(|lp| run(lp));
        } else if !signal.is_spoken_for() {
            // Fails only for a signal that it does not know, and it knows all of ours.
            let _ = emulate_default_handler(signal.0);
        }
    }

    fn call_signal_listener(&mut self, handle: Handle) {
        let Some(Role::Signal(slot)) = self.handles.role_mut(handle) else { return };
        let Some(mut listener) = slot.take() else { return };
        self.protect(&mut listener);
        if let Some(Role::Signal(slot)) = self.handles.role_mut(handle) {
            *slot = Some(listener);
        }
    }
}
