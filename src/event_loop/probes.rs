//! Probes: the one way to watch a loop, its connections and its shutdown from outside the core.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Loop;
use crate::probe::{Detail, Event, Queued};

/// Hears of [`Event`]s as they happen, in the middle of the core's work. So it may only look, and
/// must not call the application or add a probe.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use lastcall::probe::{Detail, Event};
/// use lastcall::{Loop, Probe};
///
/// struct LastExit(Cell<Option<u8>>);
///
/// impl Probe for LastExit {
///     fn on_event(&self, _: &Loop, event: &Event) {
///         if let Event::Exit(code) = *event {
///             self.0.set(Some(code));
///         }
///     }
/// }
///
/// let (mut lp, probe) = (Loop::new()?, Rc::new(LastExit(Cell::new(None))));
/// lp.add_probe(Detail::Milestones, probe.clone());
/// lp.run()?;
/// assert_eq!(probe.0.get(), Some(0));
/// # Ok::<(), std::io::Error>(())
/// ```
pub trait Probe: 'static {
    /// Called for each event within the [`Detail`] that it was added with.
    fn on_event(&self, lp: &Loop, event: &Event);
}

type SetUp = fn(&mut Loop) -> io::Result<()>;

fn set_ups() -> MutexGuard<'static, Vec<SetUp>> {
    static SET_UPS: Mutex<Vec<SetUp>> = Mutex::new(Vec::new());
    SET_UPS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Loop {
    /// Keeps `probe` for as long as the loop lives. One that wants [everything](Detail::Everything)
    /// first hears of the handles that are open already.
    pub fn add_probe(&self, detail: Detail, probe: Rc<impl Probe>) {
        let Probes { added, most_detail, .. } = &self.probes;
        most_detail.set(most_detail.get().max(detail));
        // For the moment it is alone, as the others have heard of those handles.
        let new = Added { detail, probe: probe.clone(), any: probe };
        let mut all = added.replace(vec![new.clone()]);
        self.emit_open_handles();
        all.insert(all.partition_point(|it| it.detail >= detail), new);
        added.replace(all);
    }

    /// The first probe of this type.
    pub fn find_probe<P: Probe>(&self) -> Option<Rc<P>> {
        self.probes.added.borrow().iter().find_map(|added| added.any.clone().downcast().ok())
    }

    /// For a probe to ask when it wants to know, which spares the queues from announcing changes.
    pub fn queued(&self) -> Queued {
        Queued {
            ready: self.poller.count_ready(),
            callbacks: self.callbacks.count_callbacks(),
            flushes: self.callbacks.count_flushes(),
        }
    }

    /// Has each loop of the process call `set_up` once: a new loop as it is made, and any other
    /// when it next starts to run. An error is that of [`new`](Self::new) or [`run`](Self::run).
    ///
    /// This is how something that is never handed a loop, such as a logger, can add its probe.
    pub fn set_up_each(set_up: fn(&mut Loop) -> io::Result<()>) {
        set_ups().push(set_up);
    }

    pub(super) fn call_new_set_ups(&mut self) -> io::Result<()> {
        let new = set_ups()[self.probes.set_ups_called..].to_vec();
        self.probes.set_ups_called += new.len();
        new.into_iter().try_for_each(|set_up| set_up(self))
    }
}

#[derive(Clone)]
struct Added {
    detail: Detail,
    probe: Rc<dyn Probe>,
    /// The same, for [`Loop::find_probe`].
    any: Rc<dyn Any>,
}

#[derive(Default)]
pub(crate) struct Probes {
    /// Those that want the most detail come first, so that a frequent event visits no others.
    added: RefCell<Vec<Added>>,
    most_detail: Cell<Detail>,
    set_ups_called: usize,
}

impl Probes {
    pub fn want(&self, detail: Detail) -> bool {
        detail <= self.most_detail.get()
    }

    /// One copy, not one at each place that emits an event.
    #[inline(never)]
    pub(super) fn tell(&self, lp: &Loop, detail: Detail, event: &Event) {
        for added in self.added.borrow().iter().take_while(|added| detail <= added.detail) {
            added.probe.on_event(lp, event);
        }
    }
}
