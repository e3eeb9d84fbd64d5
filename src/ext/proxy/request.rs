//! The request that the upstream gets, made from the one that the client sent.

use super::RealClient;
use super::claims::{PassesFrom, passes_from};
use super::hop::Headers;
use crate::Request;
use crate::client::{Endpoint, RequestBuilder};
use crate::proto::syntax::{decimal, is_name, list};
use crate::proto::url::Target;
use crate::proto::{OutboundRequest, Version};

/// `None` if `Max-Forwards` says that the request stops here.
pub(super) fn onward(req: &Request, upstream: &Endpoint) -> Option<RequestBuilder> {
    let headers = Headers::new(req.raw_headers());
    let forwards_left = match max_forwards(req, &headers) {
        Some(count) => Some(count.checked_sub(1)?),
        None => None,
    };
    let (authority, target) = split_target(req.target());
    let host = authority.map(str::as_bytes).or_else(|| headers.values(b"host").next());
    let mut onward = OutboundRequest::verbatim(req.method().to_owned(), target);
    match host {
        Some(host) => onward.add_valid_header(b"Host", host),
        // HTTP/1.0 needs none, but the onward request is HTTP/1.1.
        None => onward.add_valid_header(b"Host", upstream.authority().as_bytes()),
    }
    for (name, value) in headers.all() {
        // The server answers `Expect` itself.
        let is_replaced = is_name(name, b"host")
            || is_name(name, b"expect")
            || is_name(name, b"max-forwards") && forwards_left.is_some();
        let passes = match passes_from(name) {
            PassesFrom::Anyone => !is_replaced && headers.is_end_to_end(name),
            PassesFrom::TrustedProxy => RealClient::is_named_by_headers(req),
            PassesFrom::Nobody => false,
        };
        if passes {
            onward.add_valid_header(name, value);
        }
    }
    forwards_left
        .inspect(|left| onward.add_valid_header(b"Max-Forwards", left.to_string().as_bytes()));
    describe_client(&mut onward, req, &headers, host);
    let via = if req.version() == Version::Http10 { b"1.0 lastcall" } else { b"1.1 lastcall" };
    onward.add_valid_header(b"Via", via);
    Some(with_body(upstream.request(onward), req, &headers))
}

/// It counts for these two methods alone (RFC 9110, section 7.6.2).
fn max_forwards(req: &Request, headers: &Headers) -> Option<u64> {
    matches!(req.method(), "OPTIONS" | "TRACE").then_some(())?;
    headers.values(b"max-forwards").next().and_then(decimal)
}

/// A whole URL becomes the host and the path that an origin server expects.
fn split_target(target: &str) -> (Option<&str>, String) {
    if target.starts_with('/') {
        return (None, target.to_owned());
    }
    let Target { authority, path, .. } = Target::split(target);
    (authority, [path, target.find('?').map_or("", |at| &target[at..])].concat())
}

/// The address is one and not a list, so it is right from whichever end the application reads.
fn describe_client<'a>(
    onward: &mut OutboundRequest,
    req: &Request,
    headers: &Headers<'a>,
    mut host: Option<&'a [u8]>,
) {
    let client = RealClient::of(req);
    if let Some(ip) = client.ip().map(|ip| ip.to_canonical().to_string()) {
        onward.add_valid_header(b"X-Forwarded-For", ip.as_bytes());
        onward.add_valid_header(b"X-Real-IP", ip.as_bytes());
    }
    onward
        .add_valid_header(b"X-Forwarded-Proto", if client.is_https() { b"https" } else { b"http" });
    if RealClient::is_named_by_headers(req) {
        // The nearest proxy's word comes last.
        host = headers.values(b"x-forwarded-host").flat_map(list).last().or(host);
    }
    host.inspect(|host| onward.add_valid_header(b"X-Forwarded-Host", host));
}

fn with_body(onward: RequestBuilder, req: &Request, headers: &Headers) -> RequestBuilder {
    if req.body().is_unread() {
        let is_chunked = headers.values(b"transfer-encoding").next().is_some();
        match headers.content_length() {
            None if !is_chunked => {}
            Some(0) => {}
            length => return onward.streamed_body(length),
        }
    }
    let onward = onward.body(req.body().to_vec());
    match upgrade(req, headers) {
        Some(protocols) => onward.upgrade(protocols),
        None => onward,
    }
}

/// The protocols that the client asks for (RFC 9110, section 7.8). Those that carry HTTP requests are
/// left out: inside such a tunnel a client could send any path with any `X-Forwarded-For`.
fn upgrade(req: &Request, headers: &Headers) -> Option<Vec<u8>> {
    if !headers.connection_lists(b"upgrade") || req.version() == Version::Http10 {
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
