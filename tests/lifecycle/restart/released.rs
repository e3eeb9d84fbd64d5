//! The handover is a released format: it must work to and from the last release's binary.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::lifecycle::rig::{Service, unfinished};
use crate::support::folder::{Folder, get_over_unix, listen_on};
use crate::support::process::{program, signal};

const OURS: &str = env!("CARGO_BIN_EXE_lastcall");

fn released() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("../released/debug/lastcall")
}

fn install(folder: &Folder, binary: &Path) -> PathBuf {
    symlink(binary, folder.join("next")).unwrap();
    fs::rename(folder.join("next"), folder.join("lastcall")).unwrap();
    folder.join("lastcall")
}

#[test]
#[ignore = "needs the last release's binary, which `.ci/compatibility` builds"]
fn a_restart_works_from_the_last_release_and_back_to_it() {
    // The offer says so if a listener expects a PROXY header.
    for proxies in [&[][..], &[("TRUSTED_PROXIES", "10.0.0.1"), ("PROXY_PROTOCOL", "1")]] {
        let folder = Folder::new();
        let (mut command, socket) = (program(install(&folder, &released())), folder.join("socket"));
        command.env("LISTEN", format!("localhost:0,{}", listen_on(&socket)));
        let mut service = Service::start(&folder, command.envs(proxies.iter().copied()));
        for binary in [OURS.into(), released(), OURS.into()] {
            install(&folder, &binary);
            service.restart();
            let running = fs::read_link(format!("/proc/{}/exe", service.pid)).unwrap();
            assert_eq!(running, binary.canonicalize().unwrap());
            assert_eq!((service.get("/").status, get_over_unix(&socket, "/").status), (200, 200));
            assert_eq!(folder.pid_in_file(), service.pid);
        }
        service.stop();
        assert!(!socket.exists());
    }
}

#[test]
#[ignore = "needs the last release's binary, which `.ci/compatibility` builds"]
fn a_replaced_process_learns_that_a_successor_of_the_last_release_has_stopped() {
    let folder = Folder::new();
    let mut service = Service::start(&folder, &mut program(install(&folder, OURS.as_ref())));
    let mut client = unfinished(service.address);
    install(&folder, &released());
    service.restart();
    signal(service.pid, "TERM");
    service.log.wait_for_all(&["the serving process has gone", "ms are left"]);
    assert_eq!(client.send("x").response().text(), "x");
    drop(client);
    service.log.expect_exit(0);
}
