//! When the watchdog is due. Signal handlers share this, so it is all atomics. Times are in
//! nanoseconds on the monotonic clock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// A loop that works may end a little after its deadline, as the last answers leave. This and the
/// waits in `last_words` add up to less than a second.
const GRACE: Duration = Duration::from_millis(700);

/// The most that progress can add, however long it goes on.
const MAX_EXTENSION: Duration = Duration::from_secs(5);

/// Below every real deadline, so arming cannot replace it.
const OFF: u64 = 0;
const NOT_ARMED: u64 = u64::MAX;

#[derive(Debug)]
pub(super) struct Deadlines {
    /// While this one is off, none counts.
    pub main: Deadline,
    /// One for each signal that the application may yet take for itself, so that it can be undone.
    pub switched: [Deadline; 2],
    /// Work that must not be cut puts the others off until this time, or 0.
    pub held_until: AtomicU64,
    /// The most that such work can ask for, once an operator has insisted.
    pub hold_limit: AtomicU64,
    pub last_progress: AtomicU64,
}

impl Deadlines {
    pub fn new() -> Deadlines {
        let not_armed = || Deadline(NOT_ARMED.into());
        Deadlines {
            main: not_armed(),
            switched: [not_armed(), not_armed()],
            held_until: 0.into(),
            hold_limit: u64::MAX.into(),
            last_progress: 0.into(),
        }
    }

    pub fn earliest(&self) -> Option<u64> {
        let all = self.switched.iter().chain([&self.main]);
        all.filter_map(Deadline::get).min().filter(|_| !self.main.is_off())
    }

    /// The earliest, unless that is put off.
    pub fn effective(&self) -> Option<u64> {
        let held_until = self.held_until.load(SeqCst).min(self.hold_limit.load(SeqCst));
        Some(self.earliest()?.max(held_until))
    }

    /// The grace counts from the deadline, or from the last progress after it.
    pub fn due(&self) -> Option<u64> {
        let deadline = self.effective()?;
        let latest = deadline.saturating_add(nanos(MAX_EXTENSION));
        Some(self.last_progress.load(SeqCst).clamp(deadline, latest).saturating_add(nanos(GRACE)))
    }
}

/// Off, not armed, or a time.
#[derive(Debug)]
pub(super) struct Deadline(AtomicU64);

impl Deadline {
    /// Returns whether it has moved.
    pub fn bring_forward(&self, to: u64) -> bool {
        self.0.fetch_min(to, SeqCst) > to
    }

    /// Returns whether it was armed.
    pub fn turn_off(&self) -> bool {
        is_armed(self.0.swap(OFF, SeqCst))
    }

    pub fn turn_on(&self) {
        let _ = self.0.compare_exchange(OFF, NOT_ARMED, SeqCst, SeqCst);
    }

    pub fn disarm(&self) {
        let _ = self.0.fetch_update(SeqCst, SeqCst, |time| is_armed(time).then_some(NOT_ARMED));
    }

    pub fn is_off(&self) -> bool {
        self.0.load(SeqCst) == OFF
    }

    fn get(&self) -> Option<u64> {
        Some(self.0.load(SeqCst)).filter(|&time| is_armed(time))
    }
}

fn is_armed(time: u64) -> bool {
    !matches!(time, OFF | NOT_ARMED)
}

pub(super) fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn only_progress_after_the_deadline_puts_it_off_and_only_so_far() {
        let deadlines = Deadlines::new();
        deadlines.main.bring_forward(8000 * MS);
        for (progress, due) in [(0, 8700), (7999, 8700), (8600, 9300), (60_000, 13_700)] {
            deadlines.last_progress.store(progress * MS, SeqCst);
            assert_eq!(deadlines.due(), Some(due * MS));
        }
    }

    #[test]
    fn a_hold_arms_nothing_and_puts_a_deadline_off_only_up_to_its_limit() {
        let deadlines = Deadlines::new();
        deadlines.held_until.store(60, SeqCst);
        assert_eq!(deadlines.effective(), None);
        deadlines.main.bring_forward(8);
        for (limit, effective) in [(u64::MAX, 60), (20, 20), (5, 8)] {
            deadlines.hold_limit.store(limit, SeqCst);
            assert_eq!(deadlines.effective(), Some(effective));
        }
    }

    #[test]
    fn a_switch_takes_back_its_own_deadline_and_no_other() {
        let deadlines = Deadlines::new();
        deadlines.switched[0].bring_forward(1);
        deadlines.switched[1].bring_forward(2);
        deadlines.switched[0].turn_off();
        assert_eq!(deadlines.earliest(), Some(2));
        deadlines.main.turn_off();
        assert_eq!(deadlines.earliest(), None);
    }
}
