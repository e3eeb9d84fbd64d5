//! Handles: everything that the loop waits for, and whether it is worth staying alive for.

use std::any::Any;
use std::borrow::Cow;
use std::panic::Location;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, mem};

use super::{Callback, CallbackQueue, Code, Listener, Loop, Source};
use crate::probe::{Change, Detail, Event};
use crate::util::{Key, Moment, Slab};

/// Names something in a [`Loop`]: a timer, a server, a signal listener and so on. Their own ids
/// all convert into it.
///
/// An id is harmless after its owner has ended: methods given it do nothing. It means something
/// only to the loop that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub(crate) Key);

impl Handle {
    /// What an [`Event`] calls it.
    pub fn key(self) -> Key {
        self.0
    }
}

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
    /// Whether a drain waits for it. See [`Loop::mark_as_work`].
    pub is_work: bool,
}

/// Stands for work in progress until it is dropped. See [`Loop::guard`].
#[must_use = "the work counts as done once the guard is dropped"]
pub struct Guard {
    handle: Handle,
    callbacks: CallbackQueue,
}

impl Drop for Guard {
    fn drop(&mut self) {
        let handle = self.handle;
        self.callbacks.defer(move |lp| lp.destroy(handle));
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.handle).finish()
    }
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
    /// The `number` orders timers that are due together.
    Timer {
        due: Moment,
        number: u64,
        task: Option<Task>,
    },
    Immediate(Callback),
    Signal(Option<Listener>),
    Source {
        source: Option<Box<dyn Source>>,
        shared: Option<Rc<dyn Any>>,
    },
    Guard,
}

pub(super) enum Task {
    Once(Callback),
    Every(Duration, Listener),
}

struct Entry {
    label: Label,
    referenced: bool,
    /// While it is referenced, a drain waits for it.
    is_work: bool,
    role: Role,
}

impl Entry {
    fn kind(&self) -> HandleKind {
        match self.role {
            Role::Timer { .. } => HandleKind::Timer,
            Role::Immediate(_) => HandleKind::Immediate,
            Role::Signal(_) => HandleKind::Signal,
            Role::Source { .. } => HandleKind::Io,
            Role::Guard => HandleKind::Guard,
        }
    }

    /// When a timer is due, and an interval's period.
    fn schedule(&self) -> (Option<Moment>, Option<Duration>) {
        match self.role {
            Role::Timer { due, task: Some(Task::Every(period, _)), .. } => {
                (Some(due), Some(period))
            }
            Role::Timer { due, .. } => (Some(due), None),
            _ => (None, None),
        }
    }

    fn describe(&self, handle: Handle) -> ActiveHandle {
        let details = match &self.role {
            Role::Source { source: Some(source), .. } => source.details(),
            _ => Vec::new(),
        };
        let (label, is_work) = (self.label.to_string(), self.is_work);
        ActiveHandle { handle, kind: self.kind(), label, details, is_work }
    }
}

#[derive(Default)]
pub(super) struct Handles {
    entries: Slab<Entry>,
    referenced: usize,
    /// Those of the referenced that are work.
    at_work: usize,
    on_work_done: Vec<Code>,
}

impl Handles {
    pub fn any_referenced(&self) -> bool {
        self.referenced > 0
    }

    pub fn next(&self) -> Handle {
        Handle(self.entries.next_key())
    }

    pub fn role(&self, handle: Handle) -> Option<&Role> {
        self.entries.get(handle.0).map(|entry| &entry.role)
    }

    pub fn role_mut(&mut self, handle: Handle) -> Option<&mut Role> {
        self.entries.get_mut(handle.0).map(|entry| &mut entry.role)
    }
}

impl Loop {
    /// Stops `handle` from keeping the loop alive. It still works for as long as something else
    /// does.
    pub fn unref(&mut self, handle: impl Into<Handle>) {
        let handle = handle.into();
        self.change(handle, |it| it.referenced = false);
        self.emit_change(handle, Change::Unref);
    }

    /// Makes `handle` keep the loop alive. This is Node's `ref`, which is a keyword in Rust.
    #[doc(alias = "ref")]
    pub fn add_ref(&mut self, handle: impl Into<Handle>) {
        let handle = handle.into();
        self.change(handle, |it| it.referenced = true);
        self.emit_change(handle, Change::Ref);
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
        self.emit_change(handle, Change::Label);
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
        self.destroy_handle(handle.into());
    }

    fn destroy_handle(&mut self, handle: Handle) {
        match self.remove_handle(handle) {
            Some(Role::Timer { due, number, .. }) => self.timers.cancel(due, number),
            Some(Role::Signal(_)) => self.signals.forget(handle),
            Some(Role::Source { source: Some(source), .. }) => {
                self.callbacks.defer(|lp| source.on_close(lp));
            }
            // A source that is destroying itself is closed when its callback returns.
            Some(Role::Source { source: None, .. } | Role::Immediate(_) | Role::Guard) | None => {}
        }
    }

    /// A new handle is referenced.
    pub(super) fn add_handle(&mut self, label: Label, role: Role) -> Handle {
        self.handles.referenced += 1;
        let handle = Handle(self.handles.entries.insert(Entry {
            label,
            referenced: true,
            is_work: false,
            role,
        }));
        self.emit_change(handle, Change::Open);
        handle
    }

    pub(super) fn remove_handle(&mut self, handle: Handle) -> Option<Role> {
        self.change(handle, |it| it.referenced = false);
        self.emit_change(handle, Change::Close);
        self.handles.entries.remove(handle.0).map(|entry| entry.role)
    }

    /// For a probe that has come late.
    pub(super) fn emit_open_handles(&self) {
        for (key, _) in self.handles.entries.iter() {
            self.emit_change(Handle(key), Change::Open);
        }
    }

    pub(super) fn emit_change(&self, handle: Handle, change: Change) {
        let entry = self.handles.entries.get(handle.0);
        let Some(entry) = entry.filter(|_| self.probes.want(Detail::Everything)) else { return };
        let (due, period) = entry.schedule();
        self.emit(Event::Handle {
            slot: handle.0.index,
            change,
            kind: &entry.kind(),
            label: &entry.label,
            has_ref: entry.referenced,
            referenced: self.handles.referenced,
            due: due.and_then(|due| self.clock.instant_at(due)),
            period,
        });
    }

    /// Marks work that is not a request, such as a job, as in progress.
    ///
    /// The guard keeps the loop alive. A [`Lifecycle`](crate::Lifecycle) also waits for it before
    /// closing resources, and logs `label` if it has to give up.
    pub fn guard(&mut self, label: impl Into<Cow<'static, str>>) -> Guard {
        let handle = self.add_handle(Label::Text(label.into()), Role::Guard);
        self.mark_as_work(handle);
        Guard { handle, callbacks: self.callbacks.clone() }
    }

    /// Makes `handle` count as a [guard](Self::guard) does, until it ends or is [unreferenced](Self::unref).
    /// That is for a source whose callback uses resources, and which you close when the drain begins.
    pub fn mark_as_work(&mut self, handle: impl Into<Handle>) {
        self.change(handle.into(), |it| it.is_work = true);
    }

    /// Calls `callback` once, as soon as no handle is at work.
    pub(crate) fn on_work_done(&mut self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.callbacks.defer(|lp| match lp.handles.at_work {
            0 => callback(lp),
            _ => lp.handles.on_work_done.push(Box::new(callback)),
        });
    }

    /// Keeps the two counts right.
    fn change(&mut self, handle: Handle, change: fn(&mut Entry)) {
        let Handles { entries, referenced, at_work, on_work_done } = &mut self.handles;
        let Some(entry) = entries.get_mut(handle.0) else { return };
        *referenced -= usize::from(entry.referenced);
        *at_work -= usize::from(entry.referenced && entry.is_work);
        change(entry);
        *referenced += usize::from(entry.referenced);
        *at_work += usize::from(entry.referenced && entry.is_work);
        if *at_work == 0 && !on_work_done.is_empty() {
            // Each asks again, as new work may begin before its turn comes.
            mem::take(on_work_done).into_iter().for_each(|callback| self.on_work_done(callback));
        }
    }
}
