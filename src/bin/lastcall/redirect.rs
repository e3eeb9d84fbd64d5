//! `--redirect-to-https`: a request that did not come over TLS is sent to the listener that has it.

use std::cell::Cell;
use std::net::{Ipv6Addr, SocketAddr};

use lastcall::proxy::RealClient;
use lastcall::{ConfigError, HttpError, Plan, Request};

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

#[derive(Default)]
pub struct Redirect {
    /// `None` for a Unix socket.
    https_port: Cell<Option<u16>>,
    has_usual_http: Cell<bool>,
}

impl Redirect {
    /// Only the server knows where it listens, as a port may be 0 or come from systemd.
    pub fn aim(&self, urls: &[String]) -> Result<(), ConfigError> {
        let secure = || urls.iter().filter(|url| url.starts_with("https:"));
        let mut plain = urls.iter().filter(|url| !url.starts_with("https:"));
        if [0, urls.len()].contains(&secure().count()) {
            let needs = "a certificate (TLS_CERT), and an address with TLS beside a plain one, \
                         as in --listen :443,http://:80";
            return Err(ConfigError::new("REDIRECT_TO_HTTPS", "on", needs));
        }
        self.https_port
            .set(secure().filter_map(|it| port_of(it)).min_by_key(|&it| it != HTTPS_PORT));
        self.has_usual_http.set(plain.any(|it| port_of(it) == Some(HTTP_PORT)));
        Ok(())
    }

    /// It acts on the head, so that no body is sent in the clear for nothing.
    pub fn plan(&self, head: &Request, has_probes: bool) -> Plan {
        // To a health check a redirect is a success, so it would hide a drain.
        let is_probe = has_probes && matches!(head.path(), "/readyz" | "/livez");
        if is_probe || RealClient::of(head).is_https() {
            return Plan::buffer();
        }
        Plan::refuse(match self.location(head) {
            // Unlike 301, it has the client keep its method and its body.
            Some(url) => HttpError::new(308, "this site uses HTTPS").header("Location", url),
            None => HttpError::new(400, "this site uses HTTPS, and Host is no name to redirect to"),
        })
    }

    fn location(&self, head: &Request) -> Option<String> {
        let (host, asked_port) = split_host(RealClient::host_asked_for(head)?)?;
        // Whatever brought port 80 to another port of ours, as Docker does, will bring 443 too.
        let is_mapped = asked_port == HTTP_PORT && !self.has_usual_http.get();
        let port = self.https_port.get().filter(|&it| it != HTTPS_PORT && !is_mapped);
        let port = port.map(|it| format!(":{it}")).unwrap_or_default();
        let path = if head.path().starts_with('/') { head.path() } else { "/" };
        let query = head.target().find('?').map_or("", |at| &head.target()[at..]);
        Some(format!("https://{host}{port}{path}{query}"))
    }
}

fn port_of(url: &str) -> Option<u16> {
    Some(url.split_once("://")?.1.parse::<SocketAddr>().ok()?.port())
}

/// `None` unless it is a plain name or an address, which no browser can read as another host.
fn split_host(text: &str) -> Option<(&str, u16)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (text, HTTP_PORT),
    };
    let is_valid = match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it)),
    };
    (is_valid && !host.is_empty()).then_some((host, port))
}
