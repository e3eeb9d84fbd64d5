//! Requests and responses through TLS, and what a handler learns of it.

use std::fs::File;
use std::io::Read;

use lastcall::files::Files;
use lastcall::proxy::RealClient;
use lastcall::tls::rustls::ServerConfig;
use lastcall::tls::rustls::server::WebPkiClientVerifier;
use lastcall::tls::rustls::version::{TLS12, TLS13};
use lastcall::tls::{Session, Tls, provider, read_pem_files};
use lastcall::{Ending, Limits, Listener, Loop, Router, Server};

use super::authority::{Authority, NEW_KEY};
use super::site::Site;
use crate::http::rig::{FLOOD_BYTES, Rig};
use crate::support::assert_has;
use crate::support::client::{get, post};
use crate::support::folder::Folder;

fn describing() -> Router {
    Router::new().get("/", |_, req, res| {
        let is_https = RealClient::of(req).is_https();
        res.text(req.connection().get::<Session>().map_or(format!("plain {is_https}"), |it| {
            let names = ["sensor", "localhost"].map(|name| it.client_is_named(name));
            format!("{is_https} {} {names:?}", it.client_certificate().is_some())
        }));
    })
}

#[test]
#[ignore = "needs openssl"]
fn both_versions_are_served_and_alpn_never_picks_http_2() {
    let site = Site::start(|_| {}, describing());
    for version in [&TLS12, &TLS13] {
        let mut config = site.ca.trusting(&[version]).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let mut client = site.dial_as(config);
        assert_eq!(client.get("/").text(), "true false [false, false]");
        assert_eq!(client.session().protocol_version(), Some(version.version));
        assert_eq!(client.session().alpn_protocol(), Some(&b"http/1.1"[..]));
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_handler_sees_the_clients_certificate_and_a_client_with_none_is_told_why() {
    let ca = Authority::new();
    ca.issue("sensor", &format!("{NEW_KEY} -keyout sensor.key"), "ca");
    let own = read_pem_files(ca.path("localhost.pem"), ca.path("localhost.key")).unwrap();
    let clients =
        WebPkiClientVerifier::builder_with_provider(ca.roots(), provider()).build().unwrap();
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = builder.unwrap().with_client_cert_verifier(clients).with_cert_resolver(own);
    let sensor = ca.certificate("sensor.pem");
    let routes = describing().get("/same", move |_, req, res| {
        let session = req.connection().get::<Session>().unwrap();
        res.text((session.client_certificate() == Some(&sensor)).to_string());
    });
    let site = Site::with_tls(ca, &Tls::new(config), Limits::default(), routes);

    let mut known = site.dial_as(site.ca.client_called("sensor"));
    assert_eq!(known.get("/").text(), "true true [true, false]");
    assert_eq!(known.get("/same").text(), "true");

    // In TLS 1.3 it sends its request before it hears, and a reset would destroy the alert.
    let mut stranger = site.connect();
    let error = stranger.send(get("/")).0.read(&mut [0]).unwrap_err();
    assert_has(&error.to_string(), "CertificateRequired");
    assert_eq!(site.rig.seen().ran, ["/", "/same"]);
}

#[test]
#[ignore = "needs openssl"]
fn a_handshake_and_a_request_may_come_a_byte_at_a_time() {
    let site = Site::new();
    let mut client = site.dial();
    client.seal("").iter().for_each(|&byte| _ = client.send_raw(&[byte]));
    client.shake_hands();
    let requests = client.seal(get("/say/one") + &post("/echo", "two"));
    requests.iter().for_each(|&byte| _ = client.send_raw(&[byte]));
    assert_eq!([client.response().text(), client.response().text()], ["one", "two"]);
    assert_eq!(site.buffered_bytes(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn requests_that_tls_has_already_read_need_no_further_event() {
    // So small a budget reads less than a record at a time.
    let site = Site::start(|limits| limits.max_buffered_bytes = 1, Router::new());
    let mut client = site.connect();
    let requests = client.seal((0..1000).map(|n| get(&format!("/say/{n}"))).collect::<String>());
    client.send_raw(&requests);
    (0..1000).for_each(|n| assert_eq!(client.response().text(), n.to_string()));
}

#[test]
#[ignore = "needs openssl"]
fn large_bodies_files_and_streams_arrive_whole() {
    let (folder, text) = (Folder::new(), "0123456789abcde".repeat(200_000));
    std::fs::write(folder.join("big"), &text).unwrap();
    let path = folder.join("big");
    let routes = Router::new()
        .get("/piped", move |_, _, res| res.pipe(File::open(&path).unwrap()))
        .fallback(Files::folder(&folder.0).unwrap().sendfile(true));
    let site = Site::start(|_| {}, routes);
    let mut client = site.connect();
    assert!(client.send(post("/echo", &text)).response().text() == text);
    assert!(client.get("/big").text() == text && client.get("/piped").text() == text);
    assert_eq!(client.get("/flood").body.len(), FLOOD_BYTES);

    client.send(get("/hold"));
    let writer = site.rig.take_held().stream();
    writer.write("first").unwrap();
    site.rig.advance(1000);
    writer.write(" second").unwrap();
    writer.end();
    assert_eq!(client.response().text(), "first second");
}

#[test]
#[ignore = "needs openssl"]
fn plain_http_gets_a_400_that_it_can_read() {
    let site = Site::new();
    let upload = post("/echo", &"x".repeat(100_000));
    for request in [get("/say/hello"), upload] {
        site.rig.send(request).expect_last(400, "this port speaks HTTPS");
    }
    assert_eq!(site.rig.seen().completed, [(Some(400), Ending::Refused); 2]);
}

#[test]
#[ignore = "needs openssl"]
fn an_address_says_whether_it_speaks_tls() {
    let ca = Authority::new();
    let tls = Tls::from_files(ca.path("localhost.pem"), ca.path("localhost.key")).unwrap();
    let addresses = "HTTPS://127.0.0.1:0/, http://127.0.0.1:0";
    let rig = Rig::start_with(addresses, |it| it.with_tls(&tls), Limits::default(), describing());
    let site = Site { rig, ca };
    assert_eq!(site.connect().get("/").text(), "true false [false, false]");
    assert_eq!(site.rig.connect_to(site.rig.addresses[1]).get("/").text(), "plain false");

    let bare = Listener::bind("https://127.0.0.1:0").unwrap();
    let started = Server::start(&mut Loop::new().unwrap(), bare, Limits::default(), Router::new());
    assert_has(&started.unwrap_err().to_string(), "it has no certificate");
}

#[test]
#[ignore = "needs openssl"]
fn a_record_that_was_changed_on_the_way_ends_the_connection() {
    let site = Site::new();
    let mut client = site.connect();
    let mut request = client.seal(get("/say/hello"));
    request[20] ^= 1;
    let error = client.send_raw(&request).0.read(&mut [0]).unwrap_err();
    assert_has(&error.to_string(), "BadRecordMac");
    assert_eq!((site.rig.connections(), site.rig.seen().ran.len()), (0, 0));
}
