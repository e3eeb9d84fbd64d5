//! The promise: in a shutdown, a hot restart, and under a supervisor that owns the sockets.

use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::Stdio;

use super::{APP, App};
use crate::lifecycle::rig::last_pid_in;
use crate::support::assert_has;
use crate::support::process::{Process, program, signal};

#[test]
fn the_accept_queue_is_served_past_the_limit_and_before_resources_close() {
    let app = App::start(&[("MAX_CONNECTIONS", "2"), ("IDLE_GRACE_MS", "1m")]);
    let queued = || Vec::from_iter((0..50).map(|_| app.send("pid\n")));
    for mut peer in app.log.signal_with("TERM", queued) {
        assert_eq!(peer.line(), app.log.id().to_string());
    }
    app.expect_clean_exit();
}

#[test]
fn a_quiet_connection_is_ended_and_one_that_is_held_is_waited_for_by_name() {
    let mut app = App::start(&[]);
    let (mut quiet, mut held) = (app.send("pid\n"), app.send("later\n"));
    app.log.wait_for("line later");
    app.log.signal("TERM");
    quiet.line();
    assert_eq!(quiet.rest(), "");
    let from = held.0.get_ref().local_addr().unwrap();
    app.log.wait_for("closed the listener on tcp://");
    assert!(TcpStream::connect(app.tcp).is_err());
    app.log.wait_for(&format!("waiting for: the connection from {from} to tcp://{}", app.tcp));
    app.log.signal("USR1");
    assert_eq!(held.rest(), "late answer\n");
    // Neither peer closes, and that forces nothing.
    app.expect_clean_exit();
}

#[test]
fn the_application_is_told_and_hears_a_peer_that_is_still_sending() {
    let mut app = App::start(&[("IDLE_GRACE_MS", "1m")]);
    let mut peer = app.send("end on drain\n");
    app.log.wait_for("line end on drain");
    app.log.signal("TERM");
    assert_eq!(peer.rest(), "goodbye\n");
    peer.send("reading\n".repeat(5000)).finish();
    assert_eq!(app.expect_clean_exit().matches("line reading").count(), 5000);
}

#[test]
fn output_that_is_unread_at_the_signal_arrives_whole_despite_unread_input() {
    let mut app = App::start(&[]);
    let mut peer = app.send("flood\n");
    app.log.wait_for("line flood");
    app.log.signal("TERM");
    app.log.wait_for("closed the listener on tcp://");
    assert_eq!(peer.send("more\n").rest().len(), 16 << 20);
    app.expect_clean_exit();
}

#[test]
fn a_connection_that_outlasts_the_drain_is_named_and_makes_the_exit_code_1() {
    let mut app = App::start(&[("SHUTDOWN_TIMEOUT_MS", "1s")]);
    let _held = app.send("later\n");
    app.log.wait_for("line later");
    app.log.signal("TERM");
    assert_has(&app.log.expect_exit(1), "gave up on server on tcp://");
}

#[test]
fn a_hot_restart_hands_both_sockets_over_and_the_old_process_finishes_its_connections() {
    let mut app = App::start(&[]);
    let mut held = app.send("later\n");
    app.log.wait_for("line later");
    app.log.signal("USR2");
    let new = last_pid_in(&app.log.wait_for("restarting; waiting for pid"));
    app.log.wait_for_all(&["took over", "let go of the listener on tcp://", "let go of udp://"]);
    assert_eq!(app.send("pid\n").line(), new.to_string());
    assert_eq!(crate::ext::dgram::ask_pid(app.udp), new);
    app.log.signal("USR1");
    assert_eq!(held.line(), "late answer");
    drop(held);
    signal(new, "TERM");
    app.expect_clean_exit();
}

#[test]
fn a_supervisors_sockets_are_told_apart_and_keep_their_clients_for_the_next_process() {
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let addresses = [tcp.local_addr().unwrap(), udp.local_addr().unwrap()];
    let script = r#"LISTEN_PID=$$ LISTEN_FDS=2 exec "$0" 3<&0 4<&"$1" </dev/null"#;
    keep_across_exec(&udp);
    for _ in 0..2 {
        let (mut peer, sender) =
            (super::Peer::connect(addresses[0]), UdpSocket::bind("127.0.0.1:0").unwrap());
        sender.send_to(b"early", addresses[1]).unwrap();
        let mut command = program("bash");
        command.args(["-c", script, APP, &udp.as_raw_fd().to_string()]);
        command.env("TCP", addresses[0].to_string()).env("UDP", addresses[1].to_string());
        let stdin = Stdio::from(OwnedFd::from(tcp.try_clone().unwrap()));
        let mut log = Process::spawn_with_stdin(&mut command, stdin);
        assert_eq!(peer.send("pid\n").line(), log.id().to_string());
        log.wait_for("datagram early");
        drop(peer);
        log.signal("TERM");
        log.expect_exit(0);
    }
}

#[allow(unsafe_code)]
fn keep_across_exec(socket: &UdpSocket) {
    // SAFETY: takes no pointer.
    assert_eq!(unsafe { libc::fcntl(socket.as_raw_fd(), libc::F_SETFD, 0) }, 0);
}
