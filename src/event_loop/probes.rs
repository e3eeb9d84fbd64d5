//! Probes: the one way to watch a loop, its connections and its shutdown from outside the core.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::OnceLock;
use std::{io, mem};

use super::Loop;
use crate::probe::{Detail, Event, Queued};

/// Hears of [`Event`]s as they happen, in the middle of the core's work. So it may only look, and
/// must not call the application.
pub(crate) trait Probe: 'static {
    fn on_event(&self, lp: &Loop, event: &Event);
}

static SET_UP: OnceLock<fn(&mut Loop)> = OnceLock::new();

/// Has each loop call `set_up` once, as it starts to run. This is how something that belongs to the
/// whole process, and is never handed a loop, can add its probe.
pub(crate) fn set_up_every_loop(set_up: fn(&mut Loop)) {
    SET_UP.get_or_init(|| set_up);
}

static SET_UP_NEW: OnceLock<fn(&mut Loop) -> io::Result<()>> = OnceLock::new();

/// Like [`set_up_every_loop`], for a probe that must miss nothing: each loop that is made from now
/// on calls `set_up` before it has a handle.
pub(crate) fn set_up_new_loops(set_up: fn(&mut Loop) -> io::Result<()>) {
    SET_UP_NEW.get_or_init(|| set_up);
}

impl Loop {
    pub(super) fn set_up_new(mut self) -> io::Result<Loop> {
        SET_UP_NEW.get().map_or(Ok(()), |set_up| set_up(&mut self))?;
        Ok(self)
    }

    /// For a probe to ask when it wants to know, which spares the queues from announcing changes.
    pub(crate) fn queued(&self) -> Queued {
        Queued {
            ready: self.poller.count_ready(),
            callbacks: self.callbacks.count_callbacks(),
            flushes: self.callbacks.count_flushes(),
        }
    }
}

struct Added {
    detail: Detail,
    probe: Rc<dyn Probe>,
    /// The same, for [`Probes::find`].
    any: Rc<dyn Any>,
}

#[derive(Default)]
pub(crate) struct Probes {
    /// Those that want the most detail come first, so that a frequent event visits no others.
    added: RefCell<Vec<Added>>,
    most_detail: Cell<Detail>,
    is_set_up: bool,
}

impl Probes {
    /// The loop keeps `probe` for as long as it lives.
    pub fn add(&self, detail: Detail, probe: Rc<impl Probe>) {
        self.most_detail.set(self.most_detail.get().max(detail));
        let mut added = self.added.borrow_mut();
        let place = added.partition_point(|earlier| earlier.detail >= detail);
        added.insert(place, Added { detail, probe: probe.clone(), any: probe });
    }

    pub fn find<P: Probe>(&self) -> Option<Rc<P>> {
        self.added.borrow().iter().find_map(|added| added.any.clone().downcast().ok())
    }

    pub fn want(&self, detail: Detail) -> bool {
        detail <= self.most_detail.get()
    }

    pub(super) fn tell(&self, lp: &Loop, event: &Event) {
        let detail = event.detail();
        for added in self.added.borrow().iter().take_while(|added| detail <= added.detail) {
            added.probe.on_event(lp, event);
        }
    }

    pub(super) fn take_set_up(&mut self) -> Option<fn(&mut Loop)> {
        SET_UP.get().copied().filter(|_| !mem::replace(&mut self.is_set_up, true))
    }
}
