//! What the application has asked for, and the bytes that ask it of the server.

use std::rc::Rc;
use std::time::Duration;

use super::host::Host;
use crate::AbortSignal;
use crate::proto::Framing;
use crate::proto::syntax::{
    find_header, is_header_value, is_name, is_token, list_has, push_header,
};
use crate::proto::url::push_form_field;
use crate::stream::{LargeBody, OutputQueue};

/// Room for a usual request's headers, so that their buffer seldom has to grow.
const USUAL_HEADER_BYTES: usize = 512;

/// A request. Its parts are checked as they are given, so that none can spill into the next.
pub(super) struct OutboundRequest {
    pub host: Rc<Host>,
    pub method: String,
    target: String,
    /// Each is sent unless a header takes its place.
    defaults: Vec<(&'static str, String)>,
    /// Lines that each end in CRLF.
    headers: Vec<u8>,
    pub body: OutboundBody,
    pub asks_to_close: bool,
    pub may_switch: bool,
    pub signal: Option<AbortSignal>,
    pub total_timeout: Duration,
    pub silence_timeout: Duration,
    pub max_body_bytes: u64,
    pub holds: Holds,
}

pub(super) enum OutboundBody {
    Empty,
    Whole(Rc<Vec<u8>>),
    /// Only its framing is known when the head is sent.
    Streamed(Framing),
}

/// What waits for a call to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// Its callback may use a resource, so a shutdown closes none before it has run.
    Resources,
    /// Only the exit does.
    Loop,
    /// The same, and no time is spent on a label: the work that it is part of has one.
    LoopUnnamed,
}

impl OutboundRequest {
    /// `method` and `target` are known to be valid. It is boxed, as each step of a builder moves it.
    pub fn new(host: Rc<Host>, method: String, target: String) -> Box<OutboundRequest> {
        Box::new(OutboundRequest {
            method,
            target,
            defaults: Vec::new(),
            headers: Vec::with_capacity(USUAL_HEADER_BYTES),
            body: OutboundBody::Empty,
            asks_to_close: false,
            may_switch: false,
            signal: None,
            total_timeout: host.client.limits.total_timeout,
            silence_timeout: Duration::MAX,
            max_body_bytes: host.client.limits.max_body_bytes,
            holds: Holds::Resources,
            host,
        })
    }

    /// Without the query, where secrets often are.
    pub fn label(&self) -> String {
        let path = self.target.split('?').next().unwrap_or_default();
        format!("{} {}{path}", self.method, self.host.origin)
    }

    /// Whether it can be sent twice, and that does no more than sending it once (RFC 9110, section
    /// 9.2.2).
    pub fn is_repeatable(&self) -> bool {
        matches!(&*self.method, "GET" | "HEAD" | "PUT" | "DELETE" | "OPTIONS" | "TRACE")
            && !matches!(self.body, OutboundBody::Streamed(_))
    }

    /// Whether its method is one that servers look for a body with.
    pub fn expects_body(&self) -> bool {
        matches!(&*self.method, "POST" | "PUT" | "PATCH")
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        self.target.push(if self.target.contains('?') { '&' } else { '?' });
        push_form_field(&mut self.target, name, value);
    }

    pub fn set_default(&mut self, name: &'static str, value: &str) {
        self.defaults.retain(|(earlier, _)| *earlier != name);
        self.defaults.push((name, value.into()));
    }

    /// The error says what is wrong with the header.
    pub fn add_header(&mut self, name: &str, value: &[u8]) -> Result<(), &'static str> {
        if !is_token(name.as_bytes()) {
            return Err("does not have a valid name");
        }
        if !is_header_value(value) {
            return Err("has a control character in its value");
        }
        if is_name(name, b"host") && find_header(&self.headers, name).is_some() {
            return Err("is given twice");
        }
        self.asks_to_close |= is_name(name, b"connection") && list_has(value, "close");
        // Framing that disagreed with the body would let a second request hide in it.
        if !is_name(name, b"content-length") && !is_name(name, b"transfer-encoding") {
            push_header(&mut self.headers, name, value);
        }
        Ok(())
    }

    /// A call keeps it until its end.
    pub fn shrink(&mut self) {
        self.headers.shrink_to(USUAL_HEADER_BYTES);
    }

    /// The head, and the body if that is whole. It is sent from where it lies.
    pub fn encode(&self) -> OutputQueue {
        const OTHER_LINES_BYTES: usize = 128;
        let mut output = OutputQueue::default();
        let out = &mut output.buffer;
        out.reserve_exact(self.target.len() + self.headers.len() + OTHER_LINES_BYTES);
        for part in [&self.method, " ", &self.target, " HTTP/1.1\r\n"] {
            out.extend_from_slice(part.as_bytes());
        }
        for (name, value) in &self.defaults {
            if find_header(&self.headers, name).is_none() {
                push_header(out, name, value.as_bytes());
            }
        }
        out.extend_from_slice(&self.headers);
        match self.framing() {
            Some(Framing::Length(length)) => {
                push_header(out, "Content-Length", length.to_string().as_bytes());
            }
            Some(Framing::Chunked) => push_header(out, "Transfer-Encoding", b"chunked"),
            None => {}
        }
        out.extend_from_slice(b"\r\n");
        if let OutboundBody::Whole(body) = &self.body {
            output.end_with(LargeBody::Shared(body.clone(), body.len()));
        }
        output
    }

    fn framing(&self) -> Option<Framing> {
        match &self.body {
            // Some servers answer 411 if it is missing, even if it would be zero.
            OutboundBody::Empty => self.expects_body().then_some(Framing::Length(0)),
            OutboundBody::Whole(body) => Some(Framing::Length(body.len() as u64)),
            OutboundBody::Streamed(framing) => Some(*framing),
        }
    }
}
