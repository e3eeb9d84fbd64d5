//! Starting the servers, with what the settings ask of them.

use std::io;

use super::Lifecycle;
use crate::sockets::{Protocol, address, connections_that_fit};
use crate::{ConfigError, Handler, Limits, Listener, Loop, Server};

impl Lifecycle {
    /// Serves `handler` on [`Config::listen`](crate::Config::listen), with the limits, the
    /// certificate and the proxies of the settings. Sockets from systemd take the place of those
    /// addresses. For another address, [`bind`](Self::bind) it, start a [`Server`] and
    /// [`manage`](Self::manage) that.
    ///
    /// It raises the process's soft limit on descriptors to allow two for each connection. If the
    /// hard limit is too low for that, it takes fewer connections.
    ///
    /// # Errors
    /// If an address cannot be bound. It has then done [`abandon_start`](Self::abandon_start), so
    /// returning the error from `main` leaves no resource open.
    pub fn serve(&self, lp: &mut Loop, handler: impl Handler) -> io::Result<Server> {
        self.serve_boxed(lp, Box::new(handler))
    }

    fn serve_boxed(&self, lp: &mut Loop, handler: Box<dyn Handler>) -> io::Result<Server> {
        let server = self.start_server(lp, handler);
        let server = server.inspect_err(|error| self.abandon_start(lp, error))?;
        self.manage(lp, server);
        Ok(server)
    }

    fn start_server(&self, lp: &mut Loop, handler: Box<dyn Handler>) -> io::Result<Server> {
        if address::ask_for_tls(&self.config().listen) && !self.has_tls() {
            let why = "LISTEN has an https:// address, so TLS_CERT must be set";
            return Err(ConfigError(why.into()).into());
        }
        let listeners = self.0.listeners.claim_main(&self.config().listen)?;
        let listeners = listeners.into_iter().map(|it| self.add_tls(self.add_preamble(it)));
        let (limits, handler) = (self.limits_that_fit()?, self.add_middleware(handler));
        Server::start_boxed(lp, listeners.collect(), limits, handler)
    }

    /// Makes `server` part of the shutdown. If that has begun, the server catches up with it, so
    /// after the drain it is closed at once.
    pub fn manage(&self, lp: &mut Loop, server: Server) {
        self.shutdown().manage(lp, server);
    }

    /// Like [`Listener::bind`], for a further server to [`manage`](Self::manage). Where systemd or
    /// a predecessor has passed in a listener for an address, it takes that one, and a
    /// [hot restart](Self::enable_hot_restart) passes them all on.
    ///
    /// Call it before [`serve`](Self::serve), which takes all of systemd's that are left.
    ///
    /// # Errors
    /// The error names the address that failed.
    pub fn bind(&self, addresses: &str) -> io::Result<Vec<Listener>> {
        let listeners = self.0.listeners.claim(addresses, Protocol::Stream)?;
        Ok(listeners.into_iter().map(|it| self.add_tls(it)).collect())
    }

    /// With no more connections than can each have a file open or call another server. A client that
    /// waits to be accepted loses nothing, but one that has taken the last descriptor gets 503.
    pub(super) fn limits_that_fit(&self) -> io::Result<Limits> {
        let mut limits = self.config().limits.clone();
        limits.max_connections = connections_that_fit(limits.max_connections)?;
        self.0.max_connections.set(limits.max_connections);
        Ok(limits)
    }

    pub(super) fn warn_of_fewer_connections(&self) {
        let (most, wanted) = (self.0.max_connections.get(), self.config().limits.max_connections);
        // Nobody asked for the default, and half of it is still thousands.
        let is_default = wanted == Limits::default().max_connections;
        let enough = if is_default { wanted / 2 } else { wanted };
        if most < enough {
            log::warn!(
                "MAX_CONNECTIONS is {most}, not {wanted}, as each may need two descriptors; \
                 for more, raise their hard limit (ulimit -Hn, LimitNOFILE)"
            );
        }
    }

    /// The certificate does not reach a server whose listeners the program has bound by itself.
    pub(super) fn check_certificate_is_used(&self, lp: &Loop) -> Result<(), ConfigError> {
        if !self.has_tls() || !self.0.listeners.claimed().is_empty() {
            return Ok(());
        }
        let urls = Vec::from_iter(self.shutdown().servers().into_iter().flat_map(|it| it.urls(lp)));
        if !urls.is_empty() && !urls.iter().any(|url| url.starts_with("https:")) {
            let cure = "get its listeners from Lifecycle::serve or Lifecycle::bind";
            return Err(ConfigError(format!("TLS is on, but {} would be plain: {cure}", urls[0])));
        }
        Ok(())
    }
}
