//! A response between the handler that builds it and the connection that encodes it.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::stream::{OnUpgraded, Outflow};
use super::{Body, HttpError};
use crate::proto::MediaType;
use crate::proto::syntax::{header_lines, is_header_value, is_token, list_has};

/// Up to this size, copying a body next to its head is cheaper than keeping it apart.
pub(super) const SMALL_BODY_BYTES: usize = 16 * 1024;

/// The server writes these itself. A second one from a handler could only contradict it.
const SERVERS_OWN_HEADERS: [&str; 3] = ["content-length", "transfer-encoding", "date"];

const BODY_HEADERS: [&str; 6] = [
    "content-type",
    "content-encoding",
    "content-range",
    "content-disposition",
    "etag",
    "last-modified",
];

/// A body that is not copied whole into the output buffer.
pub(super) enum Source {
    Shared(Rc<Vec<u8>>),
    Produced {
        producer: Producer,
        length: Option<u64>,
    },
    /// No body, but another protocol.
    Upgrade(OnUpgraded),
}

impl Source {
    pub fn is_upgrade(&self) -> bool {
        matches!(self, Source::Upgrade(_))
    }
}

/// Makes a body as the client reads it.
pub(super) enum Producer {
    Reader(Box<dyn Read>),
    Pieces(Box<dyn Iterator<Item = Rc<Vec<u8>>>>),
    Pushed(Rc<Outflow>),
    File(FileBody),
    /// What is left of bytes that are part of the program.
    Static(&'static [u8]),
}

/// What is left of a file.
pub(super) struct FileBody {
    pub file: File,
    pub offset: u64,
    /// Whether the kernel is to send it. If not, it is read into the output buffer.
    pub is_direct: bool,
}

impl Read for FileBody {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

/// However the connection comes to let go of a pushed body, its writer learns of it.
impl Drop for Producer {
    fn drop(&mut self) {
        if let Producer::Pushed(outflow) = self {
            outflow.cut();
        }
    }
}

/// Its buffers are reused from one request to the next.
#[derive(Default)]
pub(super) struct Reply {
    status: Option<u16>,
    pub header_lines: Vec<u8>,
    /// The header lines have a `Content-Type`, so the one that the body implies is left out.
    has_own_type: bool,
    implied_type: MediaType,
    pub small_body: Vec<u8>,
    pub source: Option<Source>,
    pub closes: bool,
    /// What makes this reply unfit to send.
    pub fault: Option<String>,
    /// For the log: what was behind a 500.
    pub private_cause: Option<String>,
}

impl Reply {
    pub fn of_error(error: &HttpError) -> Reply {
        let mut reply = Reply::default();
        reply.set_error(error);
        reply
    }

    #[inline]
    pub fn status(&self) -> u16 {
        self.status.unwrap_or(200)
    }

    pub fn set_status(&mut self, status: u16) {
        self.status = Some(status);
        if !(200..600).contains(&status) {
            self.fault = Some(format!("{status} is not a final status"));
        }
    }

    pub fn add_header(&mut self, name: &str, value: &[u8]) {
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        if !is_token(name.as_bytes()) {
            self.fault = Some(format!("{name:?} is not a valid header name"));
        } else if !is_header_value(value) {
            self.fault = Some(format!("the {name} header has CR, LF or another control character"));
        } else if is("connection") {
            self.closes |= list_has(value, "close");
        } else if is("content-type") {
            if std::mem::replace(&mut self.has_own_type, true) {
                self.remove_headers(&["content-type"]);
            }
            push_line(&mut self.header_lines, name.as_bytes(), value);
        } else if !SERVERS_OWN_HEADERS.into_iter().any(is) {
            push_line(&mut self.header_lines, name.as_bytes(), value);
        }
    }

    fn remove_headers(&mut self, names: &[&str]) {
        for (name, value) in header_lines(&std::mem::take(&mut self.header_lines)) {
            if !names.iter().any(|unwanted| name.eq_ignore_ascii_case(unwanted.as_bytes())) {
                push_line(&mut self.header_lines, name, value);
            }
        }
    }

    #[inline(always)]
    pub fn set_body(&mut self, implied_type: MediaType, body: Body) {
        self.implied_type = implied_type;
        if body.len() <= SMALL_BODY_BYTES {
            self.small_body.extend_from_slice(&body);
        } else {
            self.set_large_body(body);
        }
    }

    #[inline(never)]
    fn set_large_body(&mut self, body: Body) {
        self.source = Some(Source::Shared(body.into_shared()));
    }

    pub fn set_source(&mut self, source: Source) {
        (self.implied_type, self.source) = (MediaType::Bytes, Some(source));
    }

    /// Keeps the headers already added, as middleware's belong on errors too, but for those that
    /// described the body that was meant to go.
    pub fn set_error(&mut self, error: &HttpError) {
        self.set_status(error.status());
        self.remove_headers(&BODY_HEADERS);
        self.has_own_type = false;
        for (name, value) in error.headers() {
            self.add_header(name, value.as_bytes());
        }
        self.set_body(MediaType::Text, format!("{}\n", error.message()).into());
        self.private_cause = error.private_cause().map(String::from);
    }

    /// Whether it is valid, and all of it goes straight into the output buffer.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.fault.is_none() && self.source.is_none()
    }

    pub fn is_pushed(&self) -> bool {
        matches!(self.source, Some(Source::Produced { producer: Producer::Pushed(_), .. }))
    }

    #[inline]
    pub fn media_type(&self) -> MediaType {
        if self.has_own_type { MediaType::Unstated } else { self.implied_type }
    }

    #[inline]
    pub fn length(&self) -> Option<u64> {
        match &self.source {
            None => Some(self.small_body.len() as u64),
            Some(Source::Shared(bytes)) => Some(bytes.len() as u64),
            Some(Source::Produced { length, .. }) => *length,
            Some(Source::Upgrade(_)) => None,
        }
    }

    /// For a reply that has been encoded, and so has lost its source and its messages already.
    #[inline]
    pub fn clear(&mut self) {
        (self.status, self.has_own_type, self.closes) = (None, false, false);
        self.header_lines.clear();
        self.small_body.clear();
    }
}

fn push_line(lines: &mut Vec<u8>, name: &[u8], value: &[u8]) {
    for piece in [name, b": ", value, b"\r\n"] {
        lines.extend_from_slice(piece);
    }
}
