//! `unix:PATH` listeners, and their files.

use std::fs;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::Path;

use lastcall::Listener;

use crate::support::client::Response;
use crate::support::folder::{Folder, get_over_unix, listen_on, send_over_unix};
#[cfg(feature = "cli")]
use crate::support::process::{Process, lastcall};
use crate::support::{assert_has, uninterrupted};

#[cfg(feature = "cli")]
fn serve(folder: &Folder, socket: &Path) -> Process {
    let mut server = Process::spawn(folder.configure(lastcall().env("LISTEN", listen_on(socket))));
    server.wait_for(&format!("listening on {}", listen_on(socket)));
    server
}

#[cfg(feature = "cli")]
#[test]
fn a_shutdown_answers_the_queue_and_removes_the_file() {
    let folder = Folder::new();
    let socket = folder.join("socket");
    let server = serve(&folder, &socket);
    assert_eq!(get_over_unix(&socket, "/bytes?n=3000000").body.len(), 3_000_000);
    let queue = || (0..50).map(|_| send_over_unix(&socket, "/slow?ms=50")).collect::<Vec<_>>();
    for mut client in server.signal_with("TERM", queue) {
        assert_eq!(Response::read(&mut client).unwrap().text(), "slow result\n");
        if client.get_ref().shutdown(std::net::Shutdown::Write).is_ok() {
            assert_eq!(uninterrupted(|| client.read(&mut [0])).unwrap(), 0);
        }
    }
    server.expect_exit(0);
    assert!(!socket.exists());
}

#[cfg(feature = "cli")]
#[test]
fn a_live_socket_is_an_error_and_a_stale_one_is_replaced() {
    let folder = Folder::new();
    let socket = folder.join("socket");
    let first = serve(&folder, &socket);
    let log = Process::spawn(lastcall().env("LISTEN", listen_on(&socket))).expect_exit(1);
    assert_has(&log, "another process is listening there");
    assert_eq!(get_over_unix(&socket, "/").status, 200);

    drop(first);
    assert!(socket.exists());
    let _second = serve(&folder, &socket);
    assert_eq!(get_over_unix(&socket, "/").status, 200);
}

#[test]
fn a_file_that_is_not_a_socket_is_never_deleted() {
    let folder = Folder::new();
    fs::write(folder.join("notes"), "keep").unwrap();
    symlink(folder.join("nowhere"), folder.join("link")).unwrap();
    for name in ["notes", "link"] {
        let error = Listener::bind(&listen_on(&folder.join(name))).unwrap_err();
        assert_has(&error.to_string(), "not a socket");
    }
    assert_eq!(fs::read_to_string(folder.join("notes")).unwrap(), "keep");
    assert!(folder.join("link").is_symlink());
}

#[test]
fn a_socket_that_has_taken_our_path_is_left_alone() {
    let folder = Folder::new();
    let socket = folder.join("socket");
    let ours = Listener::bind(&listen_on(&socket)).unwrap();
    fs::remove_file(&socket).unwrap();
    let _theirs = UnixListener::bind(&socket).unwrap();
    drop(ours);
    assert!(socket.exists());
}

#[test]
fn a_failed_bind_leaves_no_file() {
    let folder = Folder::new();
    let [good, bad] = ["socket", "missing/socket"].map(|name| listen_on(&folder.join(name)));
    let error = Listener::bind(&format!("{good},{bad}")).unwrap_err();
    assert_has(&error.to_string(), &bad);
    assert!(!folder.join("socket").exists());
    assert_eq!(Listener::bind("unix:").unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn the_prefix_is_read_as_people_write_it() {
    let folder = Folder::new();
    let socket = folder.join("socket");
    for prefix in ["UNIX:", " unix: ", "unix://"] {
        let listeners = Listener::bind(&format!("{prefix}{}", socket.display())).unwrap();
        assert_eq!(listeners[0].to_string(), listen_on(&socket));
    }
}
