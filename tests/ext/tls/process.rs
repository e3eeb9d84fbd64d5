//! `TLS_CERT` and `TLS_KEY` in a real process: the start, SIGHUP, SIGTERM, restarts and the probe.

use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;

use super::authority::{Authority, NEW_KEY, Secure, next_https_address, serve_https};
use crate::lifecycle::rig::last_pid_in;
use crate::support::client::{Client, get};
use crate::support::folder::{get_over_unix, listen_on};
use crate::support::process::{Process, lastcall, output_of, signal};
use crate::support::{PATIENCE, assert_has};

fn is_shown(client: &mut Secure<TcpStream>, ca: &Authority, name: &str) -> bool {
    assert_eq!(client.get("/").status, 200);
    client.session().peer_certificates().unwrap()[0] == ca.certificate(name)
}

#[test]
#[ignore = "needs openssl"]
fn every_listener_speaks_tls_but_those_written_with_http() {
    let ca = Authority::new();
    ca.write("both", ca.read("localhost.key") + &ca.read("localhost.pem"));
    let (secure, plain) = (ca.path("secure"), ca.path("plain"));
    let listen =
        format!("0, http://localhost:0, {}, http://{}", listen_on(&secure), listen_on(&plain));
    let mut command = lastcall();
    let (mut server, address) =
        serve_https(command.env("LISTEN", listen).env("TLS_CERT", ca.path("both")));
    assert_eq!(ca.connect(address).get("/").text(), "ok\n");
    assert_eq!(Client::connect(server.next_address()).get("/").text(), "ok\n");
    assert_eq!(get_over_unix(&plain, "/").text(), "ok\n");
    let socket = UnixStream::connect(&secure).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(Secure::new(ca.client(), socket).get("/").text(), "ok\n");
    server.signal("TERM");
    // Those clients all left with no `close_notify`.
    let log = server.expect_exit(0);
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}

#[test]
#[ignore = "needs openssl"]
fn settings_that_cannot_work_exit_2_before_anything_listens() {
    let ca = Authority::new();
    let mismatch = Process::spawn(ca.lastcall().env("TLS_KEY", ca.path("ca.key"))).expect_exit(2);
    assert_has(&mismatch, "ca.key does not match the certificate");
    assert!(!mismatch.contains("listening"));
    let key_alone = Process::spawn(ca.lastcall().env_remove("TLS_CERT"));
    assert_has(&key_alone.expect_exit(2), "TLS_CERT must be too");
}

#[test]
#[ignore = "needs openssl"]
fn a_certificate_whose_folder_is_swapped_is_loaded_with_no_signal() {
    let ca = Authority::new();
    // As the kubelet lays out a secret.
    let publish = |version: &str| {
        std::fs::create_dir(ca.path(version)).unwrap();
        ca.write(
            &format!("{version}/site.pem"),
            ca.read("localhost.key") + &ca.read("localhost.pem"),
        );
        std::os::unix::fs::symlink(version, ca.path("next")).unwrap();
        std::fs::rename(ca.path("next"), ca.path("data")).unwrap();
    };
    publish("one");
    let (mut server, address) = serve_https(lastcall().env("TLS_CERT", ca.path("data/site.pem")));
    ca.issue("localhost", &format!("{NEW_KEY} -keyout localhost.key"), "ca");
    assert!(!is_shown(&mut ca.connect(address), &ca, "localhost.pem"));
    publish("two");
    server.wait_for("reloaded the TLS certificate");
    assert!(is_shown(&mut ca.connect(address), &ca, "localhost.pem"));
}

#[test]
#[ignore = "needs openssl"]
fn sighup_loads_a_new_certificate_and_keeps_the_old_one_if_it_cannot() {
    let ca = Authority::new();
    ca.write("first.pem", ca.read("localhost.pem"));
    let (mut server, address) = serve_https(ca.0.configure(&mut ca.lastcall()));
    let mut old = ca.connect(address);
    assert!(is_shown(&mut old, &ca, "first.pem"));

    // As in the middle of a renewal: the certificate is new, and the key is not yet.
    ca.issue("localhost", &format!("{NEW_KEY} -keyout new.key"), "ca");
    server.signal("HUP");
    assert_has(&server.wait_for("keeping the old TLS certificate"), "does not match");
    assert!(is_shown(&mut ca.connect(address), &ca, "first.pem"));

    ca.write("localhost.key", ca.read("new.key"));
    server.signal("HUP");
    server.wait_for("reloaded the TLS certificate");
    assert!(is_shown(&mut ca.connect(address), &ca, "localhost.pem"));
    assert!(is_shown(&mut old, &ca, "first.pem"));
}

#[test]
#[ignore = "needs openssl"]
fn a_handshake_under_way_at_sigterm_is_served() {
    let ca = Authority::new();
    let (mut server, address) = serve_https(ca.0.configure(&mut ca.lastcall()));
    let mut client = ca.connect(address);
    let hello = client.seal("");
    server.signal_with("TERM", || _ = client.send_raw(&hello));
    server.wait_for("closed the listener on https://");
    client.send(get("/"));
    client.expect_last(200, "ok");
    server.expect_exit(0);
}

#[test]
#[ignore = "needs openssl"]
fn a_hot_restart_keeps_each_listeners_scheme_and_finishes_a_handshake() {
    let ca = Authority::new();
    let mut command = ca.lastcall();
    let (mut server, address) = serve_https(ca.0.configure(command.env("LISTEN", "0,http://0")));
    let (plain, mut early) = (server.next_address(), ca.connect(address));
    let hello = early.seal("");
    early.send_raw(&hello).0.get_ref().sock.peek(&mut [0]).unwrap();

    server.signal("USR2");
    let successor = last_pid_in(&server.wait_for("restarting; waiting for pid"));
    server.wait_for_all(&["took over the listeners", "let go of the listener on http://"]);
    early.send(get("/"));
    early.expect_last(200, "ok");
    assert_eq!(ca.connect(address).get("/").status, 200);
    assert_eq!(Client::connect(plain).get("/").status, 200);
    signal(successor, "TERM");
    server.expect_exit(0);
}

#[test]
#[ignore = "needs openssl"]
fn a_socket_from_systemd_speaks_tls_unless_listen_writes_it_with_http() {
    let (ca, socket) = (Authority::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = socket.local_addr().unwrap();
    let activate = |listen: &str| {
        let mut shell = ca.configure(crate::support::process::program("/bin/sh"));
        shell
            .env("LISTEN", listen)
            .args(["-c", r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" 3<&0 </dev/null"#]);
        let socket = std::os::fd::OwnedFd::from(socket.try_clone().unwrap());
        Process::spawn_with_stdin(shell.arg(lastcall().get_program()), socket.into())
    };
    let mut secure = activate("http://127.0.0.1:1");
    assert_eq!(next_https_address(&mut secure), address);
    assert_eq!(ca.connect(address).get("/").status, 200);
    secure.signal("TERM");
    secure.expect_exit(0);

    let mut plain = activate(&format!("http://{address}"));
    assert_eq!(Client::connect(plain.next_address()).get("/").status, 200);
}

#[test]
#[ignore = "needs openssl"]
fn the_probe_speaks_tls_and_checks_the_certificate_only_for_a_url() {
    let ca = Authority::new();
    let proxied = [("TRUSTED_PROXIES", "127.0.0.1"), ("PROXY_PROTOCOL", "1")];
    for settings in [&proxied[..], &[]] {
        let (_server, address) = serve_https(ca.lastcall().envs(settings.to_vec()));
        let mut probe = ca.lastcall();
        probe.envs(settings.to_vec()).env("PORT", address.port().to_string()).arg("probe");
        assert_eq!(String::from_utf8_lossy(&output_of(&mut probe).stdout), "answered 200\n");
        if settings.is_empty() {
            probe.arg(format!("https://localhost:{}/", address.port()));
            let status = |probe: &mut _| output_of(probe).status.code();
            assert_eq!(status(probe.env("SSL_CERT_FILE", ca.path("ca.pem"))), Some(0));
            let other = Authority::new();
            assert_eq!(status(probe.env("SSL_CERT_FILE", other.path("ca.pem"))), Some(1));
        }
    }
}

#[test]
#[ignore = "needs openssl"]
fn a_program_speaks_tls_with_no_call_of_its_own_or_does_not_start() {
    let ca = Authority::new();
    let app = || ca.configure(crate::support::process::program(env!("CARGO_BIN_EXE_test-app")));
    let (mut server, address) = serve_https(app().arg("tolerant"));
    assert_eq!(ca.connect(address).get("/readyz").status, 200);
    server.signal("HUP");
    server.wait_for("reloaded the TLS certificate");

    let log = Process::spawn(app().arg("self-bound")).expect_exit(2);
    assert_has(&log, "would be plain: get its listeners from Lifecycle::serve");
}
