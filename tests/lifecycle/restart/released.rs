//! The handover is a released format: it must work to and from the first release's binary.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::lifecycle::rig::Service;
use crate::support::folder::{Folder, get_over_unix, listen_on};
use crate::support::process::program;

#[test]
#[ignore = "needs the first release's binary, which `.ci/compatibility` builds"]
fn a_restart_works_from_the_first_release_and_back_to_it() {
    let released = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../released/debug/lastcall");
    let (folder, ours) = (Folder::new(), Path::new(env!("CARGO_BIN_EXE_lastcall")));
    let (link, socket) = (folder.join("lastcall"), folder.join("socket"));
    symlink(&released, &link).unwrap();
    // For `localhost` we have an IPv6 listener too, which the first release does not take.
    let listen = format!("localhost:0,{}", listen_on(&socket));
    let mut service = Service::start(&folder, program(&link).env("LISTEN", listen));
    for binary in [ours, &released, ours] {
        fs::remove_file(&link).unwrap();
        symlink(binary, &link).unwrap();
        service.restart();
        let running = fs::read_link(format!("/proc/{}/exe", service.pid)).unwrap();
        assert_eq!(running, binary.canonicalize().unwrap());
        assert_eq!((service.get("/").status, get_over_unix(&socket, "/").status), (200, 200));
        assert_eq!(folder.pid_in_file(), service.pid);
    }
    service.stop();
    assert!(!socket.exists());
}

#[test]
#[ignore = "needs the first release's binary, which `.ci/compatibility` builds"]
fn the_first_release_does_not_take_over_clients_whose_handshakes_it_does_not_know() {
    let released = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../released/debug/lastcall");
    let folder = Folder::new();
    let link = folder.join("lastcall");
    symlink(env!("CARGO_BIN_EXE_lastcall"), &link).unwrap();
    let settings = [("TRUSTED_PROXIES", "10.0.0.1"), ("PROXY_PROTOCOL", "1")];
    let mut service = Service::start(&folder, program(&link).envs(settings));
    fs::remove_file(&link).unwrap();
    symlink(released, &link).unwrap();
    service.begin_restart();
    service.log.wait_for("the restart failed, so this process keeps serving");
    assert_eq!(service.get("/").status, 200);
    assert!(service.stop().contains("does not name a handover"));
}
