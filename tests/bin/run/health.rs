//! The check, once the application serves.

use std::fs;

use super::{APP, READY, Running, run};
use crate::support::assert_has;
use crate::support::client::{Client, Response, get, sent};
use crate::support::folder::Folder;
use crate::support::process::Process;

/// With a way to ask our `/readyz`.
fn checked(folder: &Folder, flags: &[&str]) -> (Running, impl Fn() -> Response + use<>) {
    let mut command = run(folder);
    command.args(["--status-listen", "0", "--check-interval-ms", "50"]).args(flags).arg(APP);
    let mut running = Running::early(&mut command);
    let address = running.log.next_address();
    running.log.wait_for(READY);
    (running, move || Client::connect(address).get("/readyz"))
}

#[test]
fn while_the_ready_path_fails_we_are_not_ready_and_restart_nothing() {
    let folder = Folder::new();
    let (mut running, readyz) = checked(&folder, &["--ready-path", "/health", "--restart"]);
    let pid = running.answering_pid();
    folder.flag("sick");
    assert_has(&running.log.wait_for("fails its check"), "GET /health (--ready-path) answers 500");
    assert_eq!(readyz().status, 503);
    assert_has(running.status()["serving"]["fault"].as_str().unwrap(), "answers 500");
    fs::remove_file(folder.join("sick")).unwrap();
    running.log.wait_for("passes its check again");
    assert_eq!((readyz().status, running.answering_pid()), (200, pid));
    assert_eq!(running.stop().matches("fails its check").count(), 1);
}

#[test]
fn a_hung_application_is_not_ready_even_with_no_ready_path() {
    let folder = Folder::new();
    let (mut running, readyz) = checked(&folder, &["--hung-timeout-ms", "2s"]);
    let mut client = sent(running.address, "/block");
    running.log.wait_for("it hangs");
    assert_has(readyz().text(), "it has sent nothing for 2000 ms");
    folder.flag("release");
    assert_eq!(client.response().status, 200);
    running.log.wait_for("passes its check again");
    assert_eq!(readyz().status, 200);
    drop(client);
    running.stop();
}

#[test]
fn an_application_that_sends_anything_or_waits_for_a_client_does_not_hang() {
    let upload = "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 5000\r\n\r\nbegun";
    for request in [&get("/drip"), &get("/flood"), upload] {
        let folder = Folder::new();
        let flags = ["--ready-path", "/health", "--restart", "--hung-timeout-ms", "2s"];
        let (mut running, _) = checked(&folder, &flags);
        let mut client = Client::connect(running.address);
        client.send(request);
        crate::lifecycle::rig::eventually(|| running.status()["serving"]["requests"] == 1);
        folder.flag("mute");
        assert_has(&running.log.wait_for("fails its check"), "has not answered the check");
        assert_eq!(running.status()["restarts"], 0);
        client.stream.get_ref().shutdown(std::net::Shutdown::Both).unwrap();
        drop(client);
        running.stop();
    }
}

#[test]
fn the_check_has_a_host_and_a_scheme_and_its_failure_names_them() {
    let folder = Folder::new();
    folder.flag("strict");
    let (host, scheme) = (["--ready-host", "shop.example"], ["--ready-scheme", "HTTPS"]);
    for (flags, cure) in [(scheme, "give one as --ready-host"), (host, "give --ready-scheme https")]
    {
        let mut command = run(&folder);
        let mut running =
            Running::early(command.args(["--ready-path", "/health"]).args(flags).arg(APP));
        assert_has(&running.log.wait_for("still waiting"), cure);
        running.stop();
    }
    checked(&folder, &[&["--ready-path", "/health"][..], &host, &scheme].concat()).0.stop();
    let said = Process::spawn(run(&folder).args(host).arg(APP)).expect_exit(2);
    assert_has(&said, "READY_HOST needs --ready-path");
}
