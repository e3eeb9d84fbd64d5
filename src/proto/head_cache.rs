//! The first lines of a response, which are mostly the same from one response to the next.

use std::io::Write;
use std::time::Duration;

use super::HttpDate;
use super::status::reason_phrase;
use crate::util::Moment;

/// The `Content-Type` that a kind of body implies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum MediaType {
    #[default]
    Unstated,
    Text,
    Html,
    Json,
    Bytes,
}

impl MediaType {
    fn line(self) -> &'static str {
        match self {
            MediaType::Unstated => "",
            MediaType::Text => "Content-Type: text/plain; charset=utf-8\r\n",
            MediaType::Html => "Content-Type: text/html; charset=utf-8\r\n",
            MediaType::Json => "Content-Type: application/json\r\n",
            MediaType::Bytes => "Content-Type: application/octet-stream\r\n",
        }
    }
}

/// The status line, `Date` and `Content-Type` of the last response, kept for the next.
#[derive(Default)]
pub(crate) struct HeadCache {
    lines: Vec<u8>,
    made_for: Option<(u16, MediaType)>,
    date_line: Vec<u8>,
    date_ends: Moment,
}

impl HeadCache {
    pub fn needs_date(&self, now: Moment) -> bool {
        now >= self.date_ends
    }

    #[cold]
    pub fn set_date(&mut self, since_1970: Duration, now: Moment) {
        let seconds = since_1970.as_secs();
        self.date_ends = now.after(Duration::from_secs(seconds + 1) - since_1970);
        self.date_line.clear();
        // Writing to a `Vec` cannot fail.
        let _ = write!(self.date_line, "Date: {}\r\n", HttpDate(seconds));
        self.made_for = None;
    }

    pub fn lines(&mut self, status: u16, media_type: MediaType) -> &[u8] {
        if self.made_for != Some((status, media_type)) {
            self.remake(status, media_type);
        }
        &self.lines
    }

    #[cold]
    fn remake(&mut self, status: u16, media_type: MediaType) {
        self.made_for = Some((status, media_type));
        self.lines.clear();
        self.lines.extend_from_slice(b"HTTP/1.1 ");
        super::syntax::push_decimal(&mut self.lines, status.into());
        let (phrase, type_line) = (reason_phrase(status).as_bytes(), media_type.line().as_bytes());
        for piece in [b" ", phrase, b"\r\n", &self.date_line, type_line] {
            self.lines.extend_from_slice(piece);
        }
    }
}
