//! Forwarding, and the real client behind a proxy.

mod forwarded;
mod forwarding;
mod haproxy;
mod process;
mod protocol;

use lastcall::Router;
use lastcall::proxy::RealClient;

/// `/` answers with the client and its scheme.
fn describing() -> Router {
    Router::new().get("/", |_, req, res| {
        let client = RealClient::of(req);
        res.text(format!("{client} {}", if client.is_https() { "https" } else { "http" }));
    })
}
