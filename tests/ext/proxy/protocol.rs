//! The PROXY protocol, byte for byte.

use lastcall::proxy::{ProxyHeader, TrustedProxies};
use lastcall::{Limits, Router};

use super::describing;
use crate::http::rig::Rig;
use crate::support::client::get;

pub const V1: &[u8] = b"PROXY TCP4 192.0.2.1 198.51.100.1 4711 443\r\n";
const IPV4_ENDS: [u8; 12] = [192, 0, 2, 1, 198, 51, 100, 1, 0x12, 0x67, 1, 187];

fn v2(command: u8, family: u8, parts: &[&[u8]]) -> Vec<u8> {
    let rest = parts.concat();
    let length = (rest.len() as u16).to_be_bytes();
    [b"\r\n\r\n\0\r\nQUIT\n", &[command, family][..], &length, &rest].concat()
}

fn start(trusted: &str) -> Rig {
    let trusted: TrustedProxies = trusted.parse().unwrap();
    let routes =
        Router::new().fallback(trusted.around(describing())).get("/ends", |_, req, res| {
            let header = req.connection().get::<ProxyHeader>().unwrap();
            res.text(format!("{} {}", req.peer().unwrap().ip(), header.destination.unwrap()));
        });
    Rig::start_with("0", |it| it.with_proxy_protocol(&trusted), Limits::default(), routes)
}

#[test]
fn every_kind_of_header_is_read_wherever_it_is_split() {
    let rig = start("127.0.0.1");
    let ipv6 = "2001:db8::1".parse::<std::net::Ipv6Addr>().unwrap().octets();
    let (padding, ssl) = ([4, 0, 2, 0, 0], [0x20, 0, 5, 1, 0, 0, 0, 0]);
    for (header, client) in [
        (V1.to_vec(), "192.0.2.1:4711 http"),
        (b"PROXY TCP6 2001:db8::1 ::1 4711 443\r\n".to_vec(), "[2001:db8::1]:4711 http"),
        (b"PROXY TCP6 ::ffff:192.0.2.1 ::1 4711 443\r\n".to_vec(), "192.0.2.1:4711 http"),
        (b"PROXY UNKNOWN\r\n".to_vec(), "127.0.0.1:"),
        (b"PROXY UNKNOWN ::1 ::1 1 2\r\n".to_vec(), "127.0.0.1:"),
        (v2(0x21, 0x11, &[&IPV4_ENDS]), "192.0.2.1:4711 http"),
        (v2(0x21, 0x11, &[&IPV4_ENDS, &padding, &ssl]), "192.0.2.1:4711 https"),
        (v2(0x21, 0x21, &[&ipv6, &ipv6, &IPV4_ENDS[8..]]), "[2001:db8::1]:4711 http"),
        (v2(0x20, 0x00, &[]), "127.0.0.1:"),
        (v2(0x20, 0x11, &[&IPV4_ENDS]), "127.0.0.1:"),
        (v2(0x21, 0x31, &[&[b'a'; 216]]), "127.0.0.1:"),
    ] {
        let bytes = [&header, get("/").as_bytes()].concat();
        for split in 0..=header.len() + 1 {
            let mut peer = rig.send(&bytes[..split]);
            let seen = peer.send(&bytes[split..]).response();
            let is_exact = client.ends_with(':') || seen.text() == client;
            assert!(seen.text().starts_with(client) && is_exact, "{} at {split}", seen.text());
        }
    }
}

#[test]
fn the_header_holds_for_every_request_and_the_peer_stays_the_proxy() {
    let rig = start("127.0.0.1");
    let mut peer = rig.send(V1);
    assert_eq!(peer.get("/ends").text(), "127.0.0.1 198.51.100.1:443");
    assert_eq!(peer.get("/").text(), "192.0.2.1:4711 http");
}

#[test]
fn a_header_that_is_missing_bad_or_too_long_gets_400() {
    let rig = start("127.0.0.1");
    for (header, cause) in [
        (Vec::new(), "must begin with a PROXY protocol header"),
        (b"PROXY TCP4 192.0.2.1 198.51.100.1 4711\r\n".to_vec(), "not valid"),
        (b"PROXY TCP4 192.0.2.1 198.51.100.1 65536 1\r\n".to_vec(), "not valid"),
        (b"PROXY TCP4 host 198.51.100.1 1 1\r\n".to_vec(), "not valid"),
        (b"PROXY \r\n".to_vec(), "not valid"),
        ([&b"PROXY UNKNOWN "[..], &[b'a'; 100]].concat(), "too long"),
        (v2(0x31, 0x11, &[&IPV4_ENDS]), "not valid"),
        (v2(0x21, 0x11, &[&IPV4_ENDS[..11]]), "not valid"),
        (v2(0x21, 0x11, &[&IPV4_ENDS, &[0; 5000]]), "too long"),
    ] {
        rig.send([&header, get("/").as_bytes()].concat()).expect_last(400, cause);
    }
    assert_eq!(rig.seen().ran, [""; 0]);
}

#[test]
fn a_client_cannot_name_itself() {
    let rig = start("10.0.0.0/8");
    assert!(rig.connect().get("/").text().starts_with("127.0.0.1:"));
    rig.send([V1, get("/").as_bytes()].concat()).expect_last(400, "");

    // Nor through a proxy that passes its bytes on.
    let rig = start("127.0.0.1");
    rig.send([V1, V1, get("/").as_bytes()].concat()).expect_last(400, "");
    let claim = "GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 203.0.113.9\r\n\r\n";
    rig.send(V1).send(claim).expect(200, "192.0.2.1:4711");
    rig.send("PROXY UNKNOWN\r\n").send(claim).expect(200, "127.0.0.1:");
    start("127.0.0.1, 192.0.2.1").send(V1).send(claim).expect(200, "203.0.113.9");
}

#[test]
fn the_headers_timeout_bounds_it() {
    let rig = start("127.0.0.1");
    let mut slow = rig.send(&V1[..10]);
    rig.advance(9999);
    assert!(slow.send(&V1[10..20]).is_quiet());
    rig.advance(1);
    slow.expect_eof();
}

#[test]
fn a_drain_waits_for_half_a_header_but_not_for_a_client_that_is_silent_behind_a_whole_one() {
    let rig = start("127.0.0.1");
    let (mut half, silent) = (rig.send(&V1[..3]), rig.send(V1));
    rig.close();
    rig.advance(5000);
    silent.expect_eof();
    half.send(&V1[3..]);
    rig.advance(249);
    half.send(get("/"));
    half.expect_last(200, "192.0.2.1");
    assert_eq!(rig.finish(), 0);
}

#[cfg(feature = "tls")]
#[test]
#[ignore = "needs openssl"]
fn it_comes_before_tls_even_in_the_same_packet() {
    use crate::ext::tls::authority::Authority;
    use crate::ext::tls::site::Site;

    let (ca, trusted) = (Authority::new(), "127.0.0.1".parse().unwrap());
    let tls = lastcall::tls::Tls::from_files(ca.path("localhost.pem"), ca.path("localhost.key"));
    let tls = tls.unwrap();
    let prepare = |it: lastcall::Listener| it.with_tls(&tls).with_proxy_protocol(&trusted);
    let site = Site { rig: Rig::start_with("0", prepare, Limits::default(), describing()), ca };
    for split in [0, 7, V1.len(), V1.len() + 3] {
        let mut client = site.dial();
        let bytes = [V1, &client.seal("")].concat();
        client.send_raw(&bytes[..split]).send_raw(&bytes[split..]);
        assert_eq!(client.get("/").text(), "192.0.2.1:4711 https");
    }
}
