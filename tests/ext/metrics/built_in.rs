//! The `lastcall_` metrics.

use std::time::Duration;

use lastcall::metrics::Metrics;
use lastcall::{Loop, Router, Server};

use crate::support::client::{Client, get};
use crate::support::process::{Process, lastcall};
use crate::support::turn_until;

pub struct Page(pub String);

impl Page {
    #[track_caller]
    pub fn get(&self, series: &str) -> f64 {
        let value = self.0.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in:\n{}", self.0)).parse().unwrap()
    }
}

pub fn scrape(client: &mut Client) -> Page {
    let response = client.get("/metrics");
    assert_eq!(response.header("content-type"), Some("text/plain; version=0.0.4; charset=utf-8"));
    Page(response.text().into())
}

#[test]
fn the_binary_counts_requests_connections_and_timeouts() {
    let mut command = lastcall();
    command.env("DEADLINE_MS", "30").env("RUST_LOG", "debug");
    let (mut server, address) = Process::serve(&mut command);
    let (mut idle, mut scraper) = (Client::connect(address), Client::connect(address));
    let statuses = ["/", "/", "/none", "/slow?ms=60000"].map(|target| idle.get(target).status);
    assert_eq!(statuses, [200, 200, 404, 504]);
    Client::connect(address).send("not http\r\n\r\n").response();
    server.wait_for(": refused");

    let page = scrape(&mut scraper);
    for (series, expected) in [
        (r#"lastcall_requests_total{status="200"}"#, 2),
        (r#"lastcall_requests_total{status="400"}"#, 1),
        (r#"lastcall_requests_total{status="404"}"#, 1),
        (r#"lastcall_requests_total{status="500"}"#, 0),
        (r#"lastcall_requests_total{status="504"}"#, 1),
        ("lastcall_request_duration_seconds_count", 5),
        ("lastcall_loop_delay_seconds_count", 5),
        (r#"lastcall_connections{state="idle"}"#, 1),
        (r#"lastcall_connections_closed_total{reason="refused"}"#, 1),
        (r#"lastcall_timeouts_total{timeout="deadline"}"#, 1),
        (r#"lastcall_timeouts_total{timeout="headers"}"#, 0),
        ("lastcall_sheds_total", 0),
        ("lastcall_log_lines_dropped_total", 0),
    ] {
        assert_eq!(page.get(series), f64::from(expected), "{series}");
    }
    assert!(page.get("lastcall_request_duration_seconds_sum") >= 0.03);
}

#[test]
fn a_blocked_loop_shows_as_delay_and_sheds() {
    let (_server, address) =
        Process::serve(lastcall().env("LASTCALL_FAULTS", "1").env("SHED_DELAY_MS", "500"));
    let mut client = Client::connect(address);
    client.send(get("/block?ms=600") + &get("/"));
    let statuses = [client.response().status, client.response().status];
    assert_eq!(statuses, [200, 503]);
    let page = scrape(&mut client);
    assert_eq!(page.get("lastcall_sheds_total"), 1.0);
    assert_eq!(page.get(r#"lastcall_loop_delay_seconds_bucket{le="0.5"}"#), 0.0);
    assert!(page.get("lastcall_loop_delay_seconds_sum") >= 1.2);
}

#[test]
fn servers_add_up_and_their_counts_outlive_them() {
    let (mut lp, metrics) = (Loop::with_manual_clock().unwrap(), Metrics::new());
    let page = |lp: &Loop| Page(metrics.render(lp));
    for millis in [25, 26] {
        let wait = Duration::from_millis(millis);
        let routes = Router::new().get("/", move |lp, _, res| {
            lp.set_timeout(wait, |_| res.end());
        });
        let server = Server::listen(&mut lp, "127.0.0.1:0", routes).unwrap();
        metrics.watch_server(&lp, server);
        metrics.watch_server(&lp, server);
        let mut client = Client::connect(server.local_addr(&lp).unwrap());
        client.send(get("/"));
        turn_until(&mut lp, |lp| page(lp).get(r#"lastcall_connections{state="handling"}"#) == 1.0);
        lp.run_for(wait).unwrap();
        client.response();
        lp.destroy(server);
    }
    let series = ["bucket{le=\"0.01\"}", "bucket{le=\"0.025\"}", "bucket{le=\"0.05\"}", "sum"];
    let values = series.map(|it| page(&lp).get(&format!("lastcall_request_duration_seconds_{it}")));
    assert_eq!(values, [0.0, 1.0, 2.0, 0.051]);
}

#[test]
#[cfg(feature = "proxy")]
fn a_connection_in_a_handshake_counts_as_new() {
    let (mut lp, metrics) = (Loop::with_manual_clock().unwrap(), Metrics::new());
    let trusted = "127.0.0.1".parse().unwrap();
    let listeners = lastcall::Listener::bind("127.0.0.1:0").unwrap();
    let listeners = listeners.into_iter().map(|it| it.with_proxy_protocol(&trusted)).collect();
    let server = Server::start(&mut lp, listeners, Default::default(), Router::new()).unwrap();
    metrics.watch_server(&lp, server);
    let mut client = Client::connect(server.local_addr(&lp).unwrap());
    client.send("PROXY TCP4 ");
    turn_until(&mut lp, |lp| server.buffered_bytes(lp) > 0);
    assert_eq!(Page(metrics.render(&lp)).get(r#"lastcall_connections{state="new"}"#), 1.0);
}
