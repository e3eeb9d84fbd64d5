//! A response between the handler that builds it and the connection that encodes it.

use std::borrow::Cow;
use std::rc::Rc;

use super::pulled::{PulledBody, SMALL_BODY_BYTES};
use super::stream::OutgoingBody;
use super::{Body, ErrorPage, HttpError};
use crate::event_loop::{Domain, Loop};
use crate::proto::syntax::{
    decimal, header_lines, is_header_value, is_name, is_token, list, list_has, push_header,
};
use crate::proto::{HeadCache, MediaType, Method, ResponseHead};
use crate::sockets::Upgraded;
use crate::stream::LargeBody;

/// The server writes these itself. A second one from a handler could only contradict it.
fn is_servers_own(name: &[u8]) -> bool {
    is_name(name, b"transfer-encoding") || is_name(name, b"date")
}

/// These describe what was meant to follow the head, so an error does not keep even middleware's.
const BODY_HEADERS: [&str; 8] = [
    "connection",
    "upgrade",
    "content-type",
    "content-encoding",
    "content-range",
    "content-disposition",
    "etag",
    "last-modified",
];

/// Whether a handler's own header is as true of an error as of the answer that it was meant for.
fn suits_an_error(name: &[u8], value: &[u8]) -> bool {
    let forbids_reuse = || list_has(value, "no-store") || list_has(value, "no-cache");
    is_among(&["www-authenticate", "retry-after", "allow", "vary"], name)
        || is_name(name, b"cache-control") && forbids_reuse()
}

/// Each line of these adds to the others, so a handler's does not replace a default.
const CUMULATIVE_HEADERS: [&str; 5] =
    ["set-cookie", "vary", "link", "content-security-policy", "access-control-expose-headers"];

/// A body that is not copied whole into the output buffer.
pub(super) enum BodySource {
    Large(LargeBody),
    Produced {
        producer: Producer,
        length: Option<u64>,
        /// For the producer to run in.
        domain: Domain,
    },
    /// No body, but another protocol.
    Upgrade(Upgrade),
}

pub(super) type OnUpgraded = Box<dyn FnOnce(&mut Loop, Upgraded)>;

pub(super) struct Upgrade {
    /// Those that only a 101 may have, and so not a refusal in its place.
    pub headers: Vec<(Cow<'static, str>, String)>,
    pub on_upgraded: OnUpgraded,
}

impl BodySource {
    pub fn length(&self) -> Option<u64> {
        match self {
            BodySource::Large(body) => Some(body.bytes().len() as u64),
            BodySource::Produced { length, .. } => *length,
            BodySource::Upgrade(_) => None,
        }
    }
}

/// Makes a body as the client reads it.
pub(super) enum Producer {
    Pulled(Box<dyn PulledBody>),
    Pushed(Rc<OutgoingBody>),
}

impl Producer {
    /// Whether it could keep its connection for ever.
    pub fn may_last(&self) -> bool {
        matches!(self, Producer::Pushed(body) if body.may_last())
    }
}

/// However the connection comes to let go of a pushed body, its writer learns of it.
impl Drop for Producer {
    fn drop(&mut self) {
        if let Producer::Pushed(body) = self {
            body.discard();
        }
    }
}

/// Its buffers are reused from one request to the next.
#[derive(Default)]
pub(super) struct Response {
    status: Option<u16>,
    pub header_lines: Vec<u8>,
    /// So many of the first header lines give way to a later one of the same name.
    default_lines: usize,
    /// The header lines as the plan and middleware left them. These are meant for any answer, and
    /// later ones for the handler's success.
    standing_lines: Vec<u8>,
    /// The header lines have a `Content-Type`, so the one that the body implies is left out.
    has_own_type: bool,
    implied_type: MediaType,
    pub small_body: Vec<u8>,
    pub source: Option<BodySource>,
    pub closes: bool,
    pub is_marked_resumable: bool,
    /// The handler's own `Content-Length`, which counts only in an answer to HEAD, or a 304.
    declared_length: Option<u64>,
    /// What makes this response unfit to send.
    pub fault: Option<String>,
    /// What it reports, if it is an error.
    pub error: Option<HttpError>,
}

impl Response {
    /// `header_lines` are those that it keeps of the response that it replaces.
    pub fn of_error(error: &HttpError, header_lines: Vec<u8>) -> Response {
        let mut response = Response::with_standing_lines(header_lines);
        response.set_error(error);
        response
    }

    pub fn with_standing_lines(lines: Vec<u8>) -> Response {
        Response { header_lines: lines.clone(), standing_lines: lines, ..Response::default() }
    }

    /// The headers so far will be on an error too.
    pub fn make_headers_stand(&mut self) {
        if !self.header_lines.is_empty() {
            self.standing_lines.clone_from(&self.header_lines);
        }
    }

    /// The header lines for an error that takes this response's place.
    pub fn lines_for_error(&self) -> Vec<u8> {
        let mut kept = Response::with_standing_lines(self.standing_lines.clone());
        kept.make_headers_defaults();
        header_lines(&self.header_lines)
            .filter(|(name, value)| suits_an_error(name, value))
            .for_each(|(name, value)| kept.add_valid_header(name, value));
        kept.header_lines
    }

    fn status(&self) -> u16 {
        self.status.unwrap_or(200)
    }

    pub fn set_status(&mut self, status: u16) {
        self.status = Some(status);
        if !(200..1000).contains(&status) {
            self.fault = Some(format!("{status} is not a final status"));
        }
    }

    pub fn add_header(&mut self, name: &str, value: &[u8]) {
        if !is_token(name.as_bytes()) {
            self.fault = Some(format!("{name:?} is not a valid header name"));
        } else if !is_header_value(value) {
            self.fault = Some(format!("the {name} header has CR, LF or another control character"));
        } else {
            self.add_valid_header(name.as_bytes(), value);
        }
    }

    fn add_valid_header(&mut self, name: &[u8], value: &[u8]) {
        if self.default_lines > 0 {
            self.remove_defaults_replaced_by(name, value);
        }
        if is_name(name, b"connection") {
            self.closes |= list_has(value, "close");
        } else if is_name(name, b"content-length") {
            self.declared_length = decimal(value.trim_ascii());
        } else if is_name(name, b"upgrade") {
            // It is meant for the next hop alone, and `Connection` has to say so.
            push_header(&mut self.header_lines, b"Connection", b"Upgrade");
            push_header(&mut self.header_lines, name, value);
        } else if is_name(name, b"content-type") {
            if std::mem::replace(&mut self.has_own_type, true) {
                self.remove_headers_where(&|name, _| is_name(name, b"content-type"));
            }
            push_header(&mut self.header_lines, name, value);
        } else if !is_servers_own(name) {
            push_header(&mut self.header_lines, name, value);
        }
    }

    fn remove_defaults_replaced_by(&mut self, name: &[u8], value: &[u8]) {
        let is_replaced = |old_name: &[u8], old_value: &[u8]| {
            old_name.eq_ignore_ascii_case(name)
                && (old_value == value || !is_among(&CUMULATIVE_HEADERS, name))
        };
        let mut defaults = header_lines(&self.header_lines).take(self.default_lines);
        if defaults.any(|(name, value)| is_replaced(name, value)) {
            drop(defaults);
            self.remove_headers_where(&is_replaced);
        }
    }

    fn remove_headers_where(&mut self, is_unwanted: &dyn Fn(&[u8], &[u8]) -> bool) {
        let (lines, default_lines) = (std::mem::take(&mut self.header_lines), self.default_lines);
        for (index, (name, value)) in header_lines(&lines).enumerate() {
            if !is_unwanted(name, value) {
                push_header(&mut self.header_lines, name, value);
            } else if index < default_lines {
                self.default_lines -= 1;
            }
        }
    }

    #[inline(always)]
    pub fn set_body(&mut self, implied_type: MediaType, body: Body) {
        self.implied_type = implied_type;
        if body.len() <= SMALL_BODY_BYTES {
            self.small_body.extend_from_slice(&body);
        } else {
            let length = body.len();
            self.source = Some(BodySource::Large(LargeBody::Shared(body.into_shared(), length)));
        }
    }

    pub fn set_source(&mut self, source: BodySource) {
        (self.implied_type, self.source) = (MediaType::Bytes, Some(source));
    }

    pub fn set_error(&mut self, error: &HttpError) {
        self.set_status(error.status());
        self.header_lines = self.lines_for_error();
        self.remove_headers_where(&|name, _| is_among(&BODY_HEADERS, name));
        if error.status() >= 500 {
            self.remove_lifetime();
        }
        (self.has_own_type, self.is_marked_resumable) = (false, false);
        self.make_headers_defaults();
        self.add_headers(error.headers());
        self.set_body(MediaType::Text, format!("{}\n", error.message()).into());
        self.error = Some(error.clone());
    }

    /// A cache would repeat a passing failure for as long as it was to keep the answer. A rule such
    /// as `no-store` stays.
    fn remove_lifetime(&mut self) {
        let is_lifetime = |rule: &[u8]| {
            let name = rule.split(|&byte| byte == b'=').next().unwrap_or_default();
            is_name(name, b"max-age") || is_name(name, b"s-maxage")
        };
        self.remove_headers_where(&|name, value| {
            is_name(name, b"expires")
                || is_name(name, b"cache-control")
                    && list(value).any(is_lifetime)
                    && !list_has(value, "no-store")
        });
    }

    /// Puts `page` in the place of an error's plain text.
    pub fn set_error_page(&mut self, page: ErrorPage) {
        self.source = None;
        self.small_body.clear();
        self.add_header("Content-Type", page.content_type.as_bytes());
        self.set_body(MediaType::Bytes, page.body.into());
    }

    pub fn add_headers(&mut self, headers: &[(Cow<'static, str>, String)]) {
        headers.iter().for_each(|(name, value)| self.add_header(name, value.as_bytes()));
    }

    /// For a response that has no header yet.
    pub fn add_defaults(&mut self, headers: &[(Cow<'static, str>, String)]) {
        self.add_headers(headers);
        self.make_headers_defaults();
        self.make_headers_stand();
    }

    fn make_headers_defaults(&mut self) {
        self.default_lines = header_lines(&self.header_lines).count();
    }

    /// Whether its body comes from a `BodyWriter`, which pushes it, and is not pulled by the server.
    pub fn is_pushed(&self) -> bool {
        matches!(self.source, Some(BodySource::Produced { producer: Producer::Pushed(_), .. }))
    }

    /// Whether its client asks for the rest by itself if it is cut short.
    pub fn is_resumable(&self) -> bool {
        self.status() == 206 || self.is_marked_resumable
    }

    /// Its head, as the answer to `method`. Its body is `source`, or else the small one.
    pub fn head<'a>(
        &'a self,
        cache: &'a mut HeadCache,
        method: Method,
        source: Option<&BodySource>,
    ) -> ResponseHead<'a> {
        let (status, size) = (self.status(), self.small_body.len() as u64);
        ResponseHead {
            status,
            first_lines: cache.lines(status, self.media_type()),
            headers: &self.header_lines,
            length: match (source, self.declared_length) {
                (_, declared) if status == 304 => declared,
                (Some(source), _) => source.length(),
                (None, Some(length)) if size == 0 && method == Method::Head => Some(length),
                (None, _) => Some(size),
            },
            has_no_content: self.implied_type == MediaType::Unstated
                && self.declared_length.is_none(),
        }
    }

    /// For after the last header.
    pub fn imply_no_type(&mut self) {
        self.has_own_type = true;
    }

    fn media_type(&self) -> MediaType {
        if self.has_own_type { MediaType::Unstated } else { self.implied_type }
    }

    /// For a response that has been encoded, and so has lost its source, fault and error already.
    pub fn clear(&mut self) {
        (self.status, self.has_own_type, self.closes) = (None, false, false);
        (self.declared_length, self.default_lines, self.is_marked_resumable) = (None, 0, false);
        self.header_lines.clear();
        self.standing_lines.clear();
        self.small_body.clear();
    }
}

fn is_among(names: &[&str], name: &[u8]) -> bool {
    names.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()))
}
