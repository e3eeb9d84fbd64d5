//! Reading responses (RFC 9112, section 6.3).
//!
//! A client has to cope with more than a server does, such as folded headers. What leaves the end
//! of a body in doubt is still refused, as the rest could pass for the next response.

use std::borrow::Cow;
use std::mem::{self, MaybeUninit};
use std::time::Duration;

use crate::proto::Refusal::{self, Malformed};
use crate::proto::body::FramingHeaders;
use crate::proto::head::is_worth_parsing;
use crate::proto::limits::MAX_HEADERS;
use crate::proto::syntax::{decimal, find_byte, is_name, list};
use crate::proto::{BodyDecoder, Framing, Version};

/// A response, or as much of one as has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct InboundResponse {
    pub status: u16,
    /// Lines for [`header_lines`](crate::proto::syntax::header_lines).
    pub headers: Vec<u8>,
    pub body: Vec<u8>,
}

/// Why a response cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BadResponse {
    /// For a cause that would get a request refused too.
    Malformed(Refusal),
    HeadTooLarge,
    BodyTooLarge,
}

impl From<Refusal> for BadResponse {
    fn from(cause: Refusal) -> BadResponse {
        BadResponse::Malformed(cause)
    }
}

enum Part {
    /// With what has come of it.
    Head(Vec<u8>),
    Body(BodyDecoder),
    BodyUntilClose,
}

/// Takes one response in pieces of any size, and skips the 1xx responses before it.
pub(super) struct ResponseReader {
    part: Part,
    response: InboundResponse,
    answers_head: bool,
    has_begun: bool,
    keep_alive: bool,
    idle_timeout: Option<Duration>,
    may_switch: bool,
    /// The 1xx responses use it up too, or there could be no end of them.
    head_room: u64,
    body_room: u64,
}

impl ResponseReader {
    /// For the response to a request with `method`.
    pub fn new(method: &str, max_head_bytes: u64, max_body_bytes: u64) -> ResponseReader {
        ResponseReader {
            part: Part::Head(Vec::new()),
            response: InboundResponse::default(),
            answers_head: method == "HEAD",
            has_begun: false,
            keep_alive: false,
            idle_timeout: None,
            may_switch: false,
            head_room: max_head_bytes,
            body_room: max_body_bytes,
        }
    }

    /// The request has asked for another protocol. All that follows a 101 is then taken as its body.
    pub fn allow_switch(&mut self) {
        self.may_switch = true;
    }

    /// How long the server says that it keeps an idle connection, in `Keep-Alive: timeout=5`.
    pub fn idle_timeout(&self) -> Option<Duration> {
        self.idle_timeout
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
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

    /// What has come so far.
    pub fn response_mut(&mut self) -> &mut InboundResponse {
        &mut self.response
    }

    pub fn take_response(&mut self) -> InboundResponse {
        mem::take(&mut self.response)
    }

    pub fn feed(&mut self, input: &[u8]) -> Result<(), BadResponse> {
        self.has_begun |= !input.is_empty();
        let Part::Head(partial) = &mut self.part else { return self.feed_body(input) };
        let (seen, mut bytes) = (partial.len(), mem::take(partial));
        // The usual head comes in one piece, and is parsed where it lies.
        let mut rest = input;
        if seen > 0 {
            bytes.extend_from_slice(input);
            rest = &bytes;
        }
        if is_worth_parsing(rest, seen) {
            while let Some(len) = self.parse_head(rest)? {
                let room = self.head_room.checked_sub(len as u64);
                self.head_room = room.ok_or(BadResponse::HeadTooLarge)?;
                rest = &rest[len..];
                if self.has_head() {
                    return self.feed_body(rest);
                }
            }
        }
        if rest.len() as u64 > self.head_room {
            return Err(BadResponse::HeadTooLarge);
        }
        match seen {
            0 => bytes = rest.to_vec(),
            _ => drop(bytes.drain(..bytes.len() - rest.len())),
        }
        self.part = Part::Head(bytes);
        Ok(())
    }

    /// The length of the head that `input` starts with, if it has ended.
    fn parse_head(&mut self, input: &[u8]) -> Result<Option<usize>, BadResponse> {
        let input = with_known_version(input);
        match self.parse_head_into(&input, &mut [const { MaybeUninit::uninit() }; MAX_HEADERS]) {
            // Only the head's size limits their number.
            Err(BadResponse::Malformed(Refusal::TooManyHeaders)) => {
                let most = input.len() / "a:\n".len();
                self.parse_head_into(&input, &mut Box::new_uninit_slice(most))
            }
            parsed => parsed,
        }
    }

    fn parse_head_into<'a>(
        &mut self,
        input: &'a [u8],
        slots: &mut [MaybeUninit<httparse::Header<'a>>],
    ) -> Result<Option<usize>, BadResponse> {
        let mut head = httparse::Response::new(&mut []);
        let parsed = httparse::ParserConfig::default()
            .allow_multiple_spaces_in_response_status_delimiters(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut head, input, slots);
        let httparse::Status::Complete(len) = parsed.map_err(explain)? else { return Ok(None) };
        match head.code.unwrap_or_default() {
            101 if self.may_switch => self.accept_head(&head, len)?,
            101 => return Err(Malformed("it switches to another protocol").into()),
            100..200 => {}
            200.. => self.accept_head(&head, len)?,
            ..100 => return Err(Malformed("its status is below 100").into()),
        }
        Ok(Some(len))
    }

    fn accept_head(&mut self, head: &httparse::Response, len: usize) -> Result<(), BadResponse> {
        let version = if head.version == Some(0) { Version::Http10 } else { Version::Http11 };
        self.response.headers.reserve(len);
        head.headers.iter().for_each(|header| push_unfolded(&mut self.response.headers, header));
        self.response.status = head.code.unwrap_or_default();
        let headers = &*head.headers;
        let (mut closes, mut stays) = (false, version == Version::Http11);
        for option in values(headers, b"connection").flat_map(list) {
            closes |= is_name(option, b"close");
            stays |= is_name(option, b"keep-alive");
        }
        self.keep_alive = stays && !closes;
        self.idle_timeout = values(headers, b"keep-alive").flat_map(list).find_map(timeout);
        let framing = match self.response.status {
            101 => None,
            204 | 304 => Some(Framing::Length(0)),
            _ if self.answers_head => Some(Framing::Length(0)),
            _ => framing(headers, version)?,
        };
        self.part = framing.map_or(Part::BodyUntilClose, |it| Part::Body(BodyDecoder::new(it)));
        Ok(())
    }

    fn feed_body(&mut self, mut input: &[u8]) -> Result<(), BadResponse> {
        loop {
            let (data, promised) = match &mut self.part {
                Part::Body(decoder) => (decoder.decode(&mut input)?, decoder.data_ahead()),
                _ => (mem::take(&mut input), 0),
            };
            if promised.saturating_add(data.len() as u64) > self.body_room {
                return Err(BadResponse::BodyTooLarge);
            }
            self.body_room -= data.len() as u64;
            self.response.body.extend_from_slice(data);
            if input.is_empty() || self.is_done() {
                // Bytes that nobody asked for would be taken for the next response.
                self.keep_alive &= input.is_empty();
                return Ok(());
            }
        }
    }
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

fn explain(error: httparse::Error) -> Refusal {
    match error {
        httparse::Error::TooManyHeaders => Refusal::TooManyHeaders,
        httparse::Error::HeaderName | httparse::Error::HeaderValue => {
            Malformed("a header is not valid")
        }
        _ => Malformed("it does not start with a line such as HTTP/1.1 200 OK"),
    }
}
