//! Origins, from how people write them to how browsers send them.

use std::net::Ipv6Addr;

use crate::ConfigError;
use crate::proto::syntax::{ByteSet, decimal};

static SCHEME: ByteSet = ByteSet::alphanumeric_and(b"+-.");
static HOST_NAME: ByteSet = ByteSet::alphanumeric_and(b"-._");

const ACCEPTED: &str = "a scheme, a whole host name in ASCII and perhaps a port, with no path, \
                        such as https://admin.example.com:8443";

/// In lower case, with no final slash and no default port.
pub(super) fn normalize(written: &str) -> Result<String, ConfigError> {
    parse(&written.to_ascii_lowercase())
        .ok_or_else(|| ConfigError::new("a CORS origin", written, ACCEPTED))
}

fn parse(origin: &str) -> Option<String> {
    let (scheme, authority) = origin.strip_suffix('/').unwrap_or(origin).split_once("://")?;
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, Some(u16::try_from(decimal(port.as_bytes())?).ok()?)),
        None => (authority, None),
    };
    if scheme.is_empty() || !SCHEME.has_all(scheme.as_bytes()) {
        return None;
    }
    let host = parse_host(host)?;
    Some(match (scheme, port) {
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
        (_, Some(port)) => format!("{scheme}://{host}:{port}"),
    })
}

fn parse_host(host: &str) -> Option<String> {
    match host.strip_prefix('[') {
        Some(rest) => Some(format!("[{}]", rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok()?)),
        None => (!host.is_empty() && HOST_NAME.has_all(host.as_bytes())).then(|| host.into()),
    }
}
