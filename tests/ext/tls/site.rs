//! The rig of the HTTP tests, with TLS on its listener.

use lastcall::tls::Tls;
use lastcall::tls::rustls::ClientConfig;
use lastcall::{Limits, Router};

use super::authority::{Authority, Secure};
use crate::http::rig::{Rig, Turning, limits};

pub struct Site {
    pub rig: Rig,
    pub ca: Authority,
}

impl Site {
    pub fn new() -> Site {
        Site::start(|_| {}, Router::new())
    }

    pub fn start(change: impl FnOnce(&mut Limits), routes: Router) -> Site {
        let ca = Authority::new();
        let tls = Tls::from_files(ca.path("localhost.pem"), ca.path("localhost.key")).unwrap();
        Site::with_tls(ca, &tls, limits(change), routes)
    }

    pub fn with_tls(ca: Authority, tls: &Tls, limits: Limits, routes: Router) -> Site {
        Site { rig: Rig::start_with("127.0.0.1:0", |it| it.with_tls(tls), limits, routes), ca }
    }

    /// A client that has connected, and sent nothing.
    pub fn dial_as(&self, config: ClientConfig) -> Secure<Turning> {
        Secure::new(config, self.rig.connect().stream.into_inner())
    }

    pub fn dial(&self) -> Secure<Turning> {
        self.dial_as(self.ca.client())
    }

    pub fn connect(&self) -> Secure<Turning> {
        let mut client = self.dial();
        client.shake_hands();
        client
    }

    /// A client that has sent its `ClientHello`, and not read the answer.
    pub fn half_shaken(&self) -> Secure<Turning> {
        let mut client = self.dial();
        let hello = client.seal("");
        client.send_raw(&hello);
        client
    }

    pub fn buffered_bytes(&self) -> u64 {
        self.rig.server.buffered_bytes(&self.rig.lp())
    }
}
