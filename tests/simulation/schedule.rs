//! When each step of a shutdown is due, worked out from `docs/shutdown.md` alone.

use std::time::Duration;

use crate::record::Record;
use crate::scenario::{Scenario, Trigger};

const SAME_CTRL_C: Duration = Duration::from_millis(500);
const MOST_KEPT_FOR_RESOURCES: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Schedule {
    pub begins_at: Duration,
    pub drains_at: Duration,
    /// When the drain's share runs out, at the earliest and at the latest. They differ if the
    /// deadline moves in the very instant that it does.
    pub forced_at: Duration,
    pub forced_by: Duration,
    pub deadline: Duration,
    /// The last fatal error or second Ctrl-C, which may have moved these times.
    pub hurried_at: Option<Duration>,
    pub is_fatal: bool,
    pub is_interrupted: bool,
    budget: Duration,
    has_resources: bool,
}

impl Schedule {
    /// `None` if the loop ended before anything asked it to.
    pub fn of(scenario: &Scenario, record: &Record) -> Option<Schedule> {
        let (config, &(begins_at, _)) = (&scenario.config, record.triggers.first()?);
        // No balancer sends anything to a process that was never ready.
        let delay = if begins_at.is_zero() { Duration::ZERO } else { config.drain_delay };
        let mut schedule = Schedule {
            begins_at,
            drains_at: begins_at + delay,
            forced_at: Duration::MAX,
            forced_by: Duration::MAX,
            deadline: Duration::MAX,
            hurried_at: None,
            is_fatal: false,
            is_interrupted: false,
            budget: Duration::ZERO,
            has_resources: record.resources.iter().any(|it| it.opened_at.is_some()),
        };
        schedule.allow(begins_at, config.shutdown_timeout);
        let mut last_sigint = None;
        for &(at, trigger) in &record.triggers {
            match (trigger, last_sigint) {
                (Trigger::Fatal, _) => {
                    schedule.is_fatal = true;
                    schedule.hurry(at, config.fatal_timeout);
                }
                (Trigger::Sigint, None) => last_sigint = Some(at),
                (Trigger::Sigint, Some(last)) if at - last > SAME_CTRL_C => {
                    last_sigint = Some(at);
                    schedule.is_interrupted = true;
                    schedule.hurry(at, schedule.kept_for_resources());
                    schedule.forced_at = schedule.forced_at.min(at);
                    schedule.forced_by = schedule.forced_by.min(at);
                }
                _ => {}
            }
        }
        Some(schedule)
    }

    fn hurry(&mut self, at: Duration, budget: Duration) {
        self.hurried_at = Some(at);
        self.drains_at = self.drains_at.min(at);
        self.allow(at, budget);
    }

    /// A deadline only ever comes closer.
    fn allow(&mut self, at: Duration, budget: Duration) {
        if at + budget < self.deadline {
            (self.deadline, self.budget) = (at + budget, budget);
            let forced_at = self.deadline - self.kept_for_resources();
            if at < self.forced_at {
                self.forced_at = forced_at;
            }
            if at <= self.forced_by {
                self.forced_by = forced_at;
            }
        }
    }

    fn kept_for_resources(&self) -> Duration {
        match self.has_resources {
            true => MOST_KEPT_FOR_RESOURCES.min(self.budget / 5),
            false => Duration::ZERO,
        }
    }
}
