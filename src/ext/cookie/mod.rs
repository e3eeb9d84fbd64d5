//! Cookies: [`Request::cookie`] reads one and [`Responder::set_cookie`] sets or removes one.
//!
//! It needs the Cargo [feature](crate#features) `cookie`.
//!
//! ```
//! use lastcall::{Router, cookie::Cookie};
//!
//! let routes = Router::new()
//!     .get("/theme", |_, req, res| res.text(req.cookie("theme").unwrap_or("light".into())))
//!     .put("/theme", |_, req, res| {
//!         res.set_cookie(Cookie::new("theme", req.text()?))?.status(204).end();
//!         Ok(())
//!     })
//!     .delete("/theme", |_, _, res| {
//!         res.set_cookie(Cookie::removal("theme"))?.status(204).end();
//!         Ok(())
//!     });
//! ```

use std::borrow::Cow;
use std::time::Duration;
use std::{fmt, str};

use crate::proto::syntax::is_token;
use crate::proto::url;
use crate::{HttpError, Request, Responder};

/// Browsers silently drop a cookie whose name and value are longer.
const MAX_COOKIE_BYTES: usize = 4096;

/// A cookie for [`Responder::set_cookie`].
///
/// By default it is `Path=/; SameSite=Lax; HttpOnly; Secure`, and lasts until the browser closes.
/// **Browsers take a `Secure` cookie only over HTTPS,** though some also do from `localhost`. On
/// plain HTTP, say [`secure(false)`](Self::secure).
///
/// ```
/// use std::time::Duration;
/// use lastcall::cookie::{Cookie, SameSite};
///
/// let cookie = Cookie::new("user", "Zoë; admin")
///     .max_age(Duration::from_secs(3600))
///     .same_site(SameSite::Strict);
/// assert_eq!(
///     cookie.header_value().unwrap(),
///     "user=Zo%C3%AB%3B%20admin; Path=/; Max-Age=3600; SameSite=Strict; HttpOnly; Secure"
/// );
/// ```
#[derive(Clone)]
#[must_use]
pub struct Cookie {
    name: String,
    value: String,
    path: String,
    domain: Option<String>,
    max_age: Option<Duration>,
    same_site: SameSite,
    is_http_only: bool,
    is_secure: bool,
}

/// Whether a browser sends a cookie with a request that another site has caused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SameSite {
    /// Never.
    Strict,
    /// Only with a GET that leaves that site, as when the user follows a link.
    #[default]
    Lax,
    /// Always. The cookie must be `Secure`.
    None,
}

impl Cookie {
    /// The value can be any text. It is percent-encoded, and [`Request::cookie`] decodes it.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Cookie {
        Cookie {
            name: name.into(),
            value: value.into(),
            path: "/".into(),
            domain: None,
            max_age: None,
            same_site: SameSite::default(),
            is_http_only: true,
            is_secure: true,
        }
    }

    /// Has the browser delete the cookie called `name`. Give it the same [`path`](Self::path),
    /// [`domain`](Self::domain) and [`secure`](Self::secure) as that cookie had.
    pub fn removal(name: impl Into<String>) -> Cookie {
        Cookie::new(name, "").max_age(Duration::ZERO)
    }

    /// Has it sent only for this path and those below it.
    pub fn path(self, path: impl Into<String>) -> Cookie {
        Cookie { path: path.into(), ..self }
    }

    /// Has it sent to this domain and all of its subdomains, and not only to this host.
    pub fn domain(self, domain: impl Into<String>) -> Cookie {
        Cookie { domain: Some(domain.into()), ..self }
    }

    /// Has it last this long, in whole seconds. The browser does the counting, so the server's clock
    /// need not be right.
    pub fn max_age(self, max_age: Duration) -> Cookie {
        Cookie { max_age: Some(max_age), ..self }
    }

    /// Chooses whether it is sent with requests that other sites cause.
    pub fn same_site(self, same_site: SameSite) -> Cookie {
        Cookie { same_site, ..self }
    }

    /// `false` lets the page's scripts read it.
    pub fn http_only(self, is_http_only: bool) -> Cookie {
        Cookie { is_http_only, ..self }
    }

    /// `false` lets it travel over plain HTTP.
    pub fn secure(self, is_secure: bool) -> Cookie {
        Cookie { is_secure, ..self }
    }

    /// The value of its `Set-Cookie` header, for [`HttpError::header`], say.
    ///
    /// # Errors
    /// As for [`Responder::set_cookie`].
    pub fn header_value(&self) -> Result<String, HttpError> {
        let mut header = format!("{}=", self.name);
        url::push_escaped(&mut header, &self.value, &url::UNRESERVED);
        if let Some(fault) = self.fault(header.len() - "=".len()) {
            let name = &self.name;
            return Err(HttpError::internal(format!("cannot set the cookie {name:?}: {fault}")));
        }
        let attributes = [
            Some(format!("Path={}", self.path)),
            self.domain.as_ref().map(|domain| format!("Domain={domain}")),
            self.max_age.map(|max_age| format!("Max-Age={}", max_age.as_secs())),
            Some(format!("SameSite={:?}", self.same_site)),
            self.is_http_only.then(|| "HttpOnly".into()),
            self.is_secure.then(|| "Secure".into()),
        ];
        attributes.iter().flatten().for_each(|attribute| header.extend(["; ", attribute]));
        Ok(header)
    }

    /// Why a browser would drop it or misread it, and tell nobody.
    fn fault(&self, size: usize) -> Option<&'static str> {
        let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_graphic() && it != b';');
        let has_prefix = |prefix| self.name.to_ascii_lowercase().starts_with(prefix);
        let is_for_whole_host = self.path == "/" && self.domain.is_none();
        Some(if !is_token(self.name.as_bytes()) {
            "its name is empty, or has a space, a separator or a character that is not ASCII"
        } else if size > MAX_COOKIE_BYTES {
            "its name and encoded value are over 4096 bytes"
        } else if !self.path.starts_with('/') || !is_plain(&self.path) {
            "its path must start with / and be percent-encoded, with no semicolon"
        } else if !self.domain.as_deref().is_none_or(is_plain) {
            "its domain is not a host's name"
        } else if self.same_site == SameSite::None && !self.is_secure {
            "SameSite=None needs Secure"
        } else if has_prefix("__secure-") && !self.is_secure {
            "a name that starts with __Secure- needs Secure"
        } else if has_prefix("__host-") && !(self.is_secure && is_for_whole_host) {
            "a name that starts with __Host- needs Secure, Path=/ and no Domain"
        } else {
            return None;
        })
    }
}

/// Without the value, which is often a secret.
impl fmt::Debug for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cookie").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Responder {
    /// Adds a `Set-Cookie` header. Call it once for each cookie.
    ///
    /// It is not sent if the handler goes on to fail. For a cookie that goes with an error, see
    /// [`Cookie::header_value`].
    ///
    /// `SameSite::None`, and a name that starts with `__Secure-` or `__Host-`, need `secure`. A
    /// `__Host-` cookie must also have no domain, and the path `/`.
    ///
    /// # Errors
    /// A 500, whose cause is logged, for a cookie that browsers would silently drop: one that is over
    /// 4096 bytes, has a bad name, path or domain, or has attributes that contradict each other.
    pub fn set_cookie(self, cookie: Cookie) -> Result<Responder, HttpError> {
        Ok(self.header("Set-Cookie", cookie.header_value()?))
    }
}

impl Request<'_> {
    /// The decoded value of the cookie called `name`, in exactly that letter case.
    ///
    /// If there are several, this is the first, which is the one with the longest `Path`.
    ///
    /// A browser also sends the cookies of other applications on the same host. So one that has no
    /// `=` or is not UTF-8 is left out, and does no harm to the rest.
    pub fn cookie(&self, name: &str) -> Option<Cow<'_, str>> {
        let headers = self.headers().filter(|(name, _)| name.eq_ignore_ascii_case("cookie"));
        let pairs = headers.flat_map(|(_, value)| value.split(|&byte| byte == b';'));
        pairs.filter_map(parse_pair).find(|(found, _)| *found == name).map(|(_, value)| value)
    }
}

/// The name is never decoded, and loses only ASCII spaces. Otherwise `%5F_Host-id`, which anyone
/// may set, could pass for `__Host-id`, which a browser guards.
fn parse_pair(pair: &[u8]) -> Option<(&str, Cow<'_, str>)> {
    let (name, value) = str::from_utf8(pair).ok()?.split_once('=')?;
    let value = value.trim_ascii();
    let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Some((name.trim_ascii(), url::decode(unquoted.unwrap_or(value))))
}
