//! How an upgraded socket takes part in the budget.

use std::cell::Cell;
use std::rc::Rc;

use crate::event_loop::Handle;
pub(crate) use crate::stream::budget::*;
use crate::util::Moment;

/// How the owner of an upgraded socket takes part, as the server cannot see into its buffers.
pub(crate) struct Holder {
    pub charge: Charge,
    /// Since when the client has kept those bytes waiting. `NEVER` if it has not.
    pub stalled_since: Cell<Moment>,
    /// The socket must close to free them. Its `source` gets a flush in which to see that.
    pub is_evicted: Cell<bool>,
    pub source: Cell<Option<Handle>>,
}

impl Holder {
    pub(super) fn new(budget: &Rc<Budget>) -> Holder {
        let (is_evicted, source) = Default::default();
        Holder {
            charge: Charge::new(budget),
            stalled_since: Moment::NEVER.into(),
            is_evicted,
            source,
        }
    }

    pub(super) fn evict(&self) {
        self.charge.set(0);
        self.is_evicted.set(true);
        self.source.get().inspect(|source| self.charge.budget.callbacks.request_flush(source.0));
    }
}
