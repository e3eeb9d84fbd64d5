//! The Dockerfile's last stage without Docker: the static binary alone in a root of its own.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use super::recipe::{read, scratch};
use crate::support::client::{Client, get};
use crate::support::process::{Process, signal};
use crate::support::{after, assert_has, number};

const BINARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/static/lastcall");

fn exec_form(instruction: &str) -> Vec<String> {
    let dockerfile = read("Dockerfile");
    serde_json::from_str(after(&dockerfile, instruction).lines().next().unwrap())
        .expect("exec form")
}

/// Runs the Dockerfile's command after `instruction` as PID 1.
fn contained(root: &Path, instruction: &str) -> Command {
    let dockerfile = read("Dockerfile");
    let mut command = Command::new("unshare");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.args(["--pid", "--fork", "--root"]).arg(root);
    if fs::metadata("/proc/self").unwrap().uid() == 0 {
        let user = number(&dockerfile, "USER").to_string();
        command.args(["--setuid", &user, "--setgid", &user]);
    } else {
        command.arg("--map-current-user");
    }
    command.args(exec_form(instruction));
    command
}

#[test]
#[ignore = "needs `make static`, and root or user namespaces"]
fn the_static_binary_serves_probes_and_drains_as_an_unprivileged_pid_1() {
    let root = scratch("root");
    fs::copy(BINARY, root.join("lastcall")).unwrap();
    let folder = exec_form("\nCMD ");
    let site = root.join(folder[0].trim_start_matches('/'));
    fs::create_dir_all(&site).unwrap();
    fs::write(site.join("index.html"), "the site").unwrap();
    let (server, address) =
        Process::serve(contained(&root, "ENTRYPOINT").args(folder).env("PORT", "0"));
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", server.id()));
    let init = children.unwrap().trim().parse().unwrap();

    let status = fs::read_to_string(format!("/proc/{init}/status")).unwrap();
    assert!(after(&status, "NSpid:").lines().next().unwrap().ends_with("\t1"), "{status}");
    assert_ne!(number(&status, "Uid:"), 0);
    assert_has(&status, "CapEff:\t0000000000000000");

    let mut probe = contained(&root, " CMD ");
    Process::spawn(probe.env("PORT", address.port().to_string())).expect_exit(0);

    let mut client = Client::connect(address);
    client.send(get("/"));
    signal(init, "TERM");
    assert_eq!(client.response().text(), "the site");
    drop(client);
    server.expect_exit(0);
}
