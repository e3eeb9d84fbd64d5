//! Encoding requests, for the client.

use super::syntax::{
    ByteSet, find_header, is_header_value, is_name, is_token, list_has, push_decimal,
};

/// What stands for itself anywhere in a URL (RFC 3986, section 2.3).
static UNRESERVED: ByteSet = ByteSet::alphanumeric_and(b"-._~");
/// What a target may have as it is. A `%` is taken to start an escape already.
static TARGET: ByteSet = ByteSet::alphanumeric_and(b"-._~%!$&'()*+,;=:@/?[]");

/// Some servers, such as GitHub's API, refuse a request that has none.
const USER_AGENT: &str = concat!("lastcall/", env!("CARGO_PKG_VERSION"));

/// A request with its body at hand. Its parts are checked as they are given, so that none can
/// spill into the next.
pub(crate) struct OutboundRequest {
    method: String,
    target: String,
    /// `None` once a header has taken its place.
    host: Option<String>,
    /// Lines that each end in CRLF.
    headers: Vec<u8>,
    pub body: Vec<u8>,
}

impl OutboundRequest {
    /// `None` if `method` is not a token. `host` is known to be valid.
    pub fn new(method: &str, host: &str, path_and_query: &str) -> Option<OutboundRequest> {
        let mut target = String::from(if path_and_query.starts_with('/') { "" } else { "/" });
        push_escaped(&mut target, path_and_query, &TARGET);
        is_token(method.as_bytes()).then(|| OutboundRequest {
            method: method.to_ascii_uppercase(),
            target,
            host: Some(host.to_owned()),
            headers: Vec::new(),
            body: Vec::new(),
        })
    }

    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// Whether sending it twice does no more than sending it once (RFC 9110, section 9.2.2).
    pub fn is_idempotent(&self) -> bool {
        matches!(self.method(), "GET" | "HEAD" | "PUT" | "DELETE" | "OPTIONS" | "TRACE")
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
        if is_name(name, b"host") && self.host.take().is_none() {
            return Err("is given twice");
        }
        // Framing that disagreed with the body would let a second request hide in it.
        if !is_name(name, b"content-length") && !is_name(name, b"transfer-encoding") {
            push_all(&mut self.headers, &[name.as_bytes(), b": ", value, b"\r\n"]);
        }
        Ok(())
    }

    pub fn asks_to_close(&self) -> bool {
        let connection = find_header(&self.headers, "connection");
        connection.is_some_and(|options| list_has(options, "close"))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let (method, target) = (self.method.as_bytes(), self.target.as_bytes());
        push_all(&mut out, &[method, b" ", target, b" HTTP/1.1\r\n"]);
        if let Some(host) = &self.host {
            push_all(&mut out, &[b"Host: ", host.as_bytes(), b"\r\n"]);
        }
        if find_header(&self.headers, "user-agent").is_none() {
            push_all(&mut out, &[b"User-Agent: ", USER_AGENT.as_bytes(), b"\r\n"]);
        }
        out.extend_from_slice(&self.headers);
        // Some servers answer 411 to these methods without a length, even one of zero.
        if !self.body.is_empty() || matches!(self.method(), "POST" | "PUT" | "PATCH") {
            out.extend_from_slice(b"Content-Length: ");
            push_decimal(&mut out, self.body.len() as u64);
            out.extend_from_slice(b"\r\n");
        }
        push_all(&mut out, &[b"\r\n", &self.body]);
        out
    }
}

/// Appends `name=value`, as a query or a form has it.
pub(crate) fn push_form_field(out: &mut String, name: &str, value: &str) {
    push_escaped(out, name, &UNRESERVED);
    out.push('=');
    push_escaped(out, value, &UNRESERVED);
}

fn push_all(out: &mut Vec<u8>, parts: &[&[u8]]) {
    parts.iter().for_each(|part| out.extend_from_slice(part));
}

fn push_escaped(out: &mut String, text: &str, plain: &ByteSet) {
    let hex = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
    for byte in text.bytes() {
        match plain.has_all(&[byte]) {
            true => out.push(char::from(byte)),
            false => out.extend(['%', hex(byte >> 4), hex(byte & 15)]),
        }
    }
}
