//! Making room in a budget that is full, by closing those whose peers have stalled.

use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Duration;

use super::budget::{ALLOWANCE_BYTES, Budget};
use crate::event_loop::Loop;
use crate::util::{Key, Moment};

/// A peer that has moved no byte for this long has stalled.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(1);

/// Each search goes through all the holders.
const TIME_BETWEEN_SEARCHES: Duration = Duration::from_millis(250);

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A server's own connections, if they hold memory that the budget does not watch.
pub(crate) trait Holders {
    /// Since when each has waited for its peer, and how much it holds.
    fn waiting(&self) -> Vec<(Moment, u64, Key)> {
        Vec::new()
    }

    fn give_up_memory(&mut self, _: &mut Loop, _: Key) {}
}

enum Stalled {
    Own(Key),
    Watched(Rc<dyn Fn(&mut Loop)>),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Shortage {
    refused_bytes: u64,
    /// By then, whoever had stalled at the refusal can be closed.
    refusal_counts_until: Moment,
    next_search: Moment,
    next_warning: Moment,
}

impl Shortage {
    /// Returns when to call it again.
    pub fn make_room(&mut self, lp: &mut Loop, budget: &Budget, own: &mut dyn Holders) -> Moment {
        let now = lp.clock.cached();
        if now > self.refusal_counts_until {
            self.refused_bytes = 0;
        }
        if let refused @ 1.. = budget.take_refusal() {
            self.refused_bytes = self.refused_bytes.max(refused);
            self.refusal_counts_until = now.after(LONGEST_STALL + TIME_BETWEEN_SEARCHES);
        }
        if !budget.is_full() && budget.room_for_uploads() >= self.refused_bytes {
            return Moment::NEVER;
        }
        if now >= self.next_warning {
            let (total, limit) = (budget.total(), budget.limit);
            log::warn!(
                "short of memory: {total} bytes are held for clients, and MAX_BUFFERED_BYTES is {limit}"
            );
            self.next_warning = now.after(WARNING_INTERVAL);
        }
        if now >= self.next_search {
            self.next_search = now.after(TIME_BETWEEN_SEARCHES);
            self.close_stalled(lp, budget, own);
        }
        self.next_search
    }

    /// Frees a quarter of the budget if it can, so that the server is not at once full again.
    fn close_stalled(&self, lp: &mut Loop, budget: &Budget, own: &mut dyn Holders) {
        let mut wanted = self.refused_bytes.max(budget.limit / 4).max(1);
        let stalled = stalled(budget, own, lp.clock.cached());
        let mut largest = BinaryHeap::from_iter(stalled.iter().map(|it| it.0).zip(0_usize..));
        while let Some((bytes, index)) = largest.pop() {
            // One large response fills the budget by itself, but does no harm until another needs it.
            let is_alone = bytes + ALLOWANCE_BYTES >= budget.total() && self.refused_bytes == 0;
            if budget.room_for_uploads() >= wanted || is_alone {
                break;
            }
            match &stalled[index].1 {
                Stalled::Own(key) => own.give_up_memory(lp, *key),
                Stalled::Watched(on_stall) => {
                    // It frees its memory later. If it does not, the next search goes further.
                    wanted = wanted.saturating_sub(bytes);
                    let on_stall = on_stall.clone();
                    lp.callback_queue().defer(move |lp| on_stall(lp));
                }
            }
        }
    }
}

/// With how much each holds.
fn stalled(budget: &Budget, own: &dyn Holders, now: Moment) -> Vec<(u64, Stalled)> {
    let own =
        own.waiting().into_iter().map(|(since, bytes, key)| (since, bytes, Stalled::Own(key)));
    let watched = budget.watched().into_iter();
    let stalled = own
        .chain(watched.map(|it| (it.stalled_since, it.bytes, Stalled::Watched(it.on_stall))))
        .filter(|(since, bytes, _)| since.after(LONGEST_STALL) <= now && *bytes > 0);
    stalled.map(|(_, bytes, holder)| (bytes, holder)).collect()
}
