//! Handles: everything that the loop waits for, and whether it is worth staying alive for.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use super::signals::SignalState;
use super::timers::TimerState;
use super::{Callback, Loop, Source};
use crate::slab::{Key, Slab};
use crate::trace::{Change, Event, Named, Trace};

/// Names something in a [`Loop`]: a timer, a server, a signal listener and so on. Their own ids
/// all convert into it.
///
/// An id is harmless after its owner has ended: methods given it do nothing. It means something
/// only to the loop that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(super) Key);

/// Declares a public id that converts into a [`Handle`].
macro_rules! handle_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(super::Handle);

        impl From<$name> for super::Handle {
            fn from(id: $name) -> super::Handle {
                id.0
            }
        }
    };
}
pub(super) use handle_id;

/// What a handle is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HandleKind {
    /// From [`Loop::set_timeout`] or [`Loop::set_interval`].
    Timer,
    /// From [`Loop::set_immediate`].
    Immediate,
    /// From [`Loop::on_signal`].
    Signal,
    /// A server, a channel or another source of I/O.
    Io,
    /// From [`Loop::guard`].
    Guard,
}

/// One of the things that keep a loop alive. See [`Loop::active_handles`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ActiveHandle {
    /// Its id.
    pub handle: Handle,
    /// What it is.
    pub kind: HandleKind,
    /// What [`Loop::set_label`] named it, or else where it was made.
    pub label: String,
    /// What it is busy with: for a server, a line for each connection that has work. Empty when
    /// asked from the handle's own callback.
    pub details: Vec<String>,
}

pub(super) enum Label {
    /// Costs nothing until someone asks, which matters for a timer per request.
    MadeAt(&'static str, &'static Location<'static>),
    Text(Cow<'static, str>),
}

impl Label {
    #[track_caller]
    pub fn here(what: &'static str) -> Label {
        Label::MadeAt(what, Location::caller())
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Label::MadeAt(what, at) => write!(f, "{what} from {}:{}", at.file(), at.line()),
            Label::Text(text) => f.write_str(text),
        }
    }
}

/// The callbacks and sources are in `Option`s because each is taken out while it runs, so that it
/// can be given `&mut Loop`.
pub(super) enum Role {
    Timer(TimerState),
    Immediate(Callback),
    Signal(SignalState),
    Source { source: Option<Box<dyn Source>>, shared: Option<Rc<dyn Any>> },
    Guard,
}

struct Entry {
    label: Label,
    referenced: bool,
    role: Role,
}

impl Entry {
    fn kind(&self) -> HandleKind {
        match self.role {
            Role::Timer(_) => HandleKind::Timer,
            Role::Immediate(_) => HandleKind::Immediate,
            Role::Signal(_) => HandleKind::Signal,
            Role::Source { .. } => HandleKind::Io,
            Role::Guard => HandleKind::Guard,
        }
    }

    fn describe(&self, handle: Handle) -> ActiveHandle {
        let details = match &self.role {
            Role::Source { source: Some(source), .. } => source.details(),
            _ => Vec::new(),
        };
        ActiveHandle { handle, kind: self.kind(), label: self.label.to_string(), details }
    }
}

#[derive(Default)]
pub(super) struct Handles {
    entries: Slab<Entry>,
    referenced: usize,
    /// The loop's trace. It is kept here since every change to a handle goes into it.
    pub trace: Option<Trace>,
}

impl Handles {
    pub fn any_referenced(&self) -> bool {
        self.referenced > 0
    }

    pub fn next(&self) -> Handle {
        Handle(self.entries.next_key())
    }

    /// A new handle is referenced.
    pub fn add(&mut self, label: Label, role: Role) -> Handle {
        self.referenced += 1;
        let handle = Handle(self.entries.insert(Entry { label, referenced: true, role }));
        self.record(handle, Change::Open);
        handle
    }

    pub fn remove(&mut self, handle: Handle) -> Option<Role> {
        self.set_referenced(handle, false);
        self.record(handle, Change::Close);
        self.entries.remove(handle.0).map(|entry| entry.role)
    }

    pub fn role(&self, handle: Handle) -> Option<&Role> {
        self.entries.get(handle.0).map(|entry| &entry.role)
    }

    pub fn role_mut(&mut self, handle: Handle) -> Option<&mut Role> {
        self.entries.get_mut(handle.0).map(|entry| &mut entry.role)
    }

    fn set_referenced(&mut self, handle: Handle, referenced: bool) {
        if let Some(entry) = self.entries.get_mut(handle.0) {
            self.referenced -= usize::from(entry.referenced);
            self.referenced += usize::from(referenced);
            entry.referenced = referenced;
        }
    }

    pub fn start_trace(&mut self, trace: Trace) {
        self.trace = Some(trace);
        for (key, _) in self.entries.iter() {
            self.record(Handle(key), Change::Open);
        }
    }

    #[inline(always)]
    pub fn record(&self, handle: Handle, change: Change) {
        self.trace.as_ref().inspect(|trace| self.record_in(trace, handle, change));
    }

    #[cold]
    #[inline(never)]
    fn record_in(&self, trace: &Trace, handle: Handle, change: Change) {
        let Some(entry) = self.entries.get(handle.0) else { return };
        trace.record(Event::Handle {
            slot: handle.0.index,
            change,
            kind: &Named(&entry.kind()),
            label: &entry.label,
            has_ref: entry.referenced,
            referenced: self.referenced,
        });
    }
}

impl Loop {
    /// Stops `handle` from keeping the loop alive. It still works for as long as something else
    /// does.
    pub fn unref(&mut self, handle: impl Into<Handle>) {
        let handle = handle.into();
        self.handles.set_referenced(handle, false);
        self.handles.record(handle, Change::Unref);
    }

    /// Makes `handle` keep the loop alive. This is Node's `ref`, which is a keyword in Rust.
    #[doc(alias = "ref")]
    pub fn add_ref(&mut self, handle: impl Into<Handle>) {
        let handle = handle.into();
        self.handles.set_referenced(handle, true);
        self.handles.record(handle, Change::Ref);
    }

    /// Whether `handle` is still open and keeps the loop alive.
    pub fn has_ref(&self, handle: impl Into<Handle>) -> bool {
        self.handles.entries.get(handle.into().0).is_some_and(|entry| entry.referenced)
    }

    /// Names `handle` for [`active_handles`](Self::active_handles) and for the shutdown's log.
    pub fn set_label(&mut self, handle: impl Into<Handle>, label: impl Into<Cow<'static, str>>) {
        let handle = handle.into();
        if let Some(entry) = self.handles.entries.get_mut(handle.0) {
            entry.label = Label::Text(label.into());
        }
        self.handles.record(handle, Change::Label);
    }

    /// What keeps the loop alive now: every referenced handle.
    pub fn active_handles(&self) -> Vec<ActiveHandle> {
        let referenced = self.handles.entries.iter().filter(|(_, entry)| entry.referenced);
        referenced.map(|(key, entry)| entry.describe(Handle(key))).collect()
    }

    /// Ends `handle` at once: its callback is dropped and never called again.
    ///
    /// A server ended this way drops its requests. [`Server::close`](crate::Server::close)
    /// finishes them.
    pub fn destroy(&mut self, handle: impl Into<Handle>) {
        let handle = handle.into();
        match self.handles.remove(handle) {
            Some(Role::Timer(timer)) => self.timers.cancel(&timer),
            Some(Role::Signal(_)) => self.signals.forget(handle),
            Some(Role::Source { source: Some(source), .. }) => self.retire(source),
            Some(Role::Guard) => self.guard_released(),
            // A source that is closing itself is retired when its callback returns.
            Some(Role::Source { source: None, .. } | Role::Immediate(_)) | None => {}
        }
    }
}
