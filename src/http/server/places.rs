//! Who gets a place when the server is at its limit on connections.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Duration;

use super::state::{ActiveConnection, Connection, Shared};
use crate::proto::{CloseReason, Refusal, State};
use crate::stream::LONGEST_STALL;
use crate::util::{Key, Moment, Slab};

/// Streams and upgraded sockets leave a quarter of the places free, up to this many, for probes.
const MOST_PLACES_KEPT: usize = 8;

/// Looking through all the connections is too slow to do for each newcomer.
const SHORTEST_TIME_BETWEEN_SEARCHES: Duration = Duration::from_millis(25);

pub(super) const NO_PLACE_FOR_STREAM: &str = "the server has no connection free for a stream";

/// The connections that were idle or silent at the last search, the longest idle on top.
#[derive(Default)]
pub(super) struct IdleList {
    found: BinaryHeap<Reverse<(Moment, Key)>>,
    next_search: Moment,
}

impl IdleList {
    /// The longest idle connection if it has had its `grace`, or else when to ask again.
    pub fn take_longest(
        &mut self,
        connections: &Slab<Connection>,
        grace: Duration,
        now: Moment,
    ) -> Result<Key, Moment> {
        loop {
            let is_due =
                self.found.peek().is_some_and(|Reverse((since, _))| since.after(grace) <= now);
            if !is_due && now >= self.next_search {
                let idle = connections.iter().filter_map(|(key, it)| Some((idle_since(it)?, key)));
                self.found = idle.map(Reverse).collect();
                self.next_search = now.after(SHORTEST_TIME_BETWEEN_SEARCHES.max(grace / 2));
            }
            let &Reverse((since, key)) = self.found.peek().ok_or(self.next_search)?;
            let is_still_idle = connections.get(key).and_then(idle_since) == Some(since);
            if is_still_idle && since.after(grace) > now {
                return Err(since.after(grace).min(self.next_search));
            }
            self.found.pop();
            if is_still_idle {
                return Ok(key);
            }
        }
    }
}

fn idle_since(conn: &Connection) -> Option<Moment> {
    match conn.protocol.state() {
        // Or one byte would hold a place until the headers timeout. Its handler has not run.
        state if state.is_receiving() => Some(conn.work.as_ref()?.read_at.after(LONGEST_STALL)),
        State::New | State::Idle => Some(conn.protocol.quiet_since()),
        State::Lingering => Some(conn.protocol.since()),
        _ => None,
    }
}

impl Shared {
    /// These are never evicted, so they must not take every place.
    pub fn has_place_for_stream(&self) -> bool {
        let places = self.limits.max_connections;
        let kept = places.div_ceil(4).min(MOST_PLACES_KEPT).min(places.saturating_sub(1));
        let streams = Rc::strong_count(&self.stream_places) - 1;
        streams + self.outbox.upgraded.get() < places - kept
    }
}

impl ActiveConnection<'_> {
    /// Closes it, unless one last look finds a request, or a response still on its way.
    pub fn evict(&mut self) {
        let (before, since) = (self.state(), self.conn.protocol.quiet_since());
        let read_at = self.work.read_at;
        self.serve_once_more();
        self.check_delivery();
        match self.state() {
            State::Lingering => self.conn.protocol.finish_closing(),
            State::Handshaking if before == State::Handshaking && self.work.read_at == read_at => {
                self.close_now(CloseReason::Evicted);
            }
            State::New | State::Idle
                if self.conn.protocol.quiet_since() == since && self.work.input.is_empty() =>
            {
                self.close_now(CloseReason::Evicted);
            }
            State::Head | State::Body
                if self.work.read_at == read_at && !self.conn.protocol.is_stalled() =>
            {
                self.refuse(Refusal::PlaceNeeded);
                self.flush();
                if !self.conn.has_unsent(self.work) && self.state() != State::Closed {
                    self.close_now(CloseReason::Evicted);
                }
            }
            _ => {}
        }
    }
}
