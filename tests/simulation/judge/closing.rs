//! A connection is closed neither too soon nor too late.

use std::time::Duration;

use super::connections::{Exchange, STALL};
use super::{Judge, reaches};
use crate::scenario::{Answer, Form, Reading};
use crate::wire::End;

pub const LINGER_SILENCE: Duration = Duration::from_secs(1);
const LINGER_TOTAL: Duration = Duration::from_secs(10);

impl Judge<'_> {
    /// All was answered. Unless it was told, the client must have had its time to send more.
    pub(super) fn quiet_close(&self, index: usize, connected_at: Duration, exchanges: &[Exchange]) {
        let (client, limits) = (&self.record.clients[index], &self.scenario.config.limits);
        let was_told =
            client.responses.last().is_some_and(|it| it.closes || it.end != End::Reached);
        if was_told || client.hung_up_at.or(client.half_closed_at).is_some() {
            return;
        }
        let (last, closed_at) = (exchanges.last(), self.over_at(client));
        let idle_from = last.and_then(|it| it.request.answered_at.or(it.request.begun_at));
        // A handler that got a 504 may have answered after the close.
        let is_late = client.responses.last().is_some_and(|it| it.status == 504);
        let idle_from = if is_late { last.and_then(|it| it.request.begun_at) } else { idle_from };
        let idle = closed_at.saturating_sub(idle_from.unwrap_or(connected_at));
        let had_grace = idle >= limits.idle_grace;

        self.explain(
            format_args!("client {index} was closed after {idle:?} of idleness"),
            &[
                ("idle: keep-alive timeout", reaches(idle, limits.keep_alive_timeout)),
                ("idle: closed by the drain", had_grace && closed_at >= self.schedule.drains_at),
                ("idle: evicted", had_grace && self.scenario.is_short_of_places()),
                ("idle: the drain ran out", closed_at >= self.schedule.forced_at),
            ],
        );
    }

    /// Over TCP, input that meets a closed socket destroys the last response. So the server must
    /// go on taking input for a while after it.
    pub(super) fn lingering(&self, index: usize, answered: &[Exchange]) {
        let client = &self.record.clients[index];
        let (Some((at, silence)), Some(last)) = (client.reset, answered.last()) else { return };
        if !client.responses.last().is_some_and(|it| it.closes && it.end == End::Reached) {
            return;
        }
        let since_fin = at.saturating_sub(last.over_at);
        let has_lingered = silence.min(since_fin) >= LINGER_SILENCE || since_fin >= LINGER_TOTAL;
        let was_asked = matches!(last.plan.form, Form::AsksToClose | Form::Http10);
        let is_safe = was_asked
            && client.received.len() <= 16 * 1024
            && last.over_at <= self.schedule.begins_at;
        self.explain(
            format_args!("client {index} was reset after its last response"),
            &[
                ("reset: after the lingering", has_lingered),
                ("reset: it had asked for the close", is_safe),
                ("reset: the drain ran out", at >= self.schedule.forced_at),
                ("reset: its place was needed", self.scenario.is_short_of_places()),
            ],
        );
    }

    /// A client that reads nothing of a large response is not waited for longer than it must be.
    pub(super) fn sleeper(&self, reading: Reading, exchange: &Exchange) {
        let Exchange { id, plan, request, client, over_at, .. } = *exchange;
        let (Reading::NotBefore(nap), Some(answered_at)) = (reading, request.answered_at) else {
            return;
        };
        let is_stuck = client.responses.first().is_some_and(|it| it.end == End::Missing)
            && matches!(plan.answer, Answer::Owned | Answer::Static | Answer::Piped | Answer::Part);
        let timeout = self.scenario.config.limits.write_timeout;
        let mut due = timeout.map_or(Duration::MAX, |timeout| answered_at + timeout);
        if plan.answer == Answer::Part && plan.upload.is_none() && due >= self.schedule.drains_at {
            // Both clocks start again with the drain.
            let allowed = timeout.map_or(STALL, |timeout| timeout.min(STALL));
            due = answered_at.max(self.schedule.drains_at).saturating_add(allowed);
        }
        let was_asleep = client.connected_at.is_some_and(|at| at + nap > due);
        let is_overdue = is_stuck && was_asleep && over_at > due;
        self.require(!is_overdue, format_args!("response {id} was stuck past {due:?}"));
    }
}
