//! `localhost` and `:PORT`, which mean IPv4 and IPv6 on one port.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use lastcall::Listener;
use process_rig::Port;

use crate::lifecycle::rig::Service;
use crate::support::assert_has;
use crate::support::client::Client;
use crate::support::folder::Folder;
#[cfg(feature = "cli")]
use crate::support::process::{Process, lastcall};

/// The loopback addresses that this machine has, on `port`.
fn loopbacks(port: u16) -> Vec<SocketAddr> {
    let both: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    let here = both.into_iter().filter(|&ip| TcpListener::bind((ip, 0)).is_ok());
    here.map(|ip| SocketAddr::new(ip, port)).collect()
}

#[test]
fn localhost_is_each_loopback_address_on_one_port() {
    let bound = Listener::bind("LocalHost:0").unwrap();
    let bound = Vec::from_iter(bound.iter().map(|it| it.local_addr().unwrap()));
    assert_eq!(bound, loopbacks(bound[0].port()));
}

#[cfg(feature = "cli")]
#[test]
fn both_versions_are_served_across_hot_restarts_with_no_warning() {
    for listen in ["localhost:0", ":0"] {
        let folder = Folder::new();
        // The last process waits this long for handshakes on an address that is not loopback.
        let flags = ["--listen", listen, "--idle-grace-ms", "250"];
        let mut service = Service::start(&folder, lastcall().args(flags));
        let addresses = loopbacks(service.address.port());
        for _ in 0..3 {
            addresses.iter().for_each(|&it| assert_eq!(Client::connect(it).get("/").status, 200));
            service.restart();
        }
        let log = service.stop();
        assert!(!log.contains("cannot listen"), "{log}");
    }
}

#[test]
fn a_port_that_another_program_has_on_ipv4_is_an_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    for host in ["localhost", ""] {
        let address = format!("{host}:{}", taken.local_addr().unwrap().port());
        assert_eq!(Listener::bind(&address).unwrap_err().kind(), ErrorKind::AddrInUse);
    }
}

#[cfg(feature = "cli")]
#[test]
#[ignore = "needs IPv6"]
fn localhost_starts_without_an_ipv6_address_that_is_taken_and_warns_unless_it_is_ours() {
    let reserved = Port::reserve().unwrap();
    let port = reserved.number();
    let taken = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).unwrap();
    let log_of = |listen: String| {
        let (server, _) = Process::serve(lastcall().env("LISTEN", listen));
        server.signal("TERM");
        server.expect_exit(0)
    };
    assert_has(&log_of(format!("localhost:{port}")), "WARN  cannot listen on [::1]");
    drop(taken);
    let log = log_of(format!("localhost:{port},[::1]:{port}"));
    assert_eq!(
        (log.matches("listening on").count(), log.contains("cannot listen")),
        (2, false),
        "{log}"
    );
}
