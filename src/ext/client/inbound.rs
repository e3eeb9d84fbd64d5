//! Reading responses (RFC 9112, section 6.3).
//!
//! A client has to cope with more than a server does, such as folded headers. What leaves the end
//! of a body in doubt is still refused, as the rest could pass for the next response.

use std::borrow::Cow;
use std::mem::{self, MaybeUninit};
use std::rc::Rc;
use std::time::Duration;

use super::ClientErrorKind::{Malformed, TooLarge};
use super::outbound::OutboundRequest;
use super::{ClientError, Response};
use crate::proto::body::FramingHeaders;
use crate::proto::head::is_worth_parsing;
use crate::proto::limits::MAX_HEADERS;
use crate::proto::syntax::{decimal, find_byte, is_name, list};
use crate::proto::{BodyDecoder, Framing, Refusal, Version};

/// What one read has brought.
pub(super) enum Piece {
    /// With the start of the body.
    Head(Response),
    Body(Vec<u8>),
}

enum Part {
    /// With what has come of it.
    Head(Vec<u8>),
    Body(BodyDecoder),
    BodyUntilClose,
}

/// Takes one response in pieces of any size, and skips the 1xx responses before it.
pub(super) struct ResponseReader {
    request: Rc<OutboundRequest>,
    part: Part,
    pub has_begun: bool,
    /// Once the head has come.
    pub status: u16,
    /// How long the server says that it keeps an idle connection, in `Keep-Alive: timeout=5`.
    pub idle_timeout: Option<Duration>,
    keep_alive: bool,
    /// The 1xx responses count too, or there could be no end of them.
    head_bytes: u64,
    body_bytes: u64,
}

impl ResponseReader {
    pub fn new(request: Rc<OutboundRequest>) -> ResponseReader {
        ResponseReader {
            request,
            part: Part::Head(Vec::new()),
            has_begun: false,
            status: 0,
            idle_timeout: None,
            keep_alive: false,
            head_bytes: 0,
            body_bytes: 0,
        }
    }

    pub fn has_head(&self) -> bool {
        !matches!(self.part, Part::Head(_))
    }

    pub fn is_done(&self) -> bool {
        matches!(&self.part, Part::Body(decoder) if decoder.is_done())
    }

    /// Whether the response is whole if the connection ends here.
    pub fn may_end(&self) -> bool {
        match self.part {
            Part::Head(_) => false,
            // A chunked body is whole at its last chunk, without the blank line (section 8).
            Part::Body(mut decoder) => {
                decoder.decode(&mut &b"\r\n"[..]) == Ok(&[]) && decoder.is_done()
            }
            Part::BodyUntilClose => true,
        }
    }

    /// Whether the connection is fit for another request.
    pub fn keeps_alive(&self) -> bool {
        self.is_done() && self.keep_alive
    }

    /// While the head is incomplete, the piece is an empty one of the body.
    pub fn feed(&mut self, input: &[u8]) -> Result<Piece, ClientError> {
        self.has_begun |= !input.is_empty();
        let Part::Head(partial) = &mut self.part else {
            return self.read_body(input).map(Piece::Body);
        };
        let (seen, mut bytes) = (partial.len(), mem::take(partial));
        // The usual head comes in one piece, and is parsed where it lies.
        let mut rest = input;
        if seen > 0 {
            bytes.extend_from_slice(input);
            rest = &bytes;
        }
        if is_worth_parsing(rest, seen) {
            while let Some((len, headers)) = self.read_head(rest)? {
                self.head_bytes = self.head_bytes_with(len)?;
                rest = &rest[len..];
                if self.has_head() {
                    let body = self.read_body(rest)?;
                    return Ok(Piece::Head(Response { status: self.status, headers, body }));
                }
            }
        }
        self.head_bytes_with(rest.len())?;
        match seen {
            0 => bytes = rest.to_vec(),
            _ => drop(bytes.drain(..bytes.len() - rest.len())),
        }
        self.part = Part::Head(bytes);
        Ok(Piece::Body(Vec::new()))
    }

    fn head_bytes_with(&self, more: usize) -> Result<u64, ClientError> {
        let limit = self.request.host.client.limits.max_head_bytes;
        within(limit, self.head_bytes + more as u64, "head")
    }

    /// The length and the header lines of the head that `input` starts with, if it has ended.
    fn read_head(&mut self, input: &[u8]) -> Result<Option<(usize, Vec<u8>)>, ClientError> {
        let input = with_known_version(input);
        let (mut few, mut many) = ([const { MaybeUninit::uninit() }; MAX_HEADERS], None);
        let mut parsed = parse_head(&input, &mut few);
        if matches!(parsed, Err(httparse::Error::TooManyHeaders)) {
            // Only the head's size limits their number.
            let most = input.len() / "a:\n".len();
            parsed = parse_head(&input, many.insert(Box::new_uninit_slice(most)));
        }
        let Some((head, len)) = parsed.map_err(explain)? else { return Ok(None) };
        self.accept_head(&head).map_err(|cause| Malformed.because(cause))?;
        let mut lines = Vec::with_capacity(len);
        head.headers.iter().for_each(|header| push_unfolded(&mut lines, header));
        Ok(Some((len, lines)))
    }

    fn accept_head(&mut self, head: &httparse::Response) -> Result<(), Refusal> {
        let version = if head.version == Some(0) { Version::Http10 } else { Version::Http11 };
        let (status, headers) = (head.code.unwrap_or_default(), &*head.headers);
        let framing = match status {
            ..100 => return Err(Refusal::Malformed("its status is below 100")),
            // All that follows is taken as its body.
            101 if self.request.may_switch => None,
            101 => return Err(Refusal::Malformed("it switches to another protocol")),
            100..200 => return Ok(()),
            204 | 304 => Some(Framing::Length(0)),
            _ if self.request.method == "HEAD" => Some(Framing::Length(0)),
            _ => framing(headers, version)?,
        };
        let (mut closes, mut stays) = (false, version == Version::Http11);
        for option in values(headers, b"connection").flat_map(list) {
            closes |= is_name(option, b"close");
            stays |= is_name(option, b"keep-alive");
        }
        (self.status, self.keep_alive) = (status, stays && !closes);
        self.idle_timeout = values(headers, b"keep-alive").flat_map(list).find_map(timeout);
        self.part = framing.map_or(Part::BodyUntilClose, |it| Part::Body(BodyDecoder::new(it)));
        Ok(())
    }

    fn read_body(&mut self, mut input: &[u8]) -> Result<Vec<u8>, ClientError> {
        let mut body = Vec::new();
        loop {
            let (data, promised) = match &mut self.part {
                Part::Body(decoder) => (decoder.decode(&mut input), decoder.data_ahead()),
                _ => (Ok(mem::take(&mut input)), 0),
            };
            let data = data.map_err(|cause| Malformed.because(cause))?;
            self.body_bytes += data.len() as u64;
            within(self.request.max_body_bytes, self.body_bytes.saturating_add(promised), "body")?;
            body.extend_from_slice(data);
            if input.is_empty() || self.is_done() {
                // Bytes that nobody asked for would be taken for the next response.
                self.keep_alive &= input.is_empty();
                return Ok(body);
            }
        }
    }
}

fn within(limit: u64, size: u64, part: &str) -> Result<u64, ClientError> {
    match size <= limit {
        true => Ok(size),
        false => Err(TooLarge.because(format!("its {part} is over {limit} bytes"))),
    }
}

fn parse_head<'slots, 'input>(
    input: &'input [u8],
    slots: &'slots mut [MaybeUninit<httparse::Header<'input>>],
) -> Result<Option<(httparse::Response<'slots, 'input>, usize)>, httparse::Error> {
    let mut head = httparse::Response::new(&mut []);
    let parsed = httparse::ParserConfig::default()
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .parse_response_with_uninit_headers(&mut head, input, slots)?;
    let httparse::Status::Complete(len) = parsed else { return Ok(None) };
    Ok(Some((head, len)))
}

/// A later HTTP/1.x is read as 1.1 (RFC 9110, section 2.5), but httparse knows only 1.0 and 1.1.
fn with_known_version(input: &[u8]) -> Cow<'_, [u8]> {
    let mut known = Cow::Borrowed(input);
    if let Some(rest @ [b'2'..=b'9', ..]) = input.trim_ascii_start().strip_prefix(b"HTTP/1.") {
        known.to_mut()[input.len() - rest.len()] = b'1';
    }
    known
}

/// Appends `header` as one line, with a space for each fold (section 5.2).
fn push_unfolded(lines: &mut Vec<u8>, header: &httparse::Header) {
    lines.extend_from_slice(header.name.as_bytes());
    lines.extend_from_slice(b": ");
    let mut rest = header.value;
    while let Some(fold) = find_byte(rest, b'\n') {
        lines.extend_from_slice(rest[..fold].trim_ascii());
        lines.push(b' ');
        rest = &rest[fold + 1..];
    }
    lines.extend_from_slice(rest.trim_ascii());
    lines.push(b'\n');
}

fn values<'a, const N: usize>(
    headers: &'a [httparse::Header],
    name: &'a [u8; N],
) -> impl Iterator<Item = &'a [u8]> {
    headers.iter().filter(|header| is_name(header.name, name)).map(|header| header.value)
}

/// The time in a parameter such as `timeout=5`.
fn timeout(parameter: &[u8]) -> Option<Duration> {
    let (name, value) = parameter.split_at(parameter.iter().position(|&byte| byte == b'=')?);
    let seconds = decimal(value[1..].trim_ascii())?;
    is_name(name.trim_ascii(), b"timeout").then(|| Duration::from_secs(seconds))
}

/// How the body is framed. `None` if it ends with the connection.
fn framing(headers: &[httparse::Header], version: Version) -> Result<Option<Framing>, Refusal> {
    let mut framing = FramingHeaders::default();
    values(headers, b"content-length").try_for_each(|value| framing.content_length(value))?;
    let Some(last_coding) = values(headers, b"transfer-encoding").flat_map(list).last() else {
        return framing.finish(version);
    };
    // Whatever the coding, it is refused where chunks would be: beside a length, and in HTTP/1.0.
    framing.transfer_encoding(b"chunked")?;
    Ok(framing.finish(version)?.filter(|_| last_coding.eq_ignore_ascii_case(b"chunked")))
}

fn explain(error: httparse::Error) -> ClientError {
    Malformed.because(match error {
        httparse::Error::HeaderName | httparse::Error::HeaderValue => "a header is not valid",
        _ => "it does not start with a line such as HTTP/1.1 200 OK",
    })
}
