//! The upstream's response, turned into the client's.

use std::mem;

use super::events::EventRelay;
use super::hop::Headers;
use super::tunnel;
use super::upstream::Lease;
use crate::client::{Call, CallListener, ClientError, ClientErrorKind, Response};
use crate::stream::Charge;
use crate::syntax::{is_name, list};
use crate::{AbortSignal, BodyWriter, HttpError, Loop, Responder};

pub(super) type Fallback = Box<dyn FnOnce(&mut Loop, Responder)>;

pub(super) enum Stage {
    /// For the head.
    Waiting(Responder),
    Piping,
    Answered,
}

/// Hears the response. Its lease keeps the upstream from closing until then.
pub(super) struct Relay {
    pub is_get: bool,
    pub is_head: bool,
    pub streams_body: bool,
    pub hang_up: AbortSignal,
    pub stage: Stage,
    /// Only until the upstream may have seen the request.
    pub fallback: Option<Fallback>,
    /// For the request, which the call keeps.
    pub _charge: Charge,
    pub lease: Lease,
}

impl Relay {
    fn is_upstreams_fault(&self, error: &ClientError) -> bool {
        match error.kind() {
            // A call is aborted when nobody wants its answer.
            ClientErrorKind::Aborted(_) => false,
            // Many servers close when they get the client's FIN.
            ClientErrorKind::Closed | ClientErrorKind::Truncated => !self.hang_up.is_aborted(),
            _ => true,
        }
    }

    fn respond(&self, lp: &mut Loop, call: &Call, response: &Response, res: Responder) -> Stage {
        let (status, headers) = (response.status(), Headers::new(response.headers()));
        let has_no_body = self.is_head || matches!(status, 101 | 204 | 304);
        if let Some(fault) = fault(status, &headers, has_no_body) {
            call.abort();
            let cause = format!("the upstream's response cannot be forwarded: {fault}");
            let for_log = self.lease.upstream.failures.note(lp.now(), &cause);
            refuse(res, HttpError::new(502, cause), for_log);
            return Stage::Answered;
        }
        let passed_on = headers.all().filter(|(name, _)| headers.is_end_to_end(name));
        let res =
            passed_on.fold(res.without_default_type(), |res, (name, it)| res.header(name, it));
        if status == 101 {
            let closing = self.lease.upstream.closing(lp).signal();
            let protocol = response.header("upgrade").unwrap_or_default();
            tunnel::open(res, protocol, call, response.body().to_vec(), closing);
            return Stage::Answered;
        }
        let res = res.status(status);
        if call.has_whole_response() && !has_no_body {
            res.bytes(response.body());
            return Stage::Answered;
        }
        match headers.content_length() {
            Some(length) if has_no_body => res.header("Content-Length", length.to_string()).end(),
            None if has_no_body => res.end(),
            length => {
                let res = if is_event_stream(&headers) { res.resumable() } else { res };
                self.pass_body_on(lp, call, response, &headers, res.relay(length));
                return Stage::Piping;
            }
        }
        Stage::Answered
    }

    /// The pipe takes the place of the call's `on_data`.
    fn pass_body_on(
        &self,
        lp: &Loop,
        call: &Call,
        response: &Response,
        headers: &Headers,
        to: BodyWriter,
    ) {
        // Only a GET's stream is one that its client will open again. The events that answer a POST
        // are a result, and have an end of their own.
        if self.is_get && headers.content_length().is_none() && is_event_stream(headers) {
            let is_encoded = headers.values(b"content-encoding").any(is_real_coding);
            let events = EventRelay::new(to, call, is_encoded);
            events.pass_on(response.body());
            let upstream = &self.lease.upstream;
            return events.pipe(upstream.closing(lp).signal(), upstream.limits.event_stream_grace);
        }
        // Only a closed body can refuse, and the pipe sees to that.
        let _ = to.write(response.body());
        call.response().pipe(&to);
    }
}

impl CallListener for Relay {
    fn on_connect(&mut self, lp: &mut Loop, call: &Call) {
        self.fallback = None;
        self.lease.note_start(lp.now(), self.streams_body);
        if let (Stage::Waiting(res), true) = (&self.stage, self.streams_body) {
            // An abort sends no last chunk, so the upstream never takes a part for the whole.
            res.request_body().pipe(call.request());
        }
    }

    fn on_response(&mut self, lp: &mut Loop, call: &Call, response: Response) {
        if let Stage::Waiting(res) = mem::replace(&mut self.stage, Stage::Answered) {
            self.stage = self.respond(lp, call, &response, res);
        }
    }

    /// The body is piped.
    fn on_data(&mut self, _: &mut Loop, _: &Call, _: &[u8]) {}

    fn on_end(mut self: Box<Self>, lp: &mut Loop, result: Result<(), ClientError>) {
        let is_unreachable =
            |it: &ClientError| it.kind() == ClientErrorKind::Connect && !it.is_shortage();
        if self.lease.upstream.is_given_up.get() || result.as_ref().is_err_and(is_unreachable) {
            match (self.fallback.take(), self.stage) {
                (Some(fallback), Stage::Waiting(res)) => return fallback(lp, res),
                (_, stage) => self.stage = stage,
            }
        }
        let failure = result.err().filter(|it| self.is_upstreams_fault(it));
        let failures = &self.lease.upstream.failures;
        let for_log = failure.as_ref().and_then(|error| failures.note(lp.now(), error));
        match (self.stage, failure) {
            // A drain accepts past `max_connections`. The upstream has seen nothing of this request.
            (Stage::Waiting(res), Some(error)) if error.is_shortage() => {
                let refusal = HttpError::unavailable("the proxy has too many connections");
                refuse(res, refusal, for_log);
            }
            (Stage::Waiting(res), Some(error)) => refuse(res, error.to_http(), for_log),
            (Stage::Waiting(res), None) if self.lease.upstream.is_given_up.get() => {
                res.error(HttpError::new(504, "the upstream was stopped before it answered"));
            }
            (Stage::Piping, _) => for_log.iter().for_each(|cause| log::warn!("{cause}")),
            (Stage::Waiting(_) | Stage::Answered, _) => {}
        }
    }
}

fn refuse(res: Responder, error: HttpError, for_log: Option<String>) {
    res.error(match for_log {
        Some(cause) => error.because(cause),
        None => error,
    });
}

/// What makes a response that the client could read unfit to pass on.
fn fault(status: u16, headers: &Headers, has_no_body: bool) -> Option<&'static str> {
    let mut codings = headers.values(b"transfer-encoding").flat_map(list);
    let is_plain = codings.next().is_none_or(|it| is_name(it, b"chunked")) && codings.count() == 0;
    match status {
        101 if headers.values(b"upgrade").next().is_none() => Some("its 101 names no protocol"),
        _ if !is_plain && !has_no_body => Some("it has a transfer coding other than chunked"),
        _ => None,
    }
}

fn is_event_stream(headers: &Headers) -> bool {
    let mut types =
        headers.values(b"content-type").filter_map(|it| it.split(|&b| b == b';').next());
    types.any(|it| it.trim_ascii().eq_ignore_ascii_case(b"text/event-stream"))
}

fn is_real_coding(coding: &[u8]) -> bool {
    !is_name(coding, b"identity") && !is_name(coding, b"none")
}
