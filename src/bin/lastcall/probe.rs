//! `lastcall probe`: a health check for images that have no curl.

use std::cell::Cell;
use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use lastcall::Loop;
use lastcall::client::{Client, ClientLimits, Response};

pub const DEFAULT_TARGET: &str = "/readyz";

/// From connecting to the end of the response.
const TIMEOUT: Duration = Duration::from_secs(3);
/// How much of a failing response's first line is shown.
const REASON_CHARS: usize = 200;

/// Asks for `target`, which is a URL, or a path on the server that `listen` describes.
pub fn run(target: &str, listen: &str) -> Result<String, Box<dyn Error>> {
    let url = url_of(target.trim(), listen)?;
    let response = fetch(&url)?;
    let status = response.status();
    // The range that Kubernetes passes.
    if (200..400).contains(&status) {
        return Ok(format!("answered {status}"));
    }
    let body = response.text();
    let reason: String = body.chars().take_while(|c| !c.is_control()).take(REASON_CHARS).collect();
    Err(format!("answered {status} {reason}").into())
}

fn url_of(target: &str, listen: &str) -> Result<String, &'static str> {
    if !target.starts_with('/') {
        let has_scheme = target.split('/').next().is_some_and(|first| first.ends_with(':'));
        return Ok(if has_scheme { target.into() } else { format!("http://{target}") });
    }
    let authority = listen.split(',').find_map(|address| authority_of(address.trim()));
    let authority = authority.ok_or("LISTEN has no TCP address to ask: give a whole URL")?;
    Ok(format!("http://{authority}{target}"))
}

/// Where a client on this machine finds one of `LISTEN`'s addresses, if it is a TCP one.
fn authority_of(address: &str) -> Option<String> {
    if let Ok(port) = address.parse::<u16>() {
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

fn fetch(url: &str) -> Result<Response, Box<dyn Error>> {
    let mut lp = Loop::new()?;
    let client = Client::new(ClientLimits::default());
    client.resolve(&lp, url)?;
    let outcome = Rc::new(Cell::new(None));
    let slot = Rc::clone(&outcome);
    client.get(url).total_timeout(TIMEOUT).send(&mut lp, move |_, result| slot.set(Some(result)));
    lp.run()?;
    Ok(outcome.take().ok_or("the loop ended before the call did")??)
}

#[cfg(test)]
mod tests {
    use super::url_of;

    #[test]
    fn a_path_goes_to_the_first_tcp_address_and_a_wildcard_is_loopback() {
        for (listen, authority) in [
            ("0.0.0.0:80", "127.0.0.1:80"),
            ("[::]:80", "[::1]:80"),
            (" , 8080 ,9090", "127.0.0.1:8080"),
            ("127.0.0.2:80", "127.0.0.2:80"),
            ("unix:/run/a.sock, localhost:80", "localhost:80"),
        ] {
            assert_eq!(url_of("/livez", listen), Ok(format!("http://{authority}/livez")));
        }
        assert!(url_of("/livez", "UNIX:/run/a.sock").is_err());
    }

    #[test]
    fn a_url_may_leave_out_its_scheme() {
        assert_eq!(url_of("HTTP://a:1/b", "80").unwrap(), "HTTP://a:1/b");
        assert_eq!(url_of("a:1/b?c=http://d", "80").unwrap(), "http://a:1/b?c=http://d");
    }
}
