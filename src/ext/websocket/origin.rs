//! Which pages may open a WebSocket (RFC 6455, section 10.2).
//!
//! CORS does not cover WebSockets. A browser lets any page open one to any server, with the user's
//! cookies and from inside the user's network, and only says in `Origin` whose page it was.

use crate::content_type::excerpt;
use crate::cors::origin::{self, Origins};
use crate::proxy::RealClient;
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
    let Some(host) = RealClient::host_asked_for(req) else { return false };
    let is_with = |scheme| origin::parse(&format!("{scheme}://{host}")).as_deref() == Some(origin);
    is_with("https") || !RealClient::of(req).is_https() && is_with("http")
}

fn refusal(origin: &str, req: &Request) -> HttpError {
    let (origin, host) = (excerpt(origin), RealClient::host_asked_for(req).unwrap_or_default());
    let why = format!(
        "a page from {origin:?} may not open a WebSocket to {:?}: list its origin in \
         Endpoint::allow_origins, or have a proxy in between pass on the browser's Host",
        excerpt(host)
    );
    HttpError::new(403, why)
}
