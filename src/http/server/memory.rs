//! Counting what each connection holds, and making room when the budget is full.

use super::driver::Driver;
use super::state::{ActiveConnection, Charges, Connection, Shared, Workspace};
use crate::event_loop::Loop;
use crate::proto::{CloseReason, DrainStage, Refusal, State};
use crate::stream::budget::{
    Budget, Charge, SMALLEST_SHARE_BYTES, SharedCharge, bytes_in, free_if_empty,
};
use crate::stream::{Holders, LONGEST_STALL};
use crate::util::{Key, Moment};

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

impl Driver {
    /// Returns when to call it again.
    pub(super) fn make_room_in_memory(&mut self, lp: &mut Loop) -> Moment {
        let (mut shortage, budget) = (self.shortage, self.shared.budget.clone());
        let again = shortage.make_room(lp, &budget, self);
        self.shortage = shortage;
        again
    }
}

impl Holders for Driver {
    fn waiting(&self) -> Vec<(Moment, u64, Key)> {
        let holders = self.connections.iter().filter_map(|(key, conn)| {
            let work = conn.work.as_deref()?;
            Some((stalled_since(conn, work.read_at), work.held_bytes(), key))
        });
        holders.collect()
    }

    fn give_up_memory(&mut self, lp: &mut Loop, key: Key) {
        self.work_on(lp, key, &|conn| conn.give_up_memory());
    }
}
