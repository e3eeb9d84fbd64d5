//! Hot restarts that succeed.

use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use crate::lifecycle::rig::{Service, eventually, load};
use crate::support::assert_has;
use crate::support::client::{Client, get};
use crate::support::folder::{Folder, get_over_unix, listen_on};
use crate::support::process::{lastcall, signal};

/// Once the only connection is the one that this makes, and the last handover's channel is closed.
fn count_descriptors(service: &Service) -> usize {
    let mut client = Client::connect(service.address);
    client.get("/");
    client.get("/");
    fs::read_dir(format!("/proc/{}/fd", service.pid)).unwrap().count()
}

#[test]
fn a_hundred_restarts_under_load_lose_nothing() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, lastcall().env("DRAIN_DELAY_MS", "60000"));
    let descriptors = count_descriptors(&service);

    let (stop, address) = (Arc::new(AtomicBool::new(false)), service.address);
    let kinds = [("/", true), ("/slow?ms=5", true), ("/", false), ("/readyz", false)];
    let clients = kinds.map(|(target, reuses)| {
        let stop = stop.clone();
        thread::spawn(move || load(address, target, reuses, &stop))
    });
    for _ in 0..100 {
        service.restart();
        assert_eq!(folder.pid_in_file(), service.pid);
    }
    stop.store(true, Ordering::Relaxed);
    let answered = clients.map(|client| client.join().unwrap().expect("no loss and no refusal"));
    println!("answered: {answered:?}");
    assert!(answered.iter().all(|&count| count > 0), "{answered:?}");

    // One more, so that no connection of the load is counted.
    service.restart();
    // It has some for each predecessor, until that has exited.
    eventually(|| count_descriptors(&service) == descriptors);
    // With a drain delay, the last process would wait it out. Its predecessors must not.
    signal(service.pid, "INT");
    service.log.wait_for("still accepting for");
    signal(service.pid, "KILL");
    let log = service.log.expect_exit(0);
    assert_eq!(log.matches("exit code 0").count(), 101, "{log}");
    assert!(!log.contains("ERROR"), "{log}");
}

#[test]
fn the_successor_accepts_nothing_until_it_is_ready_and_then_everything() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    let old = service.pid;
    let new = service.begin_held_restart(&folder);
    // An answer shows that the first signal has been dealt with, so the second cannot merge with it.
    assert_eq!(service.answering_pid(), old);

    // With the old process frozen, only the new one could take this connection.
    let mut queued = service.log.signal_with("USR2", || {
        let mut client = Client::connect(service.address);
        client.send(get("/pid"));
        signal(new, "USR2");
        client
    });
    assert_eq!(queued.response().text(), old.to_string());
    assert_eq!(folder.pid_in_file(), old);

    signal(new, "USR1");
    service.finish_restart(new);
    assert_eq!(folder.pid_in_file(), new);
    let probe = queued.get("/readyz");
    assert_eq!((probe.status, probe.closes()), (200, true));
    queued.expect_eof();
    assert_eq!(service.answering_pid(), new);
    assert_eq!(get_over_unix(&folder.join("admin"), "/pid").text(), new.to_string());
    let log = service.stop();
    assert_has(&log, "not restarting: a restart is already under way");
    assert_has(&log, "not restarting: this process is still starting");
}

#[test]
fn the_last_generation_refuses_and_removes_what_the_first_one_bound() {
    let folder = Folder::new();
    let socket = folder.join("socket");
    let addresses = format!("{},127.0.0.1:0", listen_on(&socket));
    let mut service = Service::start(&folder, lastcall().env("LISTEN", addresses));
    service.restart();
    service.restart();
    assert_eq!(get_over_unix(&socket, "/").text(), "ok\n");

    let mut open = Client::connect(service.address);
    open.send("GET / HTTP/1.1\r\n");
    signal(service.pid, "TERM");
    service.log.wait_for("closed the listener on http");
    assert!(!socket.exists());
    let refused = Client::try_connect(service.address).err().map(|error| error.kind());
    assert_eq!(refused, Some(ErrorKind::ConnectionRefused));
    assert_eq!(open.send("Host: localhost\r\n\r\n").response().status, 200);
    drop(open);
    service.log.expect_exit(0);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 0, "no pid file and no draft of one");
}

#[test]
fn a_listener_that_the_successor_does_not_want_is_closed_by_its_owner() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut folder.app());
    folder.flag("no-admin");
    service.restart();
    assert_has(&service.stop(), "closed the listener on unix:");
    assert!(!folder.join("admin").exists());
}

#[test]
fn the_successor_is_the_executable_now_on_disk() {
    let links: [fn(&Path, &Path) -> io::Result<()>; 2] =
        [|from, to| fs::hard_link(from, to), |from, to| symlink(from, to)];
    for link in links {
        let folder = Folder::new();
        // A hard link must be on the same file system.
        let name = folder.0.file_name().unwrap();
        let releases = Folder(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        fs::create_dir_all(&releases.0).unwrap();
        let install = |release: Command| {
            link(release.get_program().as_ref(), &releases.join("next")).unwrap();
            fs::rename(releases.join("next"), releases.join("server")).unwrap();
        };
        install(lastcall());
        let mut command = Command::new("server");
        command.env_clear().env("PATH", &releases.0).env("PORT", "0").env("FLAGS", &folder.0);
        let mut service = Service::start(&folder, &mut command);
        assert_eq!(service.get("/pid").status, 404);

        install(folder.app());
        let new = service.begin_restart();
        service.log.wait_for("exit code 0");
        service.pid = new;
        assert_eq!(service.answering_pid(), new);
        service.stop();
    }
}
