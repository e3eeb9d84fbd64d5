//! Keeping the log readable when an upstream is down, and fails every request.

use std::cell::Cell;
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u64 = 10;

#[derive(Default)]
pub(super) struct Failures {
    period_ends: Cell<Option<Instant>>,
    in_period: Cell<u64>,
}

impl Failures {
    /// Counts one, and gives the text to log for it, unless this period has had its lines.
    pub fn note(&self, now: Instant, cause: impl ToString) -> Option<String> {
        let mut unlogged = 0;
        if Some(now) >= self.period_ends.get() {
            self.period_ends.set(Some(now + PERIOD));
            unlogged = self.in_period.take().saturating_sub(LINES_PER_PERIOD);
        }
        self.in_period.set(self.in_period.get() + 1);
        let remark = match self.in_period.get() {
            1 if unlogged > 0 => format!(" ({unlogged} earlier failures were not logged)"),
            ..LINES_PER_PERIOD => String::new(),
            LINES_PER_PERIOD => " (further failures are only counted for a while)".into(),
            _ => return None,
        };
        Some(cause.to_string() + &remark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_gets_a_few_lines_and_then_a_count() {
        let (failures, start) = (Failures::default(), Instant::now());
        let lines = Vec::from_iter((0..100).filter_map(|_| failures.note(start, "down")));
        assert_eq!(lines[..9], ["down"; 9]);
        assert_eq!(lines[9..], ["down (further failures are only counted for a while)"]);
        let later = [(); 2].map(|()| failures.note(start + PERIOD, "down").unwrap());
        assert_eq!(later, ["down (90 earlier failures were not logged)", "down"]);
    }
}
