//! The grammar of a multipart body, with no I/O: bytes are pushed in, and events are pulled out.
//!
//! ```text
//! a preamble, which is ignored
//! --BOUNDARY
//! Content-Disposition: form-data; name="note"
//!
//! the content of the first part
//! --BOUNDARY--
//! an epilogue, which is ignored
//! ```
//!
//! Lines end in CRLF. The one before `--BOUNDARY` belongs to the *delimiter*, and not to the content.

use std::io::BufRead;
use std::mem;

use super::head::PartHead;
use super::{MultipartLimits, parameters};
use crate::HttpError;
use crate::common::excerpt;
use crate::form::fields::too_many;

const CRLF: &[u8] = b"\r\n";

/// RFC 2046 allows 70, but some clients send more.
const MAX_BOUNDARY_BYTES: usize = 200;

#[derive(Debug)]
pub(super) enum Event<'a> {
    /// A whole text field.
    Field {
        name: String,
        value: Vec<u8>,
    },
    /// A file begins. `Data` follows, unless it is empty.
    File(PartHead),
    Data(&'a [u8]),
    /// The file is whole: a well-formed boundary line has followed it.
    FileEnd,
}

/// What comes next in the input.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Anything, up to a delimiter.
    Content,
    /// The rest of a delimiter's line, which is `--` after the last part.
    BoundaryLine,
    Head,
    /// The CRLF of the blank line that ends a head.
    BlankLine,
    Epilogue,
}

/// Where content goes.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// The preamble, or a file input in which no file was chosen.
    Ignored,
    Text,
    File,
}

/// What one step of the parser came to.
enum Step {
    NeedsInput,
    Moved,
    /// This many bytes of a file are next in the input.
    Data(usize),
    Found(Event<'static>),
}

pub(super) struct Parser {
    pub limits: MultipartLimits,
    /// CRLF, `--` and the boundary.
    delimiter: Vec<u8>,
    input: Vec<u8>,
    consumed: usize,
    /// How much of the unread input is known not to end a line or a head. Without it, one that came
    /// a byte at a time would be searched again for each byte.
    searched: usize,
    has_all_input: bool,
    state: State,
    part: Part,
    head: PartHead,
    text: Vec<u8>,
    parts: usize,
    text_bytes: usize,
}

impl Parser {
    /// Takes the parameters of the request's `Content-Type`.
    pub fn new(parameters: &str) -> Result<Parser, HttpError> {
        let boundary = parameters::find(parameters, "boundary").unwrap_or_default();
        if !(1..=MAX_BOUNDARY_BYTES).contains(&boundary.len()) {
            let wanted = format!("a boundary of 1 to {MAX_BOUNDARY_BYTES} bytes");
            return Err(HttpError::new(400, format!("the Content-Type needs {wanted}")));
        }
        Ok(Parser {
            limits: MultipartLimits::default(),
            delimiter: format!("\r\n--{boundary}").into(),
            // So that a boundary on the very first line is a delimiter like any other.
            input: CRLF.into(),
            consumed: 0,
            searched: 0,
            has_all_input: false,
            state: State::Content,
            part: Part::Ignored,
            head: PartHead::default(),
            text: Vec::new(),
            parts: 0,
            text_bytes: 0,
        })
    }

    /// If all events are taken before the next push, it holds no more than `bytes`, one part's head
    /// and one text field.
    pub fn push(&mut self, bytes: &[u8]) {
        self.input.drain(..mem::take(&mut self.consumed));
        self.input.extend_from_slice(bytes);
    }

    pub fn push_end(&mut self) {
        self.has_all_input = true;
    }

    pub fn has_all_input(&self) -> bool {
        self.has_all_input
    }

    /// `None` means that it needs more input or, after `push_end`, that the form was whole.
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, HttpError> {
        loop {
            let step = match self.state {
                State::Content => self.read_content()?,
                State::BoundaryLine => self.read_boundary_line()?,
                State::Head => self.read_head()?,
                State::BlankLine => self.begin_content()?,
                State::Epilogue => {
                    self.consumed = self.input.len();
                    return Ok(None);
                }
            };
            return match step {
                Step::Moved => continue,
                Step::NeedsInput if self.has_all_input => Err(self.cut_short()),
                Step::NeedsInput => Ok(None),
                Step::Data(length) => Ok(Some(Event::Data(self.consume(length)))),
                Step::Found(event) => Ok(Some(event)),
            };
        }
    }

    fn read_content(&mut self) -> Result<Step, HttpError> {
        if self.unread().starts_with(&self.delimiter) {
            self.advance(self.delimiter.len(), State::BoundaryLine);
            return Ok(Step::Moved);
        }
        let length = content_length(self.unread(), &self.delimiter);
        match self.part {
            _ if length == 0 => return Ok(Step::NeedsInput),
            Part::File => return Ok(Step::Data(length)),
            Part::Text => {
                self.count_text(length)?;
                self.text.extend_from_slice(&self.input[self.consumed..][..length]);
            }
            Part::Ignored => {}
        }
        self.consume(length);
        Ok(Step::Moved)
    }

    fn read_boundary_line(&mut self) -> Result<Step, HttpError> {
        // The body's last line needs no end.
        let last_line = self.has_all_input.then_some(self.unread().len());
        let Some(length) = self.search(b"\n")?.or(last_line) else { return Ok(Step::NeedsInput) };
        let (line, after) = self.unread().split_at(length);
        match line.trim_ascii_end() {
            b"--" => self.advance(length, State::Epilogue),
            _ if after.is_empty() => return Ok(Step::NeedsInput),
            // The CRLF stays, so that a head with no lines ends like any other.
            b"" if line.ends_with(b"\r") => self.advance(length - 1, State::Head),
            b"" => return Err(HttpError::new(400, "a multipart body's lines must end in CRLF")),
            _ => {
                return Err(HttpError::new(
                    400,
                    "the multipart boundary has other text on its line",
                ));
            }
        }
        Ok(match self.part {
            Part::Ignored => Step::Moved,
            Part::File => Step::Found(Event::FileEnd),
            Part::Text => {
                let (name, value) = (mem::take(&mut self.head.name), mem::take(&mut self.text));
                Step::Found(Event::Field { name, value })
            }
        })
    }

    fn read_head(&mut self) -> Result<Step, HttpError> {
        let Some(length) = self.search(b"\r\n\r\n")? else { return Ok(Step::NeedsInput) };
        self.parts += 1;
        if self.parts > self.limits.max_parts {
            return Err(too_many(self.limits.max_parts));
        }
        self.head = PartHead::parse(&self.unread()[..length], self.parts)?;
        self.advance(length + CRLF.len(), State::BlankLine);
        Ok(Step::Moved)
    }

    /// An empty part may leave out the blank line, and then this CRLF is the next delimiter's.
    fn begin_content(&mut self) -> Result<Step, HttpError> {
        let starts = [self.unread(), &self.unread()[CRLF.len()..]];
        let delimiter_at = starts.iter().position(|rest| rest.starts_with(&self.delimiter));
        if delimiter_at.is_none() && starts.iter().any(|rest| self.delimiter.starts_with(rest)) {
            return Ok(Step::NeedsInput);
        }
        self.advance(if delimiter_at == Some(0) { 0 } else { CRLF.len() }, State::Content);
        self.part = match self.head.file_name.as_deref() {
            Some("") if delimiter_at.is_some() => Part::Ignored,
            Some(_) => Part::File,
            None => Part::Text,
        };
        match self.part {
            Part::File => Ok(Step::Found(Event::File(mem::take(&mut self.head)))),
            Part::Text => self.count_text(self.head.name.len()).map(|()| Step::Moved),
            Part::Ignored => Ok(Step::Moved),
        }
    }

    /// Where `end` is in the unread input. It must come within the limit on a head.
    fn search(&mut self, end: &[u8]) -> Result<Option<usize>, HttpError> {
        let mut windows = self.unread()[self.searched..].windows(end.len());
        let count = windows.len();
        let found = windows.position(|window| window == end);
        self.searched += found.unwrap_or(count);
        if self.searched > self.limits.max_head_bytes {
            let (number, most) = (self.parts + 1, self.limits.max_head_bytes);
            return Err(HttpError::new(
                413,
                format!("the head of part {number} is over {most} bytes"),
            ));
        }
        Ok(found.map(|_| self.searched))
    }

    fn count_text(&mut self, length: usize) -> Result<(), HttpError> {
        self.text_bytes = self.text_bytes.saturating_add(length);
        if self.text_bytes > self.limits.max_text_bytes {
            let (name, most) = (excerpt(&self.head.name), self.limits.max_text_bytes);
            let message = format!("the field {name:?} takes the form's text over {most} bytes");
            return Err(HttpError::new(413, message));
        }
        Ok(())
    }

    fn cut_short(&self) -> HttpError {
        let message = match (self.parts, self.state) {
            (0, State::Content) => "the body lacks the boundary that its Content-Type names",
            _ => "the multipart body ends before its last boundary",
        };
        HttpError::new(400, message)
    }

    fn unread(&self) -> &[u8] {
        &self.input[self.consumed..]
    }

    fn consume(&mut self, length: usize) -> &[u8] {
        self.consumed += length;
        &self.input[self.consumed - length..self.consumed]
    }

    fn advance(&mut self, length: usize, next: State) {
        self.consume(length);
        (self.state, self.searched) = (next, 0);
    }
}

/// How much of `input` is surely content: all that is before the delimiter, or before what may turn
/// out to be its start.
///
/// A delimiter has a CR only at its start, so two partial matches never overlap, and the time is
/// linear whatever the content.
fn content_length(input: &[u8], delimiter: &[u8]) -> usize {
    let mut rest = input;
    // `skip_until` is the standard library's `memchr`, which looks at many bytes at once.
    while rest.skip_until(b'\r').is_ok_and(|skipped| skipped > 0) {
        let at = input.len() - rest.len() - 1;
        if input[at..].iter().zip(delimiter).all(|(byte, expected)| byte == expected) {
            return at;
        }
    }
    input.len()
}
