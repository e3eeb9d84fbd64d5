//! A request, as a handler sees it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::SocketAddr;
use std::rc::Rc;
use std::str::{self, FromStr};

use super::{Body, HttpError, pattern};
use crate::proto::syntax::{find_header, header_lines};
use crate::proto::url::{self, Target};

/// A request. It borrows the server's read buffer, so it lasts only for the handler's call;
/// [`to_owned`](Self::to_owned) makes one to keep.
pub struct Request<'a> {
    head: Text<'a>,
    body: Body<'a>,
    peer: Option<SocketAddr>,
    awaits_body: bool,
}

/// The text of a head, and the pattern of the route that matched it.
#[derive(Clone, Copy)]
pub(super) struct HeadView<'a> {
    pub method: &'a str,
    pub target: &'a str,
    pub path: &'a str,
    pub headers: &'a [u8],
    pub pattern: &'a str,
}

/// The same, owned. The server reuses one, so that a body that comes late costs no allocation.
#[derive(Default)]
pub(super) struct StoredHead {
    pub method: String,
    pub target: String,
    pub headers: Vec<u8>,
    pattern: String,
}

impl StoredHead {
    pub fn view(&self) -> HeadView<'_> {
        let StoredHead { method, target, headers, pattern } = self;
        HeadView { method, target, path: Target::split(target).path, headers, pattern }
    }
}

enum Text<'a> {
    Borrowed(HeadView<'a>),
    Owned(Rc<StoredHead>),
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn new(head: HeadView<'a>, body: Body<'a>, peer: Option<SocketAddr>) -> Self {
        Request { head: Text::Borrowed(head), body, peer, awaits_body: false }
    }

    /// For [`Handler::plan`](super::Handler::plan), when the body has yet to be read.
    pub(super) fn before_body(head: HeadView<'a>, peer: Option<SocketAddr>) -> Self {
        Request { awaits_body: true, ..Request::new(head, Body::default(), peer) }
    }

    pub(super) fn awaits_body(&self) -> bool {
        self.awaits_body
    }

    pub(super) fn routed_by<'b>(&'b self, pattern: &'b str) -> Request<'b> {
        let head = Text::Borrowed(HeadView { pattern, ..self.view() });
        Request { head, body: (&self.body).into(), ..*self }
    }

    #[inline]
    fn view(&self) -> HeadView<'_> {
        match &self.head {
            Text::Borrowed(view) => *view,
            Text::Owned(stored) => stored.view(),
        }
    }

    /// A copy that can move into a callback.
    pub fn to_owned(&self) -> Request<'static> {
        let view = self.view();
        let head = StoredHead {
            method: view.method.into(),
            target: view.target.into(),
            headers: view.headers.into(),
            pattern: view.pattern.into(),
        };
        let body = Body::from(&self.body).into_shared().into();
        Request { head: Text::Owned(Rc::new(head)), body, ..*self }
    }

    /// `GET`, `POST` and so on. Methods are case-sensitive.
    #[inline]
    pub fn method(&self) -> &str {
        self.view().method
    }

    /// The path and query as the client sent them.
    pub fn target(&self) -> &str {
        self.view().target
    }

    /// The path without the query, still percent-encoded.
    #[inline]
    pub fn path(&self) -> &str {
        self.view().path
    }

    /// The decoded value of `{name}` or `{*name}` in the route's pattern.
    ///
    /// It is the client's text: it may have `/` or `..` in it.
    pub fn param(&self, name: &str) -> Option<Cow<'_, str>> {
        let view = self.view();
        pattern::capture(view.pattern, view.path, name).map(url::decode)
    }

    /// A path parameter as a number or another type.
    ///
    /// # Errors
    /// A 400 that names the parameter; a 500 if the route has none of that name.
    pub fn parse_param<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, HttpError> {
        let text = self.param(name).ok_or_else(|| format!("the route has no {{{name}}}"))?;
        parse(name, &text)
    }

    /// The first decoded value of `name` in the query.
    pub fn query(&self, name: &str) -> Option<Cow<'_, str>> {
        self.query_pairs().find(|(found, _)| found == name).map(|(_, value)| value)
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

    /// Every name and value in the query, decoded as a browser's form is: `+` is a space, a stray
    /// `%` is itself, and bytes that are not UTF-8 become U+FFFD.
    pub fn query_pairs(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        url::query_pairs(Target::split(self.target()).query)
    }

    /// The first header called `name`, in any letter case, if it is UTF-8.
    /// [`headers`](Self::headers) has the others, as bytes.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(find_header(self.view().headers, name)?).ok()
    }

    /// Every header's name and value, in the order and letter case that they came in.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let lines = header_lines(self.view().headers);
        lines.filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, value)))
    }

    /// The host that the request is for: the target's if it is a whole URL, or else `Host`.
    pub fn host(&self) -> Option<&str> {
        Target::split(self.target()).authority.or_else(|| self.header("host"))
    }

    /// The body. In [`Handler::plan`](super::Handler::plan) it may not have been read yet.
    #[inline]
    pub fn body(&self) -> &Body<'a> {
        &self.body
    }

    /// The body as text.
    ///
    /// # Errors
    /// A 400 if it is not UTF-8.
    pub fn text(&self) -> Result<&str, HttpError> {
        str::from_utf8(&self.body)
            .map_err(|error| HttpError::new(400, format!("the body is not UTF-8: {error}")))
    }

    /// The client's address, or its proxy's. `None` if the connection is not TCP.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, HttpError> {
    text.parse().map_err(|why| HttpError::new(400, format!("{name} cannot be {text:?}: {why}")))
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method())
            .field("target", &self.target())
            .finish_non_exhaustive()
    }
}
