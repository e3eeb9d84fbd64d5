//! Counting what each connection holds, and making room when the budget is full.

use std::cmp::Reverse;
use std::rc::Rc;
use std::time::Duration;

use super::driver::Driver;
use super::state::{ActiveConnection, Charges, Connection, LONGEST_STALL, Shared, Workspace};
use crate::event_loop::Loop;
use crate::proto::{CloseReason, DrainStage, Refusal, State};
use crate::stream::budget::{
    ALLOWANCE_BYTES, Budget, Charge, SMALLEST_SHARE_BYTES, SharedCharge, bytes_in, free_if_empty,
};
use crate::util::{Key, Moment};

/// Each search goes through all the connections.
const TIME_BETWEEN_SEARCHES: Duration = Duration::from_millis(250);

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

impl Workspace {
    /// For one that its connection keeps: frees what it has no use for, and counts the rest.
    pub fn count_memory(&mut self, conn: &Connection, shared: &Shared) {
        let (state, budget) = (conn.protocol.state(), &shared.budget);
        let needs_headers = self.upload.is_some()
            || state == State::Handling
                && self.record.error_renderer(&shared.error_renderer).is_some();
        let head = &mut self.record.head;
        if !needs_headers {
            // The handler has seen them, and only the request line is logged.
            head.headers.clear();
            free_if_empty(&mut head.headers);
        }
        head.target.shrink_to(2 * head.target.len());
        // A download is about to fill it again.
        if state != State::Responding || budget.is_full() {
            free_if_empty(&mut self.output.buffer);
        }
        let buffers = [&*self.input.compact(), &self.output.buffer, &head.headers].map(bytes_in);
        let charges = self
            .charges
            .get_or_insert_with(|| Charges { buffers: Charge::new(budget), large_output: None });
        let others = head.target.capacity() as u64 + conn.transport.held_bytes();
        charges.buffers.set(buffers.iter().sum::<u64>() + others);
        match self.output.shared_bytes() {
            Some(bytes) if charges.large_output.as_ref().is_some_and(|it| it.is_for(bytes)) => {}
            bytes => charges.large_output = bytes.map(|bytes| SharedCharge::new(budget, bytes)),
        }
    }
}

/// For a head that has not ended yet. A small one is always waited for.
pub(super) fn check_room_for_head(budget: &Budget, size: usize) -> Result<(), Refusal> {
    if size >= SMALLEST_SHARE_BYTES && budget.is_full() {
        budget.note_refusal(size as u64);
        return Err(Refusal::BuffersFull);
    }
    Ok(())
}

impl ActiveConnection<'_> {
    /// Lets go of all that it holds, unless one last look shows that its client has moved.
    fn give_up_memory(&mut self) {
        self.check_delivery();
        if !self.conn.protocol.is_stalled() {
            self.serve_once_more();
        }
        if stalled_since(self.conn, self.work.read_at).after(LONGEST_STALL) > self.now() {
            return;
        }
        if self.conn.protocol.is_stalled() {
            if self.shared.shutdown != DrainStage::NotBegun {
                self.note_cut_short("out of memory: cutting off");
            }
            self.conn.transport.socket.reset_on_close();
            return self.close_now(CloseReason::MemoryLimit);
        }
        // Its handler has not run, so it can be told to try again.
        self.conn.protocol.close_after(CloseReason::MemoryLimit);
        self.refuse(Refusal::BuffersFull);
        self.end_input();
    }
}

/// Since when it has waited for its client. `NEVER` if it waits for us or for its handler.
fn stalled_since(conn: &Connection, read_at: Moment) -> Moment {
    match conn.protocol.state().is_receiving() && !conn.protocol.is_stalled() {
        true => read_at.max(conn.protocol.since()),
        false => conn.protocol.stalled_since(),
    }
}

enum Stalled {
    Connection(Key),
    Other(Rc<dyn Fn(&mut Loop)>),
}

impl Driver {
    /// Returns when to call it again.
    pub(super) fn make_room_in_memory(&mut self, lp: &mut Loop) -> Moment {
        let (budget, shortage, now) = (&self.shared.budget, &mut self.shortage, lp.clock.cached());
        if now > shortage.refusal_counts_until {
            shortage.refused_bytes = 0;
        }
        if let refused @ 1.. = budget.take_refusal() {
            shortage.refused_bytes = shortage.refused_bytes.max(refused);
            shortage.refusal_counts_until = now.after(LONGEST_STALL + TIME_BETWEEN_SEARCHES);
        }
        if !budget.is_full() && budget.room_for_uploads() >= shortage.refused_bytes {
            return Moment::NEVER;
        }
        if now >= shortage.next_warning {
            log::warn!(
                "short of memory: {} bytes are held for clients, and MAX_BUFFERED_BYTES is {}",
                budget.total(),
                self.shared.limits.max_buffered_bytes
            );
            shortage.next_warning = now.after(WARNING_INTERVAL);
        }
        if now >= shortage.next_search {
            shortage.next_search = now.after(TIME_BETWEEN_SEARCHES);
            self.close_stalled_holders(lp, now);
        }
        self.shortage.next_search
    }

    /// Frees a quarter of the budget if it can, so that the server is not at once full again.
    fn close_stalled_holders(&mut self, lp: &mut Loop, now: Moment) {
        let (budget, refused) = (self.shared.budget.clone(), self.shortage.refused_bytes);
        let mut wanted = refused.max(self.shared.limits.max_buffered_bytes / 4).max(1);
        for (bytes, holder) in self.stalled_holders(now) {
            // One large response fills the budget by itself, but does no harm until another needs it.
            let is_alone = bytes + ALLOWANCE_BYTES >= budget.total() && refused == 0;
            if budget.room_for_uploads() >= wanted || is_alone {
                break;
            }
            match holder {
                Stalled::Connection(key) => self.work_on(lp, key, &|conn| conn.give_up_memory()),
                Stalled::Other(on_stall) => {
                    // It frees its memory later. If it does not, the next search goes further.
                    wanted = wanted.saturating_sub(bytes);
                    lp.callback_queue().defer(move |lp| on_stall(lp));
                }
            }
        }
    }

    /// With how much each holds, the largest first.
    fn stalled_holders(&self, now: Moment) -> Vec<(u64, Stalled)> {
        let connections = self.connections.iter().filter_map(|(key, conn)| {
            let work = conn.work.as_deref()?;
            Some((stalled_since(conn, work.read_at), work.held_bytes(), Stalled::Connection(key)))
        });
        let others = self.shared.budget.watched().into_iter();
        let stalled = connections
            .chain(others.map(|it| (it.stalled_since, it.bytes, Stalled::Other(it.on_stall))))
            .filter(|(since, bytes, _)| since.after(LONGEST_STALL) <= now && *bytes > 0);
        let mut stalled: Vec<_> = stalled.map(|(_, bytes, holder)| (bytes, holder)).collect();
        stalled.sort_by_key(|&(bytes, _)| Reverse(bytes));
        stalled
    }
}
