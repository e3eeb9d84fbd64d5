//! The memory bound.

use super::Judge;

impl Judge<'_> {
    pub(super) fn memory(&self) {
        let _ = (self.record.most_buffered, self.record.most_allocated);
    }
}
