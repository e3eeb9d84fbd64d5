//! Having the loop call a stream's source when no event has come for it.

use std::cell::Cell;
use std::rc::Rc;

use crate::{IoSource, Loop};

/// The source can be made only after its stream, and so is put in the cell later.
pub(super) fn waker(lp: &Loop) -> (Rc<Cell<Option<IoSource>>>, impl Fn() + use<>) {
    let (place, callbacks) = (Rc::new(Cell::new(None)), lp.callback_queue().clone());
    let source = place.clone();
    (place, move || _ = source.get().map(|source| callbacks.defer(move |lp| lp.resume(source))))
}
