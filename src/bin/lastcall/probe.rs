//! `lastcall probe`: a health check for images that have no curl.

use std::cell::Cell;
use std::error::Error;
use std::ffi::OsString;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::rc::Rc;
use std::time::Duration;

use lastcall::client::{Client, ClientLimits, Response};
use lastcall::proxy::TrustedProxies;
use lastcall::{Config, Loop};

/// From connecting to the end of the response.
const TIMEOUT: Duration = Duration::from_secs(3);
/// How much of a failing response's first line is shown.
const REASON_CHARS: usize = 200;

/// Asks for `target`, which is a URL, or a path on the server that `config` describes.
pub fn run(config: &Config, target: Option<OsString>) -> Result<String, Box<dyn Error>> {
    let target = target.as_ref().map_or("/readyz".into(), |it| it.to_string_lossy());
    let (target, client) = (target.trim(), Client::new(ClientLimits::default()));
    let url = match target.starts_with('/') {
        true => own_origin(&client, config)? + target,
        false => with_scheme(target),
    };
    let response = fetch(&client, &url)?;
    let status = response.status();
    // The range that Kubernetes passes.
    if (200..400).contains(&status) {
        return Ok(format!("answered {status}"));
    }
    let body = response.text();
    let reason: String = body.chars().take_while(|c| !c.is_control()).take(REASON_CHARS).collect();
    Err(format!("answered {status} {reason}").into())
}

fn with_scheme(url: &str) -> String {
    let has_scheme = url.split('/').next().is_some_and(|first| first.ends_with(':'));
    if has_scheme { url.into() } else { format!("http://{url}") }
}

/// Where the server of `config` is. It also makes `client` speak as that server expects.
fn own_origin(client: &Client, config: &Config) -> Result<String, Box<dyn Error>> {
    #[cfg(feature = "tls")]
    let has_certificate = config.tls_cert.is_some();
    #[cfg(not(feature = "tls"))]
    let has_certificate = false;
    let (scheme, authority) = first_tcp_address(&config.listen, has_certificate)
        .ok_or("LISTEN has no TCP address to ask: give a whole URL")?;
    #[cfg(feature = "tls")]
    client.use_tls_config(crate::any_certificate::client_config());
    if config.proxy_protocol && is_trusted(&authority, &config.trusted_proxies.parse()?)? {
        client.send_proxy_header();
    }
    Ok(format!("{scheme}://{authority}"))
}

/// Whether a connection from here to `authority` comes from one of `proxies`. Connecting a UDP
/// socket sends nothing, and shows which address the system would use.
fn is_trusted(authority: &str, proxies: &TrustedProxies) -> Result<bool, Box<dyn Error>> {
    let server = authority.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    let server = server.ok_or("LISTEN's name has no address")?;
    let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
    socket.connect(server)?;
    Ok(proxies.contains(socket.local_addr()?.ip()))
}

fn first_tcp_address(listen: &str, has_tls: bool) -> Option<(String, String)> {
    listen.split(',').map(without_scheme).find_map(|(scheme, address)| {
        let scheme = scheme.unwrap_or(if has_tls { "https" } else { "http" });
        Some((scheme.to_ascii_lowercase(), authority_of(address)?))
    })
}

/// Parts one of `LISTEN`'s addresses from its `http://` or `https://`.
pub fn without_scheme(address: &str) -> (Option<&str>, &str) {
    let address = address.trim().trim_end_matches('/');
    let written = address.split_once("://").filter(|(it, _)| !it.eq_ignore_ascii_case("unix"));
    written.map_or((None, address), |(scheme, rest)| (Some(scheme), rest))
}

/// Where a client on this machine finds one of `LISTEN`'s addresses, if it is a TCP one.
pub fn authority_of(address: &str) -> Option<String> {
    let port = address.strip_prefix(':').or(address.strip_prefix("*:")).unwrap_or(address);
    if let Ok(port) = port.parse::<u16>() {
        return Some(SocketAddr::from((Ipv4Addr::LOCALHOST, port)).to_string());
    }
    let Ok(mut literal) = address.parse::<SocketAddr>() else {
        let (host, _port) = address.split_once(':')?;
        return (!host.eq_ignore_ascii_case("unix")).then(|| address.into());
    };
    if literal.ip().is_unspecified() {
        let is_v4 = literal.is_ipv4();
        literal.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    Some(literal.to_string())
}

fn fetch(client: &Client, url: &str) -> Result<Response, Box<dyn Error>> {
    let mut lp = Loop::new()?;
    client.resolve(&lp, url)?;
    let outcome = Rc::new(Cell::new(None));
    let slot = Rc::clone(&outcome);
    client.get(url).total_timeout(TIMEOUT).send(&mut lp, move |_, result| slot.set(Some(result)));
    lp.run()?;
    Ok(outcome.take().ok_or("the loop ended before the call did")??)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_goes_to_the_first_tcp_address_and_a_wildcard_is_loopback() {
        for (listen, authority) in [
            ("0.0.0.0:80", "127.0.0.1:80"),
            ("[::]:80", "[::1]:80"),
            (":80", "127.0.0.1:80"),
            (" , 8080 ,9090", "127.0.0.1:8080"),
            ("127.0.0.2:80", "127.0.0.2:80"),
            ("unix:/run/a.sock, localhost:80", "localhost:80"),
        ] {
            assert_eq!(first_tcp_address(listen, false), Some(("http".into(), authority.into())));
        }
        assert_eq!(first_tcp_address("UNIX:/run/a.sock, unix:///b, http://unix:/c", false), None);
    }

    #[test]
    fn with_a_certificate_only_an_address_that_says_so_is_plain() {
        let scheme = |listen| first_tcp_address(listen, true).unwrap().0;
        assert_eq!([scheme("443,http://80"), scheme("HTTP://[::]:80/,443")], ["https", "http"]);
    }

    #[test]
    fn a_url_may_leave_out_its_scheme() {
        assert_eq!(with_scheme("HTTP://a:1/b"), "HTTP://a:1/b");
        assert_eq!(with_scheme("a:1/b?c=http://d"), "http://a:1/b?c=http://d");
    }
}
