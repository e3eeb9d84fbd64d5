//! The shutdown keeps its order and its times, and the exit code tells the truth both ways.

use std::time::Duration;

use super::Judge;
use super::closing::LINGER_SILENCE;
use super::connections::STALL;
use crate::record::ClientRecord;
use crate::scenario::Closes;
use crate::wire::End;

/// How long the answers of a forced exit have.
const LAST_ANSWERS: Duration = Duration::from_millis(500);
/// How long a closing listener goes on accepting.
const HANDSHAKES: Duration = Duration::from_millis(20);

impl Judge<'_> {
    pub(super) fn shutdown(&self) {
        self.announcements();
        self.end_of_drain();
        self.closing_order();
        let resource_failed = self.closing_times();
        self.end();
        self.exit_code(resource_failed);
    }

    fn announcements(&self) {
        let (record, schedule) = (self.record, &self.schedule);
        let heard = (record.shutdown_heard_at, record.drain_heard_at);
        let due = (Some(schedule.begins_at), Some(schedule.drains_at));
        self.require(heard == due, format_args!("the steps were heard at {heard:?}, not {due:?}"));
    }

    /// When the first resource was asked to close.
    fn drained_at(&self) -> Option<Duration> {
        let first = self.record.resources[*self.record.closing_order.first()?].asked_at;
        first.filter(|_| self.has_resource_in_time())
    }

    /// Whether one was open before the drain could end, so that time was kept for it.
    fn has_resource_in_time(&self) -> bool {
        let end = self.work_ended_at().max(self.schedule.drains_at).min(self.schedule.forced_at);
        let mut resources = self.record.resources.iter().zip(&self.scenario.resources);
        resources
            .any(|(it, plan)| plan.opens_late.is_none() || it.opened_at.is_some_and(|at| at < end))
    }

    /// When the last responder, guard or upgraded socket was let go. `MAX` if one never was.
    fn work_ended_at(&self) -> Duration {
        let ends = self.record.work.iter().map(|end| end.unwrap_or(Duration::MAX));
        ends.max().unwrap_or_default()
    }

    /// The last time that the server can have had anything to wait for, but for idle connections.
    fn busy_until(&self) -> Duration {
        let clients = self.record.clients.iter().zip(&self.scenario.clients);
        let ends = clients.map(|(client, plan)| {
            let requests = &self.record.requests[plan.requests.clone()];
            self.client_busy_until(client, requests.iter().filter_map(|it| it.begun_at).count())
        });
        ends.fold(self.work_ended_at(), Duration::max)
    }

    fn client_busy_until(&self, client: &ClientRecord, requests: usize) -> Duration {
        let whole = client.responses.iter().filter(|it| it.end == End::Reached).count();
        let waited_until = if whole < requests { self.over_at(client) } else { Duration::ZERO };
        waited_until.max(client.last_active_at)
    }

    /// The latest that a drain may end if no step waits longer than it needs.
    fn quiet_at(&self) -> Duration {
        let grace = self.scenario.config.limits.idle_grace.max(HANDSHAKES);
        self.busy_until().max(self.schedule.drains_at).saturating_add(grace)
    }

    fn end_of_drain(&self) {
        let at = self.drained_at().unwrap_or(self.record.ended_at);
        let is_too_soon = self.work_ended_at() > at && !self.was_forced_by(at);
        self.require(!is_too_soon, format_args!("the drain ended at {at:?}, with work going on"));
        let Some(at) = self.drained_at() else { return };
        // The last answers may take half of what was kept for the resources.
        let forced_at = self.schedule.forced_by;
        let for_answers = LAST_ANSWERS.min(self.schedule.deadline.saturating_sub(forced_at) / 2);
        let moved = self.schedule.hurried_at.is_some_and(|at| at >= forced_at);
        let latest =
            self.quiet_at().min(forced_at + if moved { LAST_ANSWERS } else { for_answers });
        self.require(at <= latest, format_args!("the drain ended at {at:?}, not by {latest:?}"));
    }

    /// Every resource is asked, the last to be opened first.
    fn closing_order(&self) {
        let (resources, order) = (&self.record.resources, &self.record.closing_order);
        for (index, resource) in resources.iter().enumerate() {
            let is_open = resource.opened_at.is_some_and(|at| at < self.record.ended_at)
                || self.scenario.resources[index].opens_late.is_none();
            let is_forgotten = is_open && resource.asked_at.is_none();
            self.require(!is_forgotten, format_args!("resource {index} was never closed"));
        }
        let rank = |index: usize| {
            (resources[index].opened_at, self.scenario.resources[index].opens_late.is_some(), index)
        };
        for pair in order.windows(2) {
            let (first, second) = (pair[0], pair[1]);
            let came_since = resources[second].opened_at >= resources[first].asked_at;
            let is_in_order = rank(first) > rank(second) || came_since;
            self.require(is_in_order, format_args!("resource {first} closed before {second}"));
        }
    }

    /// Each has its share of the time, and the next follows at once. Says whether any failed, or
    /// `None` if a deadline that moved or a resource that came late leaves that open.
    fn closing_times(&self) -> Option<bool> {
        let order = &self.record.closing_order;
        let asked_at = |index: usize| self.record.resources[index].asked_at.unwrap();
        let plans = || order.iter().map(|&index| self.scenario.resources[index]);
        let has_moved =
            order.first().is_some_and(|&it| self.schedule.hurried_at >= Some(asked_at(it)));
        if has_moved || plans().any(|plan| plan.opens_late.is_some()) {
            return plans().any(|plan| plan.closes != Closes::Well).then_some(true);
        }
        let mut has_failed = Some(false);
        for (place, (&index, plan)) in order.iter().zip(plans()).enumerate() {
            let (next, left) =
                (order.get(place + 1), self.schedule.deadline.saturating_sub(asked_at(index)));
            let share = if next.is_some() { left / 2 } else { left };
            let due = asked_at(index) + plan.time_needed().min(share);
            let is_kept = next.map_or(self.record.ended_at >= due, |&next| asked_at(next) == due);
            self.require(is_kept, format_args!("resource {index} had its turn not until {due:?}"));
            if plan.closes != Closes::Well || plan.time_needed() > share {
                has_failed = Some(true);
            } else if plan.time_needed() == share && !share.is_zero() {
                has_failed = has_failed.filter(|&failed| failed);
            }
        }
        has_failed
    }

    /// When the last resource can have closed.
    fn resources_closed_by(&self) -> Duration {
        let resources = self.record.resources.iter().zip(&self.scenario.resources);
        let ends = resources.filter_map(|(it, plan)| Some(it.asked_at? + plan.time_needed()));
        ends.max().unwrap_or_default()
    }

    fn end(&self) {
        let (ended_at, schedule) = (self.record.ended_at, &self.schedule);
        // Only with no time kept for resources do the last answers come after the deadline.
        let is_time_kept = self.drained_at().is_some() && !schedule.is_interrupted;
        let latest = schedule.deadline + if is_time_kept { Duration::ZERO } else { LAST_ANSWERS };
        self.require(
            ended_at <= latest,
            format_args!("it ended at {ended_at:?}, after {latest:?}"),
        );

        let done_at = self.quiet_at().max(self.resources_closed_by());
        let latest = match schedule.hurried_at {
            Some(at) => done_at.max(at),
            None if self.scenario.has_leftover => return,
            None => done_at.saturating_add(LINGER_SILENCE),
        };
        self.require(ended_at <= latest, format_args!("it waited until {ended_at:?} for nothing"));
    }

    fn exit_code(&self, resource_failed: Option<bool>) {
        let (code, schedule) = (self.record.exit_code, &self.schedule);
        // A signal in the loop's last turn is never heard.
        let was_heard = schedule.hurried_at < Some(self.record.ended_at);
        let last_failed_body = self.record.body_failed_at;
        let certain = [
            ("exit 1: a fatal error", schedule.is_fatal),
            ("exit 1: a second Ctrl-C", schedule.is_interrupted && (was_heard || code == 1)),
            ("exit 1: a resource failed", resource_failed == Some(true)),
            ("exit 1: a leftover handle", self.scenario.has_leftover),
            ("exit 1: a body failed", last_failed_body > Some(schedule.begins_at)),
        ];
        if code == 0 {
            let hidden = certain.iter().find(|(_, applies)| *applies);
            self.require(hidden.is_none(), format_args!("exit code 0, in spite of {hidden:?}"));
            return self.saw("exit 0");
        }
        let stalled_in_drain = |client: &ClientRecord| {
            client.longest_lag >= STALL && self.over_at(client) >= schedule.drains_at
        };
        let possible = [
            ("exit 1: forced", self.busy_until() >= schedule.forced_at),
            (
                "exit 1: cut for memory",
                self.scenario.is_short_of_memory()
                    && self.record.clients.iter().any(stalled_in_drain),
            ),
            ("exit 1: a body failed at the signal", last_failed_body == Some(schedule.begins_at)),
            ("exit 1: a resource had little time", resource_failed.is_none()),
        ];
        self.explain(format_args!("the exit code is {code}"), &[&certain[..], &possible].concat());
    }
}
