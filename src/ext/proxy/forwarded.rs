//! `X-Forwarded-For` and `X-Forwarded-Proto`.
//!
//! Each proxy adds the address of its own peer at the right. So the list is read from the right, and
//! only as long as a trusted proxy wrote it: the rest is whatever the client chose to send.

use std::net::{IpAddr, SocketAddr};
use std::str;

use super::{ProxyHeader, RealClient, TrustedProxies};
use crate::Request;

/// `None` if the request's headers are not to be believed.
pub(super) fn client(request: &Request, trusted: &TrustedProxies) -> Option<RealClient> {
    let mut client = RealClient::of_connection(request.connection(), request.peer());
    // Such a proxy passes on the headers of a client that it cannot name.
    let is_nameless =
        request.connection().get::<ProxyHeader>().is_some_and(|it| it.source.is_none());
    if is_nameless || !trusted.trusts_peer(client.ip) {
        return None;
    }
    let mut hops: usize = 0;
    for (ip, port) in from_the_right(request, "x-forwarded-for").map_while(address) {
        (client.ip, client.port, hops) = (Some(ip), port, hops + 1);
        if !trusted.contains(ip) {
            break;
        }
    }
    // Some proxies add to this list too, and most keep one value in it.
    if let Some(scheme) = from_the_right(request, "x-forwarded-proto").take(hops.max(1)).last() {
        client.is_https = [&b"https"[..], b"wss"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    }
    Some(client)
}

/// Several lines of one name are one list.
fn from_the_right<'a>(
    request: &'a Request,
    name: &str,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let lines = request.headers().filter(|(found, _)| found.eq_ignore_ascii_case(name));
    let lines: Vec<&[u8]> = lines.map(|(_, value)| value).collect();
    let entries = lines.into_iter().rev().flat_map(|line| line.rsplit(|&byte| byte == b','));
    entries.map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty())
}

/// `192.0.2.1`, `192.0.2.1:443`, `2001:db8::1`, `[2001:db8::1]` or `[2001:db8::1]:443`.
fn address(entry: &[u8]) -> Option<(IpAddr, Option<u16>)> {
    let text = str::from_utf8(entry).ok()?.trim_matches('"');
    let (ip, port) = match text.parse::<SocketAddr>() {
        Ok(address) => (address.ip(), Some(address.port())),
        Err(_) => (text.trim_matches(['[', ']']).parse().ok()?, None),
    };
    Some((ip.to_canonical(), port))
}
