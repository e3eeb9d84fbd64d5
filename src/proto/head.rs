//! A request's head. httparse checks the syntax; what the headers mean is checked here.

use std::mem::MaybeUninit;
use std::str;

use httparse::{Header, Status};

use super::Refusal::{self, Malformed};
use super::body::{Framing, FramingHeaders};
use super::limits::MAX_HEADERS;
use super::syntax::{is_host, is_name, is_token, list};
use super::url::checked_path;
use super::{Method, Version};

/// A valid head, borrowed from the input.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Head<'a> {
    pub method: Method,
    pub method_name: &'a str,
    pub target: &'a str,
    pub path: &'a str,
    pub is_path_escaped: bool,
    /// The header lines as they came.
    pub headers: &'a [u8],
    pub version: Version,
    pub framing: Framing,
    pub keep_alive: bool,
    pub expects_continue: bool,
    /// How many bytes of the input it took.
    pub len: usize,
}

impl<'a> Head<'a> {
    /// `None` if the head has not ended yet. `input` starts after any blank lines.
    #[inline(always)]
    pub fn parse(input: &'a [u8], known_host: &mut KnownHost) -> Result<Option<Head<'a>>, Refusal> {
        #[cfg(test)]
        super::tests::BYTES_PARSED.with(|sum| sum.set(sum.get() + input.len()));
        let mut slots = [const { MaybeUninit::uninit() }; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut []);
        let len = match parsed.parse_with_uninit_headers(input, &mut slots) {
            Ok(Status::Complete(len)) => len,
            Ok(Status::Partial) => return Ok(None),
            Err(error) => return explain(error, input).map_or(Ok(None), Err),
        };
        let method_name = parsed.method.unwrap_or_default();
        let (method, target) = (Method::of(method_name), parsed.path.unwrap_or_default());
        let version = if parsed.version == Some(0) { Version::Http10 } else { Version::Http11 };
        if method == Method::Other && method_name == "CONNECT" && is_host(target.as_bytes()) {
            return Err(Refusal::Connect);
        }
        let (path, is_path_escaped) = checked_path(target, method)?;
        let control = ControlHeaders::of(parsed.headers, version, known_host)?;
        let headers = &input[method_name.len() + target.len() + "  HTTP/1.1".len()..len];
        Ok(Some(Head {
            method,
            method_name,
            target,
            path,
            is_path_escaped,
            headers,
            version,
            framing: control.framing.finish(version)?.unwrap_or(Framing::Length(0)),
            keep_alive: !control.close && (version == Version::Http11 || control.keep_alive),
            expects_continue: control.expects_continue,
            len,
        }))
    }
}

/// The last valid Host. A server's clients nearly all send the same one, and comparing it costs a
/// quarter of checking it again.
#[derive(Default)]
pub(crate) struct KnownHost(Vec<u8>);

impl KnownHost {
    #[inline(always)]
    fn check(&mut self, host: &[u8]) -> bool {
        self.0 == host || self.learn(host)
    }

    #[cold]
    fn learn(&mut self, host: &[u8]) -> bool {
        is_host(host).then(|| host.clone_into(&mut self.0)).is_some()
    }
}

/// What the headers that concern the server itself add up to.
#[derive(Default)]
struct ControlHeaders {
    has_host: bool,
    framing: FramingHeaders,
    close: bool,
    keep_alive: bool,
    expects_continue: bool,
}

impl ControlHeaders {
    #[inline(always)]
    fn of(
        headers: &[Header],
        version: Version,
        known_host: &mut KnownHost,
    ) -> Result<ControlHeaders, Refusal> {
        let mut control = ControlHeaders::default();
        for &Header { name, value } in headers {
            if is_name(name, b"host") {
                control.host(value, known_host)?;
            } else if is_name(name, b"content-length") {
                control.framing.content_length(value)?;
            } else if is_name(name, b"transfer-encoding") {
                control.framing.transfer_encoding(value)?;
            } else if is_name(name, b"connection") {
                control.connection(value);
            } else if is_name(name, b"expect") && version == Version::Http11 {
                control.expect(value)?;
            }
        }
        if !control.has_host && version == Version::Http11 {
            return Err(Malformed("HTTP/1.1 needs a Host header"));
        }
        Ok(control)
    }

    #[inline(always)]
    fn host(&mut self, value: &[u8], known_host: &mut KnownHost) -> Result<(), Refusal> {
        if std::mem::replace(&mut self.has_host, true) {
            return Err(Malformed("there is more than one Host header"));
        }
        known_host.check(value).then_some(()).ok_or(Malformed("the Host header is not valid"))
    }

    fn connection(&mut self, value: &[u8]) {
        for option in list(value) {
            self.close |= is_name(option, b"close");
            self.keep_alive |= is_name(option, b"keep-alive");
        }
    }

    fn expect(&mut self, value: &[u8]) -> Result<(), Refusal> {
        for expectation in list(value) {
            if !expectation.eq_ignore_ascii_case(b"100-continue") {
                return Err(Refusal::UnknownExpectation);
            }
            self.expects_continue = true;
        }
        Ok(())
    }
}

/// `None` if it takes more input to say which refusal is the right one.
#[cold]
fn explain(error: httparse::Error, input: &[u8]) -> Option<Refusal> {
    const TLS_HANDSHAKE: u8 = 0x16;
    Some(match error {
        httparse::Error::TooManyHeaders => Refusal::TooManyHeaders,
        httparse::Error::HeaderName => Malformed("a header's name is not valid"),
        httparse::Error::HeaderValue => Malformed("a header's value has a control character"),
        httparse::Error::NewLine => Malformed("a line of the head does not end where it should"),
        httparse::Error::Version => return explain_version(input),
        _ if input.first() == Some(&TLS_HANDSHAKE) => Malformed("this is TLS on a plain HTTP port"),
        _ if has_target_that_is_not_utf_8(input) => {
            Malformed("the request target has bytes that are not UTF-8: percent-encode them")
        }
        _ => Malformed("the request line is not METHOD TARGET HTTP/1.1"),
    })
}

fn has_target_that_is_not_utf_8(input: &[u8]) -> bool {
    let mut words = input.splitn(3, |&byte| byte == b' ');
    let (Some(method), Some(target)) = (words.next(), words.next()) else { return false };
    is_token(method) && !target.iter().any(u8::is_ascii_control) && str::from_utf8(target).is_err()
}

/// A well-formed version that we do not speak gets 505, and anything else 400.
fn explain_version(input: &[u8]) -> Option<Refusal> {
    const SHAPE: &[u8] = b"HTTP/0.0";
    let version = input.splitn(3, |&byte| byte == b' ').nth(2).unwrap_or_default();
    let fits =
        |(&shape, byte): (&u8, &u8)| shape == *byte || shape == b'0' && byte.is_ascii_digit();
    if !SHAPE.iter().zip(version).all(fits) {
        return Some(Malformed("the request line does not end in a version such as HTTP/1.1"));
    }
    (version.len() >= SHAPE.len()).then_some(Refusal::UnsupportedVersion)
}

/// How many bytes of blank lines `input` starts with. Some clients send one after a body.
pub(super) fn blank_prefix(input: &[u8]) -> usize {
    input.iter().take_while(|&&byte| byte == b'\r' || byte == b'\n').count()
}

/// Whether to parse a head again that was incomplete at `seen` bytes.
///
/// httparse always starts from the first byte, so parsing at every read would make a head sent
/// bytewise cost the square of its length. Parsing when it may have ended, and each time it
/// doubles (to refuse nonsense early), keeps the cost linear.
pub(crate) fn is_worth_parsing(input: &[u8], seen: usize) -> bool {
    let fresh = &input[seen.saturating_sub(2).min(input.len())..];
    let ends_head =
        |at: usize| matches!(fresh[at..], [b'\n', b'\n', ..] | [b'\n', b'\r', b'\n', ..]);
    seen.leading_zeros() != input.len().leading_zeros() || (0..fresh.len()).any(ends_head)
}
