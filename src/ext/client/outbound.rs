//! Encoding requests.

use std::rc::Rc;

use crate::proto::Framing;
use crate::proto::syntax::{
    ByteSet, find_header, is_header_value, is_name, is_token, list_has, push_decimal,
};
use crate::proto::url::{push_escaped, push_form_field};
use crate::stream::{LargeBody, OutputQueue};

/// What a target may have as it is. A `%` is taken to start an escape already.
static TARGET: ByteSet = ByteSet::alphanumeric_and(b"-._~%!$&'()*+,;=:@/?[]");

/// Some servers, such as GitHub's API, refuse a request that has none.
const USER_AGENT: &str = concat!("lastcall/", env!("CARGO_PKG_VERSION"));

/// Room for a usual request's headers, so that their buffer seldom has to grow.
const USUAL_HEADER_BYTES: usize = 512;

/// A request. Its parts are checked as they are given, so that none can spill into the next.
pub(super) struct OutboundRequest {
    method: String,
    target: String,
    /// These three are sent unless a header takes their place.
    default_host: Option<String>,
    default_agent: Option<&'static str>,
    pub default_type: Option<&'static str>,
    has_own_host: bool,
    asks_to_close: bool,
    /// Lines that each end in CRLF.
    headers: Vec<u8>,
    pub body: OutboundBody,
}

pub(super) enum OutboundBody {
    /// `None` if it is empty, which spares most requests an allocation.
    Whole(Option<Rc<Vec<u8>>>),
    /// Only its framing is known when the head is sent.
    Streamed(Framing),
}

impl OutboundRequest {
    /// `None` if `method` is not a token. `host` is known to be valid.
    pub fn new(method: &str, host: &str, path_and_query: &str) -> Option<OutboundRequest> {
        let mut target = String::from(if path_and_query.starts_with('/') { "" } else { "/" });
        push_escaped(&mut target, path_and_query, &TARGET);
        Some(OutboundRequest {
            default_host: Some(host.to_owned()),
            default_agent: Some(USER_AGENT),
            ..OutboundRequest::verbatim(method.to_ascii_uppercase(), target)?
        })
    }

    /// With no header of its own, and nothing escaped. `None` if they would not make one first line.
    pub fn verbatim(method: String, target: String) -> Option<OutboundRequest> {
        let is_one_word = !target.is_empty() && target.bytes().all(|it| it > b' ' && it != 0x7f);
        (is_token(method.as_bytes()) && is_one_word).then(|| OutboundRequest {
            method,
            target,
            default_host: None,
            default_agent: None,
            default_type: None,
            has_own_host: false,
            asks_to_close: false,
            headers: Vec::with_capacity(USUAL_HEADER_BYTES),
            body: OutboundBody::Whole(None),
        })
    }

    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Whether it can be sent twice, and that does no more than sending it once (RFC 9110, section
    /// 9.2.2).
    pub fn is_repeatable(&self) -> bool {
        matches!(self.method(), "GET" | "HEAD" | "PUT" | "DELETE" | "OPTIONS" | "TRACE")
            && matches!(self.body, OutboundBody::Whole(_))
    }

    /// Whether its method is one that servers look for a body with.
    pub fn expects_body(&self) -> bool {
        matches!(self.method(), "POST" | "PUT" | "PATCH")
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.body, OutboundBody::Whole(None))
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        self.target.push(if self.target.contains('?') { '&' } else { '?' });
        push_form_field(&mut self.target, name, value);
    }

    /// The error says what is wrong with the header.
    pub fn add_header(&mut self, name: &str, value: &[u8]) -> Result<(), &'static str> {
        if !is_token(name.as_bytes()) {
            return Err("does not have a valid name");
        }
        if !is_header_value(value) {
            return Err("has a control character in its value");
        }
        if is_name(name, b"host") && std::mem::replace(&mut self.has_own_host, true) {
            return Err("is given twice");
        }
        self.default_agent.take_if(|_| is_name(name, b"user-agent"));
        self.asks_to_close |= is_name(name, b"connection") && list_has(value, "close");
        // Framing that disagreed with the body would let a second request hide in it.
        if !is_name(name, b"content-length") && !is_name(name, b"transfer-encoding") {
            push_all(&mut self.headers, [name.as_bytes(), b": ", value, b"\r\n"]);
        }
        Ok(())
    }

    /// A call keeps it until its end.
    pub fn shrink(&mut self) {
        self.headers.shrink_to(USUAL_HEADER_BYTES);
    }

    pub fn asks_to_close(&self) -> bool {
        self.asks_to_close
    }

    /// The head, and the body if that is whole. It is sent from where it lies.
    pub fn encode(&self) -> OutputQueue {
        const OTHER_LINES_BYTES: usize = 128;
        let (body, framing) = match &self.body {
            OutboundBody::Streamed(framing) => (None, Some(*framing)),
            OutboundBody::Whole(body) => {
                // Some servers answer 411 if it is missing, even if it would be zero.
                let length = Framing::Length(body.as_ref().map_or(0, |it| it.len() as u64));
                (body.as_ref(), (self.expects_body() || self.has_body()).then_some(length))
            }
        };
        let (method, target) = (self.method.as_bytes(), self.target.as_bytes());
        let size = target.len() + self.headers.len() + OTHER_LINES_BYTES;
        let mut out = Vec::with_capacity(size);
        push_all(&mut out, [method, b" ", target, b" HTTP/1.1\r\n"]);
        if let Some(host) = self.default_host.as_ref().filter(|_| !self.has_own_host) {
            push_all(&mut out, [b"Host: ", host.as_bytes(), b"\r\n"]);
        }
        if let Some(agent) = self.default_agent {
            push_all(&mut out, [b"User-Agent: ", agent.as_bytes(), b"\r\n"]);
        }
        let lacks_type = |_: &&str| find_header(&self.headers, "content-type").is_none();
        if let Some(content_type) = self.default_type.filter(lacks_type) {
            push_all(&mut out, [b"Content-Type: ", content_type.as_bytes(), b"\r\n"]);
        }
        out.extend_from_slice(&self.headers);
        framing.inspect(|&framing| push_framing(&mut out, framing));
        out.extend_from_slice(b"\r\n");
        let mut output = OutputQueue::default();
        output.buffer = out;
        body.inspect(|&body| output.end_with(LargeBody::Shared(body.clone(), body.len())));
        output
    }
}

fn push_framing(out: &mut Vec<u8>, framing: Framing) {
    match framing {
        Framing::Chunked => out.extend_from_slice(b"Transfer-Encoding: chunked"),
        Framing::Length(length) => {
            out.extend_from_slice(b"Content-Length: ");
            push_decimal(out, length);
        }
    }
    out.extend_from_slice(b"\r\n");
}

fn push_all<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    for part in parts {
        out.extend_from_slice(part);
    }
}
