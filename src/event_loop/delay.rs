//! How late the loop runs, worked out from its own polls. A timer that measured it would wake an
//! idle process, and would see only the longest callback.
//!
//! Input that a poll reports came at some time since the poll before. So it has waited for the
//! rest of that turn, and for whatever this turn has run ahead of it.

use std::io;
use std::time::Duration;

use mio::net::UnixDatagram;
use mio::{Interest, Registry};

use super::Loop;
use super::poll::MARKER_TOKEN;
use crate::moment::Moment;

/// A turn shorter than this is not held against the next one, which saves a poll before sleeping.
const NEGLIGIBLE: Duration = Duration::from_millis(1);

/// When a poll has more events than a turn takes, the rest wait in the kernel, first in, first
/// out. The marker joins the back of that queue: once it comes out, so has all that was there.
struct Marker {
    _always_writable: UnixDatagram,
    queued: Moment,
}

impl Marker {
    fn queue(registry: &Registry, now: Moment) -> io::Result<Marker> {
        let mut socket = UnixDatagram::unbound()?;
        registry.register(&mut socket, MARKER_TOKEN, Interest::WRITABLE)?;
        Ok(Marker { _always_writable: socket, queued: now })
    }
}

pub(super) struct Delay {
    /// Polls have reported all input that came before this.
    seen_up_to: Moment,
    /// The earliest that this turn's input can have come.
    waiting_since: Moment,
    marker: Option<Marker>,
}

impl Delay {
    /// Starting up is not running late.
    pub fn new() -> Delay {
        Delay { seen_up_to: Moment::NEVER, waiting_since: Moment::NEVER, marker: None }
    }

    /// Whether input may have been kept waiting. The next poll must then not sleep, or there would
    /// be no telling such input from what came during the sleep.
    pub fn is_behind(&self, now: Moment) -> bool {
        self.marker.is_some() || now.since(self.seen_up_to) >= NEGLIGIBLE
    }

    pub fn begin_turn(&mut self, was_behind: bool, now: Moment) {
        if !was_behind {
            self.seen_up_to = now;
        }
        self.waiting_since = self.seen_up_to;
    }

    /// The poll left nothing in the kernel's queue.
    pub fn saw_everything(&mut self, now: Moment) {
        (self.seen_up_to, self.marker) = (now, None);
    }

    #[cold]
    pub fn saw_a_part(&mut self, has_marker: bool, registry: &Registry, now: Moment) {
        if let Some(marker) = self.marker.take_if(|_| has_marker) {
            self.seen_up_to = marker.queued;
        }
        if self.marker.is_none() {
            match Marker::queue(registry, now) {
                Ok(marker) => self.marker = Some(marker),
                // Out of descriptors. Too low a delay is safer than one that grows without end.
                Err(_) => self.saw_everything(now),
            }
        }
    }
}

impl Loop {
    /// How late the loop is running: the longest that the input now being handled can have waited
    /// for it. Many short callbacks add up to a delay just as one long one does.
    ///
    /// It starts from zero whenever the loop has slept, and measuring it wakes nothing.
    pub fn delay(&self) -> Duration {
        self.clock.read().since(self.poller.delay.waiting_since)
    }

    /// The delay when the clock was last read.
    pub(crate) fn last_delay_nanos(&self) -> u64 {
        self.moment().nanos_since(self.poller.delay.waiting_since)
    }
}
