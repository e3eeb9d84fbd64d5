//! A handshake is a request that has begun: in a drain, for the timeouts, and at both bounds.

use std::io::{self, Read};

use lastcall::Router;

use super::authority::Secure;
use super::site::Site;
use crate::support::assert_has;
use crate::support::client::get;

#[test]
#[ignore = "needs openssl"]
fn a_drain_waits_for_a_handshake_at_any_stage_and_serves_its_request() {
    let site = Site::new();
    let (mut begun, mut answered) = (site.dial(), site.half_shaken());
    let hello = begun.seal("");
    begun.send_raw(&hello[..1]);
    site.rig.close();
    site.rig.advance(9000);
    assert!(site.rig.seen().drained.is_none());

    begun.send_raw(&hello[1..]).shake_hands();
    answered.shake_hands();
    // The grace counts from the end of the handshake.
    site.rig.advance(249);
    for mut client in [begun, answered] {
        client.send(get("/say/late"));
        client.expect_last(200, "late");
    }
    assert_eq!(site.rig.finish(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn a_client_in_the_accept_queue_is_served() {
    let site = Site::new();
    let queued = site.rig.try_connect_unnoticed(site.rig.addresses[0]).unwrap();
    site.rig.close();
    let mut client = Secure::new(site.ca.client(), queued.stream.into_inner());
    client.send(get("/say/queued"));
    client.expect_last(200, "queued");
    assert_eq!(site.rig.finish(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn a_browsers_spare_connection_holds_a_drain_only_for_the_grace() {
    let site = Site::new();
    let (silent, spare) = (site.rig.connect(), site.connect());
    site.rig.close();
    site.rig.advance(250);
    assert_eq!(site.rig.connections(), 0);
    silent.expect_eof();
    spare.expect_close_notify();
    assert_eq!(site.rig.finish(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn half_a_record_is_a_request_that_has_begun() {
    for split in [1, 5, 30] {
        let site = Site::new();
        let mut client = site.connect();
        assert_eq!(client.get("/say/first").status, 200);
        let request = client.seal(get("/say/second"));
        client.send_raw(&request[..split]);
        site.rig.tell(lastcall::Server::close_idle_connections);
        site.rig.close();
        site.rig.advance(9000);
        client.send_raw(&request[split..]);
        client.expect_last(200, "second");
        assert_eq!(site.rig.finish(), 0);
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_drain_answers_every_request_that_had_come_in_records_of_its_own() {
    let site = Site::new();
    let mut client = site.connect();
    client.send(get("/hold"));
    site.rig.close();
    let waiting = ["/say/a", "/say/b"].map(|target| client.seal(get(target))).concat();
    client.send_raw(&waiting);
    site.rig.take_held().text("held");
    assert_eq!([client.response().text(), client.response().text()], ["held", "a"]);
    client.expect_last(200, "b");
}

#[test]
#[ignore = "needs openssl"]
fn a_forced_exit_gives_a_handshake_its_503_or_counts_it_as_cut() {
    let site = Site::new();
    let (mut quick, _stalled) = (site.half_shaken(), site.half_shaken());
    site.rig.close();
    site.rig.tell(lastcall::Server::close_all_connections);
    quick.send(get("/say/never"));
    quick.expect_last(503, "shutting down");
    assert_eq!((site.rig.finish(), site.rig.seen().ran.len()), (2, 0));
}

#[test]
#[ignore = "needs openssl"]
fn the_headers_timeout_counts_from_connecting_however_the_bytes_trickle() {
    let site = Site::new();
    let (silent, mut slow, mut late) = (site.rig.connect(), site.dial(), site.half_shaken());
    for byte in &slow.seal("")[..9] {
        site.rig.advance(1111);
        slow.send_raw(&[*byte]);
    }
    late.shake_hands();
    assert_eq!(site.rig.connections(), 3);
    site.rig.advance(1);
    // Neither could have read a 408.
    silent.expect_eof();
    assert_eq!(slow.0.get_mut().sock.read(&mut [0]).unwrap(), 0);
    late.expect_last(408, "did not arrive in time");
}

#[test]
#[ignore = "needs openssl"]
fn stalled_handshakes_count_toward_the_memory_bound_and_give_way() {
    let site = Site::start(|limits| limits.max_buffered_bytes = 1000, Router::new());
    let _silent = site.rig.connect();
    assert_eq!(site.buffered_bytes(), 0);
    let _stalled: Vec<_> = (0..40).map(|_| site.half_shaken()).collect();
    assert!(site.buffered_bytes() > 40 * 12 * 1024);
    assert_eq!(site.connect().get("/say/probe").status, 200);

    site.rig.advance(1300);
    // The allowance, and the one holder that may always stay.
    assert!(site.buffered_bytes() <= (256 + 13) * 1024, "{}", site.buffered_bytes());
    assert!(site.rig.connections() < 25);
}

#[test]
#[ignore = "needs openssl"]
fn a_handshake_has_a_largest_size() {
    let site = Site::new();
    // A `ClientHello` of 60,000 bytes, in records of one byte each.
    let message = [1, 0, 0xea, 0x60].into_iter().chain([0; 11_000]);
    let records: Vec<u8> = message.flat_map(|byte| [22, 3, 1, 0, 1, byte]).collect();
    io::copy(&mut site.rig.send(records).stream, &mut io::sink()).expect("FIN, not a reset");
    assert_eq!(site.buffered_bytes(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn a_stalled_handshake_gives_its_place_to_a_newcomer_after_a_second_and_the_grace() {
    let site = Site::start(|limits| limits.max_connections = 1, Router::new());
    let mut stalled = site.half_shaken();
    let mut newcomer = site.dial();
    site.rig.advance(1249);
    assert!(site.buffered_bytes() > 0);
    site.rig.advance(200);
    assert_eq!(newcomer.get("/say/in").text(), "in");
    io::copy(&mut stalled.0.get_mut().sock, &mut io::sink()).expect("its end");
}

#[test]
#[ignore = "needs openssl"]
fn a_client_with_nothing_in_common_gets_an_alert() {
    let site = Site::new();
    let mut config = site.ca.client();
    config.alpn_protocols = vec![b"h2".into()];
    let error = site.dial_as(config).0.read(&mut [0]).unwrap_err();
    assert_has(&error.to_string(), "NoApplicationProtocol");
    site.rig.until(|| site.rig.connections() == 0);
    assert_eq!(site.rig.seen().completed, []);
}
