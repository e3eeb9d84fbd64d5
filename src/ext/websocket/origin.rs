//! Which pages may open a WebSocket (RFC 6455, section 10.2).
//!
//! CORS does not cover WebSockets. A browser lets any page open one to any server, with the user's
//! cookies and from inside the user's network, and only says in `Origin` whose page it was.

use crate::common::excerpt;
use crate::common::origin::{self, Origins};
use crate::{HttpError, Request};

/// A request with no `Origin` is not from a page, and passes.
pub(super) fn check(req: &Request, others: &Origins) -> Result<(), HttpError> {
    let mut origins = super::handshake::values(req, "origin").map(String::from_utf8_lossy);
    match origins.find(|it| !is_allowed(it, req, others)) {
        Some(foreign) => Err(refusal(&foreign, req)),
        None => Ok(()),
    }
}

fn is_allowed(origin: &str, req: &Request, others: &Origins) -> bool {
    // `null` is no origin, so only `*` allows it.
    let origin = origin::parse(origin);
    others.allowing(origin.as_deref()).is_some() || origin.is_some_and(|it| is_ours(&it, req))
}

/// A request that looks plain may have come through a proxy that took off its TLS, so `https` always
/// passes. But a plain page, which anyone on the network can alter, must not reach a secure server.
fn is_ours(origin: &str, req: &Request) -> bool {
    let Some(host) = host_asked_for(req) else { return false };
    let is_with = |scheme| origin::parse(&format!("{scheme}://{host}")).as_deref() == Some(origin);
    is_with("https") || !is_https(req) && is_with("http")
}

fn host_asked_for<'a>(req: &'a Request) -> Option<&'a str> {
    #[cfg(feature = "proxy")]
    return crate::proxy::RealClient::host_asked_for(req);
    #[cfg(not(feature = "proxy"))]
    req.host()
}

#[cfg_attr(not(any(feature = "proxy", feature = "tls")), expect(unused_variables))]
fn is_https(req: &Request) -> bool {
    #[cfg(feature = "proxy")]
    return crate::proxy::RealClient::of(req).is_https();
    #[cfg(all(not(feature = "proxy"), feature = "tls"))]
    return req.connection().get::<crate::tls::Session>().is_some();
    #[cfg(not(any(feature = "proxy", feature = "tls")))]
    false
}

fn refusal(origin: &str, req: &Request) -> HttpError {
    let (origin, host) = (excerpt(origin), host_asked_for(req).unwrap_or_default());
    let why = format!(
        "a page from {origin:?} may not open a WebSocket to {:?}: list its origin in \
         Endpoint::allow_origins, or have a proxy in between pass on the browser's Host",
        excerpt(host)
    );
    HttpError::new(403, why)
}
