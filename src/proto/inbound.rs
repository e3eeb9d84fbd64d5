//! Reading responses, for the client (RFC 9112, section 6.3).

use std::mem;

use super::Refusal::{self, Malformed};
use super::body::FramingHeaders;
use super::head::is_worth_parsing;
use super::limits::MAX_HEADERS;
use super::syntax::{is_name, list_has};
use super::{BodyDecoder, Framing, Version};

/// A response, or as much of one as has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct InboundResponse {
    pub status: u16,
    /// Lines for [`header_lines`](super::syntax::header_lines).
    pub headers: Vec<u8>,
    pub body: Vec<u8>,
}

/// Why a response cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BadResponse {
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
pub(crate) struct ResponseReader {
    part: Part,
    response: InboundResponse,
    answers_head: bool,
    has_begun: bool,
    keep_alive: bool,
    /// The 1xx responses use it up too, or there could be no end of them.
    head_room: u64,
    max_body_bytes: u64,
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
            head_room: max_head_bytes,
            max_body_bytes,
        }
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
        self.is_done() || matches!(self.part, Part::BodyUntilClose)
    }

    /// Whether the connection is fit for another request.
    pub fn keeps_alive(&self) -> bool {
        self.is_done() && self.keep_alive
    }

    pub fn take_response(&mut self) -> InboundResponse {
        mem::take(&mut self.response)
    }

    pub fn feed(&mut self, input: &[u8]) -> Result<(), BadResponse> {
        self.has_begun |= !input.is_empty();
        let Part::Head(partial) = &mut self.part else { return self.feed_body(input) };
        let (seen, mut bytes) = (partial.len(), mem::take(partial));
        bytes.extend_from_slice(input);
        let mut rest = &bytes[..];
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
        bytes.drain(..bytes.len() - rest.len());
        self.part = Part::Head(bytes);
        Ok(())
    }

    /// The length of the head that `input` starts with, if it has ended.
    fn parse_head(&mut self, input: &[u8]) -> Result<Option<usize>, BadResponse> {
        let mut slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut slots);
        let httparse::Status::Complete(len) = head.parse(input).map_err(explain)? else {
            return Ok(None);
        };
        match head.code.unwrap_or_default() {
            101 => return Err(Malformed("it switches to another protocol").into()),
            100..200 => {}
            200..600 => self.accept_head(&head)?,
            _ => return Err(Malformed("its status is not from 100 to 599").into()),
        }
        Ok(Some(len))
    }

    fn accept_head(&mut self, head: &httparse::Response) -> Result<(), BadResponse> {
        let version = if head.version == Some(0) { Version::Http10 } else { Version::Http11 };
        let mut framing = FramingHeaders::default();
        let (mut close, mut keep_alive) = (false, version == Version::Http11);
        for &httparse::Header { name, value } in &*head.headers {
            if is_name(name, b"content-length") {
                framing.content_length(value)?;
            } else if is_name(name, b"transfer-encoding") {
                framing.transfer_encoding(value)?;
            } else if is_name(name, b"connection") {
                close |= list_has(value, "close");
                keep_alive |= list_has(value, "keep-alive");
            }
            for piece in [name.as_bytes(), b":", value, b"\n"] {
                self.response.headers.extend_from_slice(piece);
            }
        }
        self.response.status = head.code.unwrap_or_default();
        self.keep_alive = keep_alive && !close;
        let has_no_body = self.answers_head || matches!(self.response.status, 204 | 304);
        let framing =
            if has_no_body { Some(Framing::Length(0)) } else { framing.finish(version)? };
        self.part = framing.map_or(Part::BodyUntilClose, |it| Part::Body(BodyDecoder::new(it)));
        Ok(())
    }

    fn feed_body(&mut self, mut input: &[u8]) -> Result<(), BadResponse> {
        loop {
            let (data, promised) = match &mut self.part {
                Part::Body(decoder) => (decoder.decode(&mut input)?, decoder.data_ahead()),
                _ => (mem::take(&mut input), 0),
            };
            let length = (self.response.body.len() + data.len()) as u64;
            if length.saturating_add(promised) > self.max_body_bytes {
                return Err(BadResponse::BodyTooLarge);
            }
            self.response.body.extend_from_slice(data);
            if input.is_empty() || self.is_done() {
                // Bytes that nobody asked for would be taken for the next response.
                self.keep_alive &= input.is_empty();
                return Ok(());
            }
        }
    }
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
