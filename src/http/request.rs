//! A request, as a handler sees it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::str::{self, FromStr};

use super::{Body, Extensions, HttpError, pattern};
use crate::proto::syntax::{find_header, header_lines};
use crate::proto::url::{self, Target};
use crate::proto::{Head, Method, Version};

/// A request. It borrows the server's buffers, so it lasts only for the handler's call;
/// [`to_owned`](Self::to_owned) makes one to keep.
pub struct Request<'a> {
    head: HeadStorage<'a>,
    body: Body<'a>,
    /// Of the route that matched it.
    pattern: Option<Rc<str>>,
    /// The patterns of the mounts on its way, joined.
    mount: Option<Rc<str>>,
}

/// A `Cow` would make every request as large as a head, and slower to make and to drop.
enum HeadStorage<'a> {
    Borrowed(&'a RequestHead),
    Owned(Rc<RequestHead>),
}

/// An extension.
struct RequestId(Rc<str>);

/// Not a `SocketAddr`, which is half as large again, and every connection has one.
pub(super) type Peer = Option<(IpAddr, u16)>;

/// The text of a head, owned, and what travels with it. The server fills the same one again and
/// again, with no allocation.
#[derive(Clone, Default)]
pub(super) struct RequestHead {
    pub method: Method,
    other_method: String,
    version: Version,
    pub target: String,
    path_len: usize,
    pub is_path_escaped: bool,
    pub headers: Vec<u8>,
    pub peer: Peer,
    pub extensions: Extensions,
    pub connection: Extensions,
}

impl RequestHead {
    pub fn fill(&mut self, head: &Head) {
        (self.method, self.version) = (head.method, head.version);
        if head.method == Method::Other {
            head.method_name.clone_into(&mut self.other_method);
        }
        self.target.clear();
        self.target.push_str(head.target);
        (self.path_len, self.is_path_escaped) = (head.path.len(), head.is_path_escaped);
        self.headers.clear();
        self.headers.extend_from_slice(head.headers);
    }

    pub fn id(&self) -> Option<Rc<str>> {
        self.extensions.get::<RequestId>().map(|id| id.0.clone())
    }

    pub fn method_name(&self) -> &str {
        self.method.name().unwrap_or(&self.other_method)
    }

    pub fn path(&self) -> &str {
        match self.target.starts_with('/') {
            true => &self.target[..self.path_len],
            false => Target::split(&self.target).path,
        }
    }
}

impl<'a> Request<'a> {
    pub(super) fn new(head: &'a RequestHead, body: Body<'a>) -> Request<'a> {
        Request { head: HeadStorage::Borrowed(head), body, pattern: None, mount: None }
    }

    /// This request, with the pattern of the route that matched it.
    pub(super) fn routed_by(&self, pattern: &Rc<str>) -> Request<'_> {
        Request { pattern: Some(pattern.clone()), mount: self.mount.clone(), ..self.borrowed() }
    }

    /// This request, as the handler that is mounted at `prefix` sees it.
    pub(super) fn mounted_at(&self, prefix: &Rc<str>) -> Request<'_> {
        // A mount at the root has an empty pattern, and joining that needs no allocation.
        let mount = match &self.mount {
            Some(outer) if prefix.is_empty() => outer.clone(),
            Some(outer) if !outer.is_empty() => [&**outer, prefix].concat().into(),
            _ => prefix.clone(),
        };
        Request { mount: Some(mount), ..self.borrowed() }
    }

    fn borrowed(&self) -> Request<'_> {
        let body = if self.body.is_unread() { Body::UNREAD } else { Body::from(&self.body) };
        Request::new(self.head(), body)
    }

    pub(super) fn head(&self) -> &RequestHead {
        match &self.head {
            HeadStorage::Borrowed(head) => head,
            HeadStorage::Owned(head) => head,
        }
    }

    /// A copy that can move into a callback.
    pub fn to_owned(&self) -> Request<'static> {
        Request {
            head: HeadStorage::Owned(Rc::new(self.head().clone())),
            body: self.body.to_shared(),
            pattern: self.pattern.clone(),
            mount: self.mount.clone(),
        }
    }

    /// `GET`, `POST` and so on. Methods are case-sensitive.
    pub fn method(&self) -> &str {
        self.head().method_name()
    }

    /// `1.0` or `1.1`.
    pub fn http_version(&self) -> &'static str {
        if self.head().version == Version::Http10 { "1.0" } else { "1.1" }
    }

    /// The path and query as the client sent them.
    pub fn target(&self) -> &str {
        &self.head().target
    }

    /// The path without the query, still percent-encoded.
    pub fn path(&self) -> &str {
        self.head().path()
    }

    /// The start of the path that [mounts](crate::Router::mount) have matched, such as `/api`. It is
    /// empty outside any, and still percent-encoded.
    pub fn mount_path(&self) -> &str {
        self.mount.as_ref().map_or("", |mount| pattern::matched_start(mount, self.path()))
    }

    /// The path after [`mount_path`](Self::mount_path), which is what a router matches. It is `/` if
    /// nothing is left.
    pub fn route_path(&self) -> &str {
        if self.mount.is_none() { self.path() } else { self.path_below_mount() }
    }

    fn path_below_mount(&self) -> &str {
        Some(&self.path()[self.mount_path().len()..]).filter(|it| !it.is_empty()).unwrap_or("/")
    }

    /// The decoded value of `{name}` or `{*name}` in the pattern of the route, or of a mount.
    ///
    /// It is the client's text: it may have `/` or `..` in it. A [`Router`](crate::Router) answers 400
    /// to a parameter that cannot be decoded, but for the wildcard of a [`route`](crate::Router::route).
    /// That one is decoded as a [query](Self::query) is, but that `+` stays.
    pub fn param(&self, name: &str) -> Option<Cow<'_, str>> {
        self.encoded_param(name).map(url::decode)
    }

    fn encoded_param(&self, name: &str) -> Option<&str> {
        let capture =
            |pattern: &Option<Rc<str>>, path| pattern::capture(pattern.as_ref()?, path, name);
        capture(&self.pattern, self.route_path()).or_else(|| capture(&self.mount, self.path()))
    }

    /// What the route's `{*wildcard}` matched, still percent-encoded, whatever its name.
    pub fn wildcard(&self) -> Option<&str> {
        pattern::capture_rest(self.pattern.as_ref()?, self.route_path())
    }

    /// A path parameter as a number or another type.
    ///
    /// # Errors
    /// A 400 that names the parameter; a 500 if the route has none of that name.
    pub fn parse_param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, HttpError> {
        let text = self
            .encoded_param(name)
            .ok_or_else(|| HttpError::internal(format!("the route has no {{{name}}}")))?;
        pattern::check_value(name, text)?;
        parse(name, &url::decode(text))
    }

    /// The first decoded value of `name` in the query.
    ///
    /// It is decoded as a browser's form is: `+` is a space, a stray `%` is itself, and bytes that
    /// are not UTF-8 become U+FFFD.
    pub fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut pairs = url::query_pairs(Target::split(self.target()).query);
        pairs.find(|(found, _)| found == name).map(|(_, value)| value)
    }

    /// A query value as a number or another type, or `None` if it is absent.
    ///
    /// # Errors
    /// A 400 that names the value.
    pub fn parse_query<T: FromStr<Err: Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>, HttpError> {
        self.query(name).map(|text| parse(name, &text)).transpose()
    }

    /// The first header called `name`, in any letter case, if it is UTF-8.
    /// [`headers`](Self::headers) has the others, as bytes.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(find_header(&self.head().headers, name)?).ok()
    }

    /// Every header's name and value, in the order and letter case that they came in.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let lines = header_lines(&self.head().headers);
        lines.filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, value)))
    }

    /// The host that the request is for: the target's if it is a whole URL, or else `Host`.
    pub fn host(&self) -> Option<&str> {
        Target::split(self.target()).authority.or_else(|| self.header("host"))
    }

    /// The body. In [`Handler::plan`](super::Handler::plan) it may not have been read yet.
    pub fn body(&self) -> &Body<'a> {
        &self.body
    }

    /// The body as text.
    ///
    /// # Errors
    /// A 400 if it is not UTF-8.
    pub fn text(&self) -> Result<&str, HttpError> {
        str::from_utf8(self.body())
            .map_err(|error| HttpError::new(400, format!("the body is not UTF-8: {error}")))
    }

    /// The client's address, or its proxy's. `None` if the connection is not TCP.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.head().peer.map(SocketAddr::from)
    }

    /// The values that travel with this request. Clone them for a callback.
    pub fn extensions(&self) -> &Extensions {
        &self.head().extensions
    }

    /// What the server knows of the connection, by type. Store nothing here: it may not be kept.
    pub fn connection(&self) -> &Extensions {
        &self.head().connection
    }

    /// What the log calls this request, if it has been given an id. See
    /// [`logging::request_id`](crate::logging::request_id).
    pub fn id(&self) -> Option<Rc<str>> {
        self.head().id()
    }

    /// Gives it an id, which the server's log lines about it will carry.
    pub fn set_id(&self, id: &str) {
        self.extensions().insert(RequestId(id.into()));
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, HttpError> {
    text.parse().map_err(|why| HttpError::new(400, format!("{name} cannot be {text:?}: {why}")))
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method())
            .field("path", &self.path())
            .finish_non_exhaustive()
    }
}
