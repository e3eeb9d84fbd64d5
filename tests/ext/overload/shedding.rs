//! `SHED_DELAY_MS` in the binary. Requests sent in one write behind a `/block` are surely late.

use crate::support::client::{Client, get};
use crate::support::process::{Process, lastcall};

fn blocked_with(shed_delay: &str, behind: &str) -> (Process, Client) {
    let (server, address) =
        Process::serve(lastcall().env("LASTCALL_FAULTS", "1").env("SHED_DELAY_MS", shed_delay));
    let mut client = Client::connect(address);
    client.send(get("/block?ms=600") + behind);
    assert_eq!(client.response().status, 200);
    (server, client)
}

#[test]
fn late_requests_are_shed_but_for_the_probes_and_then_it_recovers() {
    let behind = ["/", "/readyz", "/livez?full=1", "/slow"].map(get).concat();
    let (mut server, mut client) = blocked_with("500", &behind);
    let shed = client.response();
    assert_eq!((shed.status, shed.header("retry-after")), (503, Some("1")));
    assert_eq!(shed.text(), "the server is overloaded\n");
    assert_eq!([(); 3].map(|()| client.response().status), [200, 200, 503]);

    server.wait_for("no longer shedding load; requests refused: 2");
    assert_eq!(client.get("/").status, 200);
    server.signal("TERM");
    assert_eq!(server.expect_exit(0).matches("shedding load: the loop runs").count(), 1);
}

#[test]
fn an_upload_is_shed_from_its_head_alone() {
    let head =
        "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n";
    let (_server, mut client) = blocked_with("500", head);
    assert_eq!(client.response().status, 503);
}

#[test]
fn zero_is_off() {
    let (_server, mut client) = blocked_with("0", &get("/"));
    assert_eq!(client.response().status, 200);
}
