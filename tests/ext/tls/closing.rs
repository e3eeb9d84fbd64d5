//! `close_notify` ends all that is whole, and nothing that is cut.

use std::io::{self, ErrorKind, Read};

use lastcall::{AbortReason, Router, Server};

use super::authority::Secure;
use super::site::Site;
use crate::http::rig::{FLOOD_BYTES, Turning};
use crate::support::client::{Response, get};

fn how_it_ends(mut client: Secure<Turning>) -> Result<(), ErrorKind> {
    io::copy(&mut client.0, &mut io::sink()).map(drop).map_err(|error| error.kind())
}

#[test]
#[ignore = "needs openssl"]
fn a_last_response_is_followed_by_close_notify() {
    let site = Site::new();
    for (request, status) in [
        ("GET /say/a HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n", 200),
        ("GET /say/a HTTP/1.0\r\n\r\n", 200),
        ("GET /say/a HTTP/1.1\r\n\r\n", 400),
    ] {
        let mut client = site.connect();
        client.send(request);
        client.expect_last(status, "");
    }
}

#[test]
#[ignore = "needs openssl"]
fn an_idle_connection_gets_close_notify_whatever_closes_it() {
    let closers: [fn(&Site); 4] = [
        |site| site.rig.advance(75_000),
        |site| site.rig.tell(Server::close_idle_connections),
        |site| site.rig.tell(Server::close_all_connections),
        |site| {
            site.rig.advance(250);
            site.connect();
        },
    ];
    for close in closers {
        let site = Site::start(|limits| limits.max_connections = 1, Router::new());
        let mut client = site.connect();
        client.get("/say/first");
        // Its acknowledgement of the response goes with these bytes, and is not delayed.
        client.send("\r\n");
        close(&site);
        client.expect_close_notify();
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_drain_waits_for_a_slow_reader_to_get_the_last_record() {
    let site = Site::new();
    let mut client = site.connect();
    client.send(get("/flood"));
    site.rig.close();
    site.rig.advance(5000);
    assert!(site.rig.seen().drained.is_none());
    assert_eq!(client.response().body.len(), FLOOD_BYTES);
    site.rig.finish();
    client.expect_close_notify();
    assert_eq!(site.rig.finish(), 0);
}

#[test]
#[ignore = "needs openssl"]
fn a_reader_that_stops_holds_one_record_and_meets_the_write_timeout() {
    let routes = Router::new().get("/", |_, _, res| res.static_bytes(vec![0; FLOOD_BYTES].leak()));
    let site = Site::start(|_| {}, routes);
    let mut client = site.connect();
    client.send(get("/"));
    site.rig.advance(1000);
    assert!((1..18 * 1024).contains(&site.buffered_bytes()), "{}", site.buffered_bytes());
    site.rig.until(|| {
        site.rig.advance(30_000);
        site.rig.connections() == 0
    });
    assert_eq!(how_it_ends(client), Err(ErrorKind::ConnectionReset));
}

#[test]
#[ignore = "needs openssl"]
fn a_body_that_is_cut_gets_no_close_notify() {
    let site = Site::new();
    for (version, is_whole, ending) in [
        ("1.0", true, Ok(())),
        ("1.0", false, Err(ErrorKind::ConnectionReset)),
        ("1.1", false, Err(ErrorKind::UnexpectedEof)),
    ] {
        let mut client = site.connect();
        client.send(get("/hold").replace("1.1", version));
        let writer = site.rig.take_held().stream();
        writer.write("the start").unwrap();
        assert_eq!(Response::read_head(&mut client.0).unwrap().status, 200);
        if is_whole {
            writer.end()
        } else {
            writer.abort()
        }
        assert_eq!(how_it_ends(client), ending, "HTTP/{version}");
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_response_that_a_forced_exit_cuts_gets_no_close_notify() {
    let site = Site::new();
    let mut client = site.connect();
    client.send(get("/flood"));
    site.rig.close();
    site.rig.tell(Server::close_all_connections);
    assert_eq!(site.rig.finish(), 1);
    assert!(how_it_ends(client).is_err());
}

#[test]
#[ignore = "needs openssl"]
fn a_client_that_closes_its_side_is_still_answered_with_or_without_close_notify() {
    for notifies in [true, false] {
        let site = Site::new();
        let peer = site.rig.connect();
        let socket = peer.socket().try_clone().unwrap();
        let mut client = Secure::new(site.ca.client(), peer.stream.into_inner());
        client.send(get("/hold"));
        if notifies {
            client.session().send_close_notify();
            let alert = client.seal("");
            client.send_raw(&alert);
        } else {
            socket.shutdown(std::net::Shutdown::Write).unwrap();
        }
        site.rig.until(|| site.rig.seen().aborts == [AbortReason::Disconnected]);
        site.rig.take_held().text("all the same");
        assert_eq!(client.response().text(), "all the same");
        assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
    }
}
