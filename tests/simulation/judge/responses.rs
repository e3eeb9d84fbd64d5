//! A response is its request's own, whole and true, and its status means what the docs say.

use std::time::Duration;

use super::connections::Exchange;
use super::{Explanation, Judge, reaches};
use crate::app::ERROR_STATUS;
use crate::scenario::{Answer, Form, Intake};
use crate::wire::{End, LONGEST_BODY, Response, content};

impl Judge<'_> {
    pub(super) fn response(&self, exchange: &Exchange, response: &Response) {
        let (id, status) = (exchange.id, response.status);
        let is_own = response.id.is_none_or(|it| it == id);
        self.require(is_own, format_args!("request {id} got the response to {:?}", response.id));
        let explanations = match status {
            101 | 200 | 206 | ERROR_STATUS | 500 => self.handlers_answer(exchange, response),
            400 | 413 | 431 => self.bad_request(exchange, status),
            408 => self.too_slow(exchange),
            503 => self.unavailable(exchange, response),
            504 => self.out_of_time(exchange),
            _ => Vec::new(),
        };
        self.explain(format_args!("request {id} got {status}"), &explanations);
        self.body(exchange, response);
        self.keep_alive(exchange, response);
    }

    fn handlers_answer(&self, exchange: &Exchange, response: &Response) -> Vec<Explanation> {
        let Exchange { plan, request, .. } = exchange;
        let (outcome, status) = match plan.answer {
            Answer::Upgrade { .. } => ("101", 101),
            Answer::Part => ("206", 206),
            Answer::Error => ("the handler's error", ERROR_STATUS),
            Answer::Dropped => ("500: a dropped responder", 500),
            Answer::Panic => ("500: a panic", 500),
            _ => ("200", 200),
        };
        let deadline = request.whole_at.zip(self.scenario.config.limits.deadline);
        let is_in_time = |at| deadline.is_none_or(|(start, allowed)| at <= start + allowed);
        let is_named = response.id.is_some() || status >= 400;
        let was_given = request.answered_at.is_some_and(is_in_time);
        vec![(outcome, response.status == status && is_named && was_given)]
    }

    fn bad_request(&self, exchange: &Exchange, status: u16) -> Vec<Explanation> {
        let Exchange { plan, request, client, .. } = exchange;
        let limits = &self.scenario.config.limits;
        let limit = match plan.intake() {
            Intake::Buffered => limits.max_body_bytes.min(limits.max_buffered_bytes),
            _ => limits.max_body_bytes,
        };
        let is_too_large = plan.upload.is_some_and(|upload| upload.size as u64 > limit);
        let was_broken_off = client.half_closed_at.is_some() && request.sent_at.is_none();
        vec![
            ("400: malformed", status == 400 && plan.form == Form::Malformed),
            ("400: EOF in mid-request", status == 400 && was_broken_off),
            ("413", status == 413 && is_too_large),
            ("431", status == 431 && plan.form == Form::HugeHead),
        ]
    }

    fn too_slow(&self, exchange: &Exchange) -> Vec<Explanation> {
        let Exchange { plan, request, timed_from, over_at, .. } = *exchange;
        let limits = &self.scenario.config.limits;
        let took = |until: Option<Duration>| until.unwrap_or(over_at).saturating_sub(timed_from);
        let is_overdue = reaches(took(None), limits.request_timeout);
        let is_paused = matches!(plan.intake(), Intake::Paused(_));
        let is_held_back = is_paused || plan.upload.is_some() && self.scenario.is_short_of_memory();
        // A large body may lie in the kernel, or be stuck behind earlier requests.
        let is_unread =
            request.sent_at.is_none_or(|at| at >= self.schedule.forced_at) || plan.upload.is_some();
        vec![
            ("408: a slow head", reaches(took(request.head_sent_at), limits.headers_timeout)),
            ("408: a slow body", reaches(took(request.sent_at), limits.request_timeout)),
            ("408: a body that was held back", is_held_back && is_overdue),
            ("408: forced", is_unread && self.was_forced_by(over_at)),
        ]
    }

    fn unavailable(&self, exchange: &Exchange, response: &Response) -> Vec<Explanation> {
        let Exchange { id, plan, request, over_at, .. } = *exchange;
        self.require(response.has_retry_after, format_args!("503 {id} has no Retry-After"));
        let never_ran = request.runs == 0;
        // Only its handler can tell that a request is for a stream or an upgrade.
        let never_upgraded =
            matches!(plan.answer, Answer::Upgrade { .. }) && !request.is_all_written;
        let is_draining = request.answered_at.is_some_and(|at| at >= self.schedule.drains_at);
        let is_stream = matches!(plan.answer, Answer::Stream { .. } | Answer::Events { .. })
            && plan.upload.is_none();
        let is_crowded = self.scenario.is_short_of_places();
        vec![
            ("503: no place for a stream", (is_stream || never_upgraded) && is_crowded),
            ("503: stalled, and its place was needed", never_ran && is_crowded),
            ("503: an upgrade in the drain", never_upgraded && is_draining),
            ("503: forced", never_ran && self.was_forced_by(over_at)),
            (
                "503: memory is short",
                (never_ran || never_upgraded) && self.scenario.is_short_of_memory(),
            ),
        ]
    }

    fn out_of_time(&self, &Exchange { request, over_at, .. }: &Exchange) -> Vec<Explanation> {
        let until = request.answered_at.unwrap_or(over_at).min(over_at);
        let took = request.whole_at.map(|start| until.saturating_sub(start));
        let is_late = took.is_some_and(|took| reaches(took, self.scenario.config.limits.deadline));
        vec![
            ("504: the deadline", is_late),
            ("504: forced", request.runs == 1 && self.was_forced_by(until)),
        ]
    }

    fn body(&self, exchange: &Exchange, response: &Response) {
        let Exchange { id, plan, request, client, .. } = *exchange;
        let has_content = response.status < 400 && plan.form != Form::Head;
        let is_all = request.is_all_written && response.size() == request.written;
        if has_content {
            let is_true = response.is_start_of(content(id), &client.received);
            self.require(is_true, format_args!("response {id} has bytes that were not written"));
            let passes_for_whole = response.end == End::Reached && !is_all;
            self.require(!passes_for_whole, format_args!("response {id} is cut, and looks whole"));
        }
        if response.end == End::Missing || response.end == End::Unmarked && !is_all {
            let mut explanations = self.reasons_to_end_stream(exchange);
            explanations.extend(self.reasons_to_cut(exchange));
            self.explain(format_args!("response {id} was cut short"), &explanations);
        }
    }

    fn reasons_to_end_stream(&self, exchange: &Exchange) -> Vec<Explanation> {
        let Exchange { plan, request, over_at, .. } = *exchange;
        let (gap, gives_up) = match plan.answer {
            Answer::Stream { gap, gives_up, .. } => (gap, gives_up),
            Answer::Events { gap } => (gap, false),
            _ => return Vec::new(),
        };
        // A write of nothing does not break a silence.
        let lasted = over_at.saturating_sub(request.answered_at.unwrap_or(over_at));
        let silence = if plan.size < 10 || request.written == LONGEST_BODY { lasted } else { gap };
        let lost_its_upload = plan.intake() == Intake::Overtaken && request.whole_at.is_none();
        vec![
            ("cut: the writer gave up", gives_up),
            ("cut: a silent stream", reaches(silence, self.scenario.config.limits.write_timeout)),
            ("cut: its upload failed", lost_its_upload),
            ("cut: forced, in mid-stream", self.was_cut_off_by(over_at)),
        ]
    }

    /// A connection stays open unless there is a reason, and closes when its client asks.
    fn keep_alive(&self, exchange: &Exchange, response: &Response) {
        let Exchange { id, plan, over_at, .. } = *exchange;
        let was_asked = matches!(plan.form, Form::AsksToClose | Form::Http10);
        let may_close = was_asked
            || matches!(response.status, 400 | 408 | 413 | 431 | 503)
            || plan.intake() == Intake::Overtaken
            || over_at >= self.schedule.begins_at;
        let is_right = if response.closes { may_close } else { !was_asked };
        self.require(is_right, format_args!("response {id} has the wrong Connection header"));
    }
}
