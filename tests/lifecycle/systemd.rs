//! Socket activation and notifications. The test plays the manager, except where it says otherwise.

use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener, UnixStream};
use std::process::Command;

use super::rig::{Service, last_pid_in};
use crate::support::client::{Client, Response, get};
use crate::support::folder::{Folder, get_over_unix, send_over_unix};
use crate::support::process::{Process, lastcall, lastcall_under, signal};
use crate::support::{PATIENCE, assert_has, uninterrupted};

/// Runs `command` with `socket` as descriptor 3. It gets there by way of the shell's stdin.
pub fn activate(command: &Command, socket: impl Into<OwnedFd>) -> Process {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell
        .args(["-c", r#"LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec "$0" 3<&0 </dev/null"#]);
    Process::spawn_with_stdin(shell.arg(command.get_program()), socket.into().into())
}

pub struct Manager(UnixDatagram);

impl Manager {
    pub fn of(command: &mut Command, folder: &Folder) -> Manager {
        command.env("NOTIFY_SOCKET", folder.join("notify"));
        Manager(UnixDatagram::bind(folder.join("notify")).unwrap())
    }

    pub fn next(&self) -> String {
        let mut message = [0; 256];
        self.0.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = uninterrupted(|| self.0.recv(&mut message)).expect("a notification");
        String::from_utf8_lossy(&message[..length]).into()
    }

    pub fn expect_silence(&self) {
        self.0.set_nonblocking(true).unwrap();
        assert!(self.0.recv(&mut [0; 256]).is_err(), "a notification came");
        self.0.set_nonblocking(false).unwrap();
    }
}

#[test]
fn a_connection_between_two_generations_is_answered_even_after_a_hot_restart() {
    let folder = Folder::new();
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = || activate(folder.configure(&mut lastcall()), socket.try_clone().unwrap());
    let mut first = Service::of(start());
    assert_eq!(first.address, socket.local_addr().unwrap());
    first.restart();
    first.stop();

    let mut between = Client::connect(socket.local_addr().unwrap());
    between.send(get("/"));
    let second = Service::of(start());
    assert_eq!(between.response().text(), "ok\n");
    drop(between);
    second.stop();
}

#[test]
fn a_managers_socket_file_is_never_removed() {
    let folder = Folder::new();
    let path = folder.join("socket");
    let socket = UnixListener::bind(&path).unwrap();
    let server = activate(&lastcall(), socket.try_clone().unwrap());
    assert_eq!(get_over_unix(&path, "/").text(), "ok\n");
    server.signal("TERM");
    server.expect_exit(0);
    UnixStream::connect(&path).expect("a place in the queue");
}

#[test]
#[ignore = "needs systemd-socket-activate"]
fn a_connection_between_two_generations_under_systemd_socket_activate_is_answered() {
    let folder = Folder::new();
    let path = folder.join("socket");
    // The tool becomes the shell, which keeps the socket as the manager would. It starts each
    // generation with the tool's variables, and the second only when we say so.
    let script = r#"generation() { sh -c 'LISTEN_PID=$$ exec "$0"' "$0"; }
        generation; echo between; read -r go; generation"#;
    let listen = ["systemd-socket-activate", "--listen", path.to_str().unwrap()];
    let mut command = lastcall_under(&[&listen[..], &["sh", "-c", script]].concat());
    let (gate, stdin) = UnixStream::pair().unwrap();
    let mut manager = Process::spawn_with_stdin(&mut command, OwnedFd::from(stdin).into());
    manager.wait_for("Listening on");

    let answer_and_stop = |mut client, manager: &mut Process| {
        let line = manager.wait_for("listening on unix:");
        let response = Response::read(&mut client);
        signal(last_pid_in(&line), "TERM");
        assert_eq!(response.unwrap().text(), "ok\n");
    };
    answer_and_stop(send_over_unix(&path, "/"), &mut manager);
    manager.wait_for("between");
    let between = send_over_unix(&path, "/");
    drop(gate);
    answer_and_stop(between, &mut manager);
    manager.expect_exit(0);
}

#[test]
fn sockets_that_are_another_processs_or_are_not_there_are_ignored_with_a_warning() {
    for (pid, why) in [("1", "names another process"), ("", "not passed that many")] {
        let (server, address) =
            Process::serve(lastcall().env("LISTEN_PID", pid).env("LISTEN_FDS", "1"));
        assert_eq!(Client::connect(address).get("/").status, 200);
        assert_has(&server.text(), why);
    }
}

#[test]
fn a_listener_that_is_passed_with_no_pid_is_used() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut command = lastcall_under(&["sh", "-c", r#"LISTEN_FDS=1 exec "$0" 3<&0 </dev/null"#]);
    let mut server = Process::spawn_with_stdin(&mut command, OwnedFd::from(listener).into());
    assert_eq!(server.next_address(), address);
    assert_eq!(Client::connect(address).get("/").status, 200);
}

#[test]
fn a_passed_socket_that_is_no_listener_fails_the_start() {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let name = match cfg!(feature = "dgram") {
        true => format!("the inherited socket {}", socket.local_addr().unwrap()),
        false => "inherited descriptor 3".to_owned(),
    };
    let log = activate(&lastcall(), socket).expect_exit(1);
    assert_has(&log, &format!("{name}: it is not a listening stream socket"));
}

#[test]
fn ready_waits_for_a_hold_and_stopping_follows_the_signal() {
    let folder = Folder::new();
    let mut command = folder.app();
    let manager = Manager::of(&mut command, &folder);
    folder.flag("hold");
    let service = Service::start(&folder, &mut command);
    assert_eq!(service.get("/readyz").status, 503);
    manager.expect_silence();
    signal(service.pid, "USR1");
    assert_eq!(manager.next(), "READY=1");
    service.stop();
    assert_eq!(manager.next(), "STOPPING=1");
}

#[test]
fn the_main_pid_follows_a_restart_and_only_the_main_process_speaks() {
    let folder = Folder::new();
    let mut command = folder.app();
    let manager = Manager::of(&mut command, &folder);
    let mut service = Service::start(&folder, &mut command);
    assert_eq!(manager.next(), "READY=1");

    folder.flag("fail");
    service.begin_restart();
    assert_has(&manager.next(), "RELOADING=1\nMONOTONIC_USEC=");
    assert_eq!(manager.next(), "READY=1");

    std::fs::remove_file(folder.join("fail")).unwrap();
    service.restart();
    assert_has(&manager.next(), "RELOADING=1");
    let mut from_both = [manager.next(), manager.next()];
    from_both.sort();
    assert_eq!(from_both, [format!("MAINPID={}\nREADY=1", service.pid), "READY=1".into()]);
    service.stop();
    assert_eq!(manager.next(), "STOPPING=1");
    manager.expect_silence();
}

#[test]
fn watchdog_pings_reach_an_abstract_socket_and_go_on_after_a_restart() {
    let folder = Folder::new();
    let name = folder.0.to_str().unwrap();
    let address = SocketAddr::from_abstract_name(name).unwrap();
    let manager = Manager(UnixDatagram::bind_addr(&address).unwrap());
    let mut command = lastcall_under(&["sh", "-c", r#"WATCHDOG_PID=$$ exec "$0""#]);
    command.env("NOTIFY_SOCKET", format!("@{name}")).env("WATCHDOG_USEC", "1000000");
    let mut service = Service::start(&folder, &mut command);
    let skip_to =
        |start: &str| assert!((0..60).any(|_| manager.next().starts_with(start)), "no {start}");
    skip_to("WATCHDOG=1");
    service.restart();
    skip_to("MAINPID=");
    skip_to("WATCHDOG=1");
    service.stop();
}

#[test]
fn nothing_that_was_inherited_reaches_a_child() {
    let folder = Folder::new();
    let mut command = folder.app();
    let _manager = Manager::of(command.env("WATCHDOG_USEC", "600000000"), &folder);
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut service = Service::of(activate(folder.configure(&mut command), socket));
    for _ in ["activated", "restarted"] {
        let child = service.get("/child");
        assert_has(child.text(), "PID_FILE=");
        assert_has(child.text(), "1 -> pipe:");
        for leak in ["LISTEN_", "NOTIFY_", "WATCHDOG_", "LASTCALL_", "socket:"] {
            assert!(!child.text().contains(leak), "{leak} in {}", child.text());
        }
        service.restart();
    }
    service.stop();
}

#[test]
fn a_reload_by_sighup_is_announced_and_ended() {
    let folder = Folder::new();
    folder.flag("reloads");
    let mut command = folder.app();
    let manager = Manager::of(&mut command, &folder);
    let service = Service::start(&folder, &mut command);
    assert_eq!(manager.next(), "READY=1");
    signal(service.pid, "HUP");
    assert_has(&manager.next(), "RELOADING=1\nMONOTONIC_USEC=");
    assert_eq!(manager.next(), "READY=1");
    service.stop();
}
