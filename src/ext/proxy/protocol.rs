//! The header of HAProxy's PROXY protocol: a line of text in version 1, and binary in version 2.

use std::net::{IpAddr, SocketAddr};
use std::str;

use crate::syntax::decimal;

const V1_START: &[u8] = b"PROXY ";
const V2_START: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

/// The protocol's own limit.
const MAX_V1_BYTES: usize = 107;
/// The protocol allows 64 KiB, but proxies send a few hundred bytes at most.
const MAX_V2_BYTES: usize = 4096;
/// The start, the version and command, the family, and the length of the rest.
const V2_FIXED_BYTES: usize = 16;

/// The version, and `LOCAL` for the proxy's own connection or `PROXY` for a client's.
const V2_LOCAL: u8 = 0x20;
const V2_PROXY: u8 = 0x21;
const TCP_OVER_IPV4: u8 = 0x11;
const TCP_OVER_IPV6: u8 = 0x21;
/// An extension whose first byte has its lowest bit set if the client spoke TLS.
const SSL_EXTENSION: u8 = 0x20;

const MISSING: &str = "a connection from a trusted proxy must begin with a PROXY protocol header";
const MALFORMED: &str = "the PROXY protocol header is not valid";
const TOO_LONG: &str = "the PROXY protocol header is too long";

/// What a proxy has said of a connection by the PROXY protocol. It is in
/// [`Request::connection`](crate::Request::connection).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProxyHeader {
    /// The client. `None` for the proxy's own health check, or a client that has no IP address.
    pub source: Option<SocketAddr>,
    /// The address that the client connected to.
    pub destination: Option<SocketAddr>,
    /// Whether the proxy says that the client spoke TLS to it.
    pub was_tls: bool,
}

type Parsed = Result<Option<(ProxyHeader, usize)>, &'static str>;

/// The header at the start of `input` and its length, or `None` if more must come first.
pub(super) fn parse(input: &[u8]) -> Parsed {
    let may_be = |start: &[u8]| input.starts_with(start) || start.starts_with(input);
    if may_be(V1_START) {
        parse_v1(input)
    } else if may_be(V2_START) {
        parse_v2(input)
    } else {
        Err(MISSING)
    }
}

fn parse_v1(input: &[u8]) -> Parsed {
    let Some(end) = input.iter().take(MAX_V1_BYTES).position(|&byte| byte == b'\n') else {
        return if input.len() < MAX_V1_BYTES { Ok(None) } else { Err(TOO_LONG) };
    };
    let header = str::from_utf8(&input[..end]).ok().and_then(read_line).ok_or(MALFORMED)?;
    Ok(Some((header, end + 1)))
}

/// `PROXY TCP4 192.0.2.1 198.51.100.1 50412 443`
fn read_line(line: &str) -> Option<ProxyHeader> {
    let address = |ip: &str, port: &str| {
        let port = decimal(port.as_bytes())?.try_into().ok()?;
        Some(SocketAddr::new(ip.parse::<IpAddr>().ok()?.to_canonical(), port))
    };
    match line.strip_suffix('\r')?.split(' ').collect::<Vec<_>>()[1..] {
        ["UNKNOWN", ..] => Some(ProxyHeader::default()),
        ["TCP4" | "TCP6", from, to, from_port, to_port] => Some(ProxyHeader {
            source: Some(address(from, from_port)?),
            destination: Some(address(to, to_port)?),
            was_tls: false,
        }),
        _ => None,
    }
}

fn parse_v2(input: &[u8]) -> Parsed {
    let Some(&[.., command, family, high, low]) = input.first_chunk::<V2_FIXED_BYTES>() else {
        return Ok(None);
    };
    let length = V2_FIXED_BYTES + usize::from(u16::from_be_bytes([high, low]));
    if !matches!(command, V2_LOCAL | V2_PROXY) {
        return Err(MALFORMED);
    } else if length > MAX_V2_BYTES {
        return Err(TOO_LONG);
    }
    let Some(rest) = input.get(V2_FIXED_BYTES..length) else { return Ok(None) };
    let header = match (command, family) {
        (V2_PROXY, TCP_OVER_IPV4) => read_addresses::<4>(rest).ok_or(MALFORMED)?,
        (V2_PROXY, TCP_OVER_IPV6) => read_addresses::<16>(rest).ok_or(MALFORMED)?,
        _ => ProxyHeader::default(),
    };
    Ok(Some((header, length)))
}

/// Two addresses of `N` bytes, their two ports, and any extensions.
fn read_addresses<const N: usize>(bytes: &[u8]) -> Option<ProxyHeader>
where
    IpAddr: From<[u8; N]>,
{
    let (from, bytes) = bytes.split_first_chunk::<N>()?;
    let (to, bytes) = bytes.split_first_chunk::<N>()?;
    let (from_port, bytes) = bytes.split_first_chunk()?;
    let (to_port, extensions) = bytes.split_first_chunk()?;
    let address =
        |ip, port| SocketAddr::new(IpAddr::from(ip).to_canonical(), u16::from_be_bytes(port));
    Some(ProxyHeader {
        source: Some(address(*from, *from_port)),
        destination: Some(address(*to, *to_port)),
        was_tls: find_extension(extensions, SSL_EXTENSION).is_some_and(|ssl| ssl & 1 == 1),
    })
}

/// The first byte of its value. Each extension is a type, a length and a value.
fn find_extension(mut bytes: &[u8], wanted: u8) -> Option<u8> {
    loop {
        let (&[kind, high, low], rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes([high, low]).into())?;
        if kind == wanted {
            return value.first().copied();
        }
        bytes = rest;
    }
}
