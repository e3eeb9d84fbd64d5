//! Each request is answered, in order, or the docs say why not.

use std::time::Duration;

use super::{Explanation, Judge, reaches};
use crate::record::{ClientRecord, RequestRecord};
use crate::scenario::{Answer, Form, Intake, RequestPlan, Timing};
use crate::wire::{End, Response};

/// How long a client may make no progress, when memory is short or it can resume.
pub const STALL: Duration = Duration::from_secs(1);

/// A request from all sides.
pub struct Exchange<'a> {
    pub id: usize,
    pub plan: &'a RequestPlan,
    pub request: &'a RequestRecord,
    pub client: &'a ClientRecord,
    /// The earliest that its timeouts can have started.
    pub timed_from: Duration,
    /// When its connection ended, from either side.
    pub over_at: Duration,
    /// Whether the client had begun another request by then.
    pub is_followed: bool,
}

impl Judge<'_> {
    pub(super) fn connection(&self, index: usize) {
        let (client, drains_at) = (&self.record.clients[index], self.schedule.drains_at);
        if let Some(at) = client.refused_at {
            let explanation = ("connection refused", at >= drains_at);
            self.explain(format_args!("client {index} was refused"), &[explanation]);
        }
        let Some(connected_at) = client.connected_at else { return };
        self.require(connected_at <= drains_at, format_args!("client {index} got in too late"));

        let exchanges = self.exchanges(index, connected_at);
        let begun = exchanges.iter().take_while(|it| it.request.begun_at.is_some()).count();
        exchanges.iter().for_each(|exchange| self.runs(exchange));
        for (exchange, response) in exchanges[..begun].iter().zip(&client.responses) {
            self.response(exchange, response);
        }
        let answered = client.responses.len();
        let early_close = client.responses.iter().rev().skip(1).any(|response| response.closes);
        self.require(!early_close, format_args!("client {index} got more after a last response"));
        self.lingering(index, &exchanges[..begun.min(answered)]);
        self.nothing_past_cut_off(&exchanges);
        if let [only] = &exchanges[..begun] {
            self.sleeper(self.scenario.clients[index].reading, only);
        }
        if answered > begun {
            self.unasked_response(index, connected_at, begun);
        } else if answered < begun {
            self.unanswered(&exchanges[..begun], answered);
        } else {
            self.quiet_close(index, connected_at, &exchanges[..begun]);
        }
    }

    fn exchanges(&self, index: usize, connected_at: Duration) -> Vec<Exchange<'_>> {
        let (ids, client) = (&self.scenario.clients[index].requests, &self.record.clients[index]);
        let exchange = |id| {
            let request: &RequestRecord = &self.record.requests[id];
            let begun_at = request.begun_at.filter(|_| id != ids.start);
            let (plan, over_at) = (&self.scenario.requests[id], self.over_at(client));
            let timed_from = begun_at.unwrap_or(connected_at);
            let next = self.record.requests[id + 1..ids.end].first();
            let is_followed = next.and_then(|it| it.begun_at).is_some_and(|at| at < over_at);
            Exchange { id, plan, request, client, timed_from, over_at, is_followed }
        };
        ids.clone().map(exchange).collect()
    }

    pub(super) fn over_at(&self, client: &ClientRecord) -> Duration {
        client.closed_at.or(client.hung_up_at).unwrap_or(self.record.ended_at)
    }

    fn runs(&self, &Exchange { id, plan, request, .. }: &Exchange) {
        let (runs, endings) = (request.runs as usize, request.endings.len());
        self.require(runs <= 1, format_args!("handler {id} ran {runs} times"));
        let is_abandoned = self.record.exit_code == 1 && endings == 0;
        let has_one_record = endings <= 1 && (endings >= runs || is_abandoned);
        self.require(has_one_record, format_args!("request {id} has {endings} completions"));
        let is_valid = !matches!(plan.form, Form::Malformed | Form::HugeHead);
        self.require(is_valid || runs == 0, format_args!("handler {id} ran for a bad request"));
    }

    fn unasked_response(&self, index: usize, connected_at: Duration, begun: usize) {
        let (client, limits) = (&self.record.clients[index], &self.scenario.config.limits);
        let silence = self.over_at(client) - connected_at;
        let is_due =
            reaches(silence, limits.headers_timeout) || reaches(silence, limits.request_timeout);
        let is_408 = begun == 0 && matches!(client.responses[..], [Response { status: 408, .. }]);
        let explanation = ("408: a silent connection", is_408 && is_due);
        self.explain(format_args!("client {index} got a response unasked"), &[explanation]);
    }

    /// The requests from `first` on got no response.
    fn unanswered(&self, exchanges: &[Exchange], first: usize) {
        let lost @ Exchange { id, request, client, .. } = &exchanges[first];
        let last = client.responses.last();
        let ran = |it: &Exchange| it.request.runs > 0;
        let none_ran = !exchanges[first..].iter().any(ran);
        let is_behind_close = last.is_some_and(|it| it.closes) && none_ran;
        if is_behind_close {
            self.cut_off(&exchanges[..=first]);
        }
        let is_behind_cut = last.is_some_and(|it| it.end != End::Reached) && none_ran;
        let let_go = request.was_aborted
            && (lost.plan.timing == Timing::UntilAborted
                || matches!(lost.plan.answer, Answer::Dropped | Answer::Panic));
        let mut explanations = vec![
            ("unanswered: behind Connection: close", is_behind_close),
            ("unanswered: behind a cut response", is_behind_cut),
            ("unanswered: let go at the client's EOF", let_go && client.half_closed_at.is_some()),
        ];
        explanations.extend(self.reasons_to_cut(lost));
        self.explain(format_args!("request {id} got no response"), &explanations);
    }

    /// A shutdown must not leave out a request that had arrived whole before it began.
    fn cut_off(&self, exchanges: &[Exchange]) {
        let [.., last, left_out] = exchanges else { return };
        let status = last.client.responses.last().map(|response| response.status);
        let had_own_reason = status != Some(200)
            || matches!(last.plan.form, Form::AsksToClose | Form::Http10)
            || matches!(left_out.plan.form, Form::Malformed);
        // The server reads only so far ahead, and not at all past a body that is still open.
        let is_out_of_sight = exchanges.iter().any(|it| {
            it.plan.upload.is_some_and(|it| it.size > 100 || it.intake != Intake::Buffered)
                || it.plan.form == Form::HugeHead
        });
        let was_there = left_out.request.sent_at.is_some_and(|at| at < self.schedule.begins_at);
        let is_excused = had_own_reason || is_out_of_sight || self.scenario.is_short_of_memory();
        let id = left_out.id;
        self.require(!was_there || is_excused, format_args!("the cut-off left out request {id}"));
    }

    /// The first response of a shutdown fixes the cut-off, so that no client can hold the exit.
    fn nothing_past_cut_off(&self, exchanges: &[Exchange]) {
        let on_time = exchanges.iter().filter(|it| !it.request.was_aborted);
        let mut answers = on_time.filter_map(|it| it.request.answered_at);
        let Some(cut_off) = answers.find(|&at| at > self.schedule.begins_at) else { return };
        for Exchange { id, plan, request, .. } in exchanges {
            // A streamed body is still on its way when its handler answers.
            let sent_at = if plan.intake() == Intake::Buffered {
                request.sent_at
            } else {
                request.head_sent_at
            };
            let is_past = request.runs > 0 && sent_at > Some(cut_off);
            self.require(!is_past, format_args!("request {id} came after the cut-off, and ran"));
        }
    }

    /// Why a connection may end while it is still owed something.
    pub(super) fn reasons_to_cut(&self, exchange: &Exchange) -> [Explanation; 5] {
        let Exchange { client, over_at, plan, .. } = *exchange;
        let (lag, limits) = (apparent_lag(client.longest_lag), &self.scenario.config.limits);
        let is_resumable =
            matches!(plan.answer, Answer::Part | Answer::Events { .. }) && plan.upload.is_none();
        let can_resume =
            is_resumable && !exchange.is_followed && over_at >= self.schedule.drains_at + STALL;
        // In a shutdown that is a loss, which the exit code must own up to.
        let may_free_memory = self.scenario.is_short_of_memory()
            && (over_at <= self.schedule.begins_at || self.record.exit_code == 1);
        [
            ("cut: the client hung up", client.hung_up_at.is_some()),
            ("cut: write timeout", reaches(lag, limits.write_timeout)),
            ("cut: stalled, and can resume", can_resume && lag >= STALL),
            ("cut: stalled, with memory short", may_free_memory && lag >= STALL),
            ("cut: forced, with a slow reader", self.was_cut_off_by(over_at) && !lag.is_zero()),
        ]
    }
}

/// Only Linux tells how much output a client has taken. Elsewhere the server sees a slow reader move
/// only when the socket is writable again, which can take any number of reads.
fn apparent_lag(lag: Duration) -> Duration {
    let sees_every_read = cfg!(all(target_os = "linux", not(lastcall_posix)));
    if sees_every_read || lag.is_zero() { lag } else { Duration::MAX }
}
