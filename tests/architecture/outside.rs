//! The proxy needs only the public API: this compiles its source as part of another crate.
//!
//! Here `crate::` is this file, which has nothing but what the library gives any user.

#![allow(
    hidden_glob_reexports,
    reason = "`proxy` and `Listener` stand in for those of the library"
)]

pub use lastcall::*;

#[allow(dead_code, unused_imports, missing_docs, reason = "only a part of it is called here")]
#[path = "../../src/ext/proxy/mod.rs"]
mod proxy;

/// The proxy adds a method to `Listener`, which Rust allows only in the crate that has the type.
#[allow(dead_code, reason = "as above")]
struct Listener(lastcall::Listener);

impl Listener {
    #[allow(dead_code, reason = "as above")]
    fn with_preamble(self, preamble: impl Preamble + 'static) -> Listener {
        Listener(self.0.with_preamble(preamble))
    }
}

#[test]
fn a_proxy_that_is_built_outside_the_library_forwards_a_request() {
    let mut lp = Loop::new().unwrap();
    let routes = Router::new().get("/", |_, req, res| res.text(req.header("via").unwrap_or("-")));
    let upstream = Server::listen(&mut lp, "127.0.0.1:0", routes).unwrap();
    let url = format!("http://{}", upstream.local_addr(&lp).unwrap());
    let proxy = proxy::Proxy::new(&url, proxy::ProxyLimits::default()).unwrap();
    let response = testing::TestClient::new(&mut lp, proxy).unwrap().get(&mut lp, "/").unwrap();
    assert_eq!(response.text(), "1.1 lastcall");
}
