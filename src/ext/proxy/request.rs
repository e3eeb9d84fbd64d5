//! The request that the upstream gets, made from the one that the client sent.

use std::borrow::Cow;

use super::RealClient;
use super::claims::{PassesFrom, passes_from};
use super::hop::Headers;
use crate::client::{Endpoint, RequestBuilder};
use crate::syntax::{decimal, is_name, list};
use crate::{Body, Request};

/// `None` if `Max-Forwards` says that the request stops here.
pub(super) fn onward(req: &Request, headers: &Headers, to: &Endpoint) -> Option<RequestBuilder> {
    let forwards_left = match max_forwards(req, headers) {
        Some(count) => Some(count.checked_sub(1)?),
        None => None,
    };
    // HTTP/1.0 needs no `Host`, but the onward request is HTTP/1.1.
    let authority = req.host().map_or_else(|| to.authority().into(), Cow::from);
    let mut onward = to.request(req.method(), origin_form(req)).header("Host", &*authority);
    for (name, value) in headers.all() {
        // The server answers `Expect` itself.
        let is_replaced = is_name(name, b"host")
            || is_name(name, b"expect")
            || is_name(name, b"max-forwards") && forwards_left.is_some();
        let passes = match passes_from(name.as_bytes()) {
            PassesFrom::Anyone => !is_replaced && headers.is_end_to_end(name),
            PassesFrom::TrustedProxy => RealClient::is_named_by_headers(req),
            PassesFrom::Nobody => false,
        };
        if passes {
            onward = onward.header(name, value);
        }
    }
    if let Some(left) = forwards_left {
        onward = onward.header("Max-Forwards", left.to_string());
    }
    let via = if req.http_version() == "1.0" { "1.0 lastcall" } else { "1.1 lastcall" };
    Some(with_body(describe_client(onward, req).header("Via", via), req, headers))
}

/// It counts for these two methods alone (RFC 9110, section 7.6.2).
fn max_forwards(req: &Request, headers: &Headers) -> Option<u64> {
    matches!(req.method(), "OPTIONS" | "TRACE").then_some(())?;
    headers.values(b"max-forwards").next().and_then(decimal)
}

/// A whole URL becomes the path and the query that an origin server expects.
fn origin_form(req: &Request) -> String {
    [req.path(), req.target().find('?').map_or("", |at| &req.target()[at..])].concat()
}

/// The address is one and not a list, so it is right from whichever end the application reads.
fn describe_client(mut onward: RequestBuilder, req: &Request) -> RequestBuilder {
    let client = RealClient::of(req);
    if let Some(ip) = client.ip().map(|ip| ip.to_canonical().to_string()) {
        onward = onward.header("X-Forwarded-For", &ip).header("X-Real-IP", &ip);
    }
    onward = onward.header("X-Forwarded-Proto", if client.is_https() { "https" } else { "http" });
    match RealClient::host_asked_for(req) {
        Some(host) => onward.header("X-Forwarded-Host", host),
        None => onward,
    }
}

/// Whether it has a body that is still to be read.
pub(super) fn streams_body(req: &Request, headers: &Headers) -> bool {
    let is_sent = || match headers.content_length() {
        Some(length) => length > 0,
        None => req.header("transfer-encoding").is_some(),
    };
    req.body().is_unread() && is_sent()
}

fn with_body(onward: RequestBuilder, req: &Request, headers: &Headers) -> RequestBuilder {
    if streams_body(req, headers) {
        return onward.streamed_body(headers.content_length());
    }
    let onward = match req.body().is_empty() {
        true => onward,
        false => onward.shared_body(Body::from(req.body()).into_shared()),
    };
    match upgrade(req, headers) {
        Some(protocols) => onward.upgrade(protocols),
        None => onward,
    }
}

/// The protocols that the client asks for (RFC 9110, section 7.8). Those that carry HTTP requests are
/// left out: inside such a tunnel a client could send any path with any `X-Forwarded-For`.
fn upgrade(req: &Request, headers: &Headers) -> Option<Vec<u8>> {
    if !headers.connection_lists(b"upgrade") || req.http_version() == "1.0" {
        return None;
    }
    let carries_http = |protocol: &[u8]| {
        let name = protocol.split(|&byte| byte == b'/').next().unwrap_or_default();
        ["h2c", "h2", "http", "tls"].iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
    };
    let asked = headers.values(b"upgrade").flat_map(list);
    let allowed: Vec<&[u8]> = asked.filter(|protocol| !carries_http(protocol)).collect();
    (!allowed.is_empty()).then(|| allowed.join(&b", "[..]))
}
