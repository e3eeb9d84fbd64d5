//! The worst case of `docs/limits.md` holds, by the server's count and by the allocator's.

use super::Judge;
use crate::scenario::{Answer, ClientPlan};

const KIB: u64 = 1024;

/// What heads and output may take on top of the setting.
const ALLOWANCE: u64 = 256 * KIB;
/// The pieces that a connection may hold however full the budget is, and its bookkeeping.
const PER_CONNECTION: u64 = 8 * KIB;

/// Buffers that are kept for reuse. The docs allow 11 MiB, which would hide any leak from a
/// scenario this small.
const SPARE: u64 = 512 * KIB;

impl Judge<'_> {
    pub(super) fn memory(&self) {
        let (clients, limits) = (&self.scenario.clients, &self.scenario.config.limits);
        let own_responses: u64 = clients.iter().map(|client| self.largest_response(client)).sum();
        let connections = clients.len() as u64;
        let shared = limits.max_buffered_bytes + ALLOWANCE;
        let bound = shared + connections * PER_CONNECTION + own_responses;
        let counted = self.record.most_buffered;
        self.require(counted <= bound, format_args!("it held {counted} bytes, above {bound}"));

        let bound = bound + SPARE;
        let real = self.record.most_allocated;
        self.require(real <= bound, format_args!("it allocated {real} bytes, above {bound}"));
        if counted >= limits.max_buffered_bytes + ALLOWANCE / 2 {
            self.saw("memory: near the bound");
        }
    }

    /// What a handler has built is sent whatever its size, one at a time on each connection.
    fn largest_response(&self, client: &ClientPlan) -> u64 {
        let built = client.requests.clone().filter(|&id| self.record.requests[id].runs > 0);
        let sizes = built.map(|id| &self.scenario.requests[id]).map(|plan| match plan.answer {
            Answer::Owned => plan.size,
            // One write may wait in the stream's queue while the last is in the output.
            Answer::Stream { .. } | Answer::Events { .. } => 2 * plan.piece_size(),
            _ => 0,
        });
        sizes.max().unwrap_or(0) as u64
    }
}
