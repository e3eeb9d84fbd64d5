//! The upstream's response, turned into the client's.

use std::mem;
use std::rc::Rc;

use super::download::Download;
use super::hop::Headers;
use super::tunnel::Tunnel;
use super::upload::Upload;
use super::upstream::Lease;
use crate::client::{Call, CallListener, ClientError, ClientErrorKind, Response};
use crate::proto::Method;
use crate::proto::syntax::{is_name, list};
use crate::{AbortSignal, HttpError, Loop, Request, Responder};

enum Stage {
    /// For the head.
    Waiting(Responder),
    Streaming(Rc<Download>),
    Tunnelling(Rc<Tunnel>),
    Answered,
}

pub(super) struct Relay {
    stage: Stage,
    method: Method,
    upload: Option<Upload>,
    lease: Lease,
    hang_up: AbortSignal,
}

impl Relay {
    pub fn new(lease: Lease, req: &Request, res: Responder, upload: Option<Upload>) -> Relay {
        let (method, hang_up) = (Method::of(req.method()), res.signal());
        Relay { stage: Stage::Waiting(res), method, upload, lease, hang_up }
    }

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
        let (status, headers) = (response.status(), Headers::new(response.raw_headers()));
        let has_no_body = self.method == Method::Head || matches!(status, 101 | 204 | 304);
        if let Some(fault) = fault(status, &headers, has_no_body) {
            call.abort();
            let cause = format!("the upstream's response cannot be forwarded: {fault}");
            let for_log = self.lease.upstream.failures.note(lp.clock.cached(), &cause);
            refuse(res, HttpError::new(502, cause), for_log);
            return Stage::Answered;
        }
        let passed_on = headers.all().filter(|(name, _)| headers.is_end_to_end(name));
        let res = res.with_parsed_headers(passed_on);
        if status == 101 {
            let closing = self.lease.closing_signal(lp);
            let protocol = response.header("upgrade").unwrap_or_default();
            return Stage::Tunnelling(Tunnel::open(lp, res, protocol, call, closing));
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
                let download = Download::new(res, length, call);
                // Only a GET's stream is one that its client will open again. The events that answer
                // a POST are a result, and have an end of their own.
                if length.is_none() && self.method == Method::Get && is_event_stream(&headers) {
                    let is_encoded = headers.values(b"content-encoding").any(is_real_coding);
                    let grace = self.lease.upstream.event_stream_grace;
                    download.carry_events(self.lease.closing_signal(lp), grace, is_encoded);
                }
                return Stage::Streaming(download);
            }
        }
        Stage::Answered
    }
}

impl CallListener for Relay {
    fn on_response(&mut self, lp: &mut Loop, call: &Call, response: Response) {
        if let Stage::Waiting(res) = mem::replace(&mut self.stage, Stage::Answered) {
            self.stage = self.respond(lp, call, &response, res);
            self.on_data(lp, call, response.body());
        }
    }

    fn on_data(&mut self, _: &mut Loop, _: &Call, data: &[u8]) {
        match &self.stage {
            Stage::Streaming(download) => download.pass_on(data),
            Stage::Tunnelling(tunnel) => tunnel.pass_on(data),
            Stage::Waiting(_) | Stage::Answered => {}
        }
    }

    fn on_writable(&mut self, _: &mut Loop, _: &Call) {
        match &self.stage {
            Stage::Tunnelling(tunnel) => tunnel.wake(),
            _ => self.upload.iter().for_each(Upload::go_on),
        }
    }

    fn on_end(self: Box<Self>, lp: &mut Loop, result: Result<(), ClientError>) {
        let is_whole = result.is_ok();
        let failure = result.err().filter(|it| self.is_upstreams_fault(it));
        let failures = &self.lease.upstream.failures;
        let for_log = failure.as_ref().and_then(|error| failures.note(lp.clock.cached(), error));
        match (self.stage, failure) {
            // A drain accepts past `max_connections`. The upstream has seen nothing of this request.
            (Stage::Waiting(res), Some(error)) if error.is_shortage => {
                let refusal = HttpError::unavailable("the proxy has too many connections");
                refuse(res, refusal, for_log);
            }
            (Stage::Waiting(res), Some(error)) => refuse(res, error.to_http(), for_log),
            (Stage::Waiting(res), None) if self.lease.upstream.is_given_up.get() => {
                res.error(HttpError::new(504, "the upstream was stopped before it answered"));
            }
            (Stage::Streaming(download), _) => {
                for_log.inspect(|cause| log::warn!(target: "lastcall::client", "{cause}"));
                download.end(is_whole);
            }
            (Stage::Tunnelling(tunnel), _) => tunnel.upstream_ended(),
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
