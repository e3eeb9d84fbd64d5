//! `lastcall deploy` and `lastcall status`.

use std::fs;

use super::{APP, GATED, READY, Running, run, run_script};
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};
use crate::support::{assert_has, number};

#[test]
fn deploy_exits_0_for_a_good_release_and_1_with_the_reason_for_a_broken_one() {
    let folder = Folder::new();
    let mut command = run_script(&folder, GATED);
    command.env("LASTCALL_PROBATION_MS", "200").env("STATUS_LISTEN", "0");
    let mut running = Running::early(&mut command);
    let status_address = running.log.next_address();
    let shown = running.deploy().expect_exit(0);
    let new = running.answering_pid();
    assert_has(&shown, &format!("(pid {new}) is on probation for 200 ms"));
    assert_has(&shown, &format!("deployed: the application (pid {new}) serves from"));

    folder.flag("broken");
    assert_has(&running.deploy().expect_exit(1), "ended before it was ready (exit status: 3)");
    assert_eq!(running.answering_pid(), new);
    let metrics = Client::connect(status_address).get("/metrics");
    assert_has(metrics.text(), r#"lastcall_run_deploys_total{outcome="succeeded"} 1"#);
    assert_has(metrics.text(), r#"lastcall_run_deploys_total{outcome="failed"} 1"#);
    assert_has(metrics.text(), "lastcall_run_rollbacks_total 0");
    running.stop();
}

#[test]
fn status_names_the_copies_their_requests_and_the_last_deploy() {
    let folder = Folder::new();
    let odd = folder.join("a \"quoted\"\nname");
    fs::create_dir(&odd).unwrap();
    let mut running = Running::start(run(&folder).arg("--chdir").arg(&odd).arg(APP));
    assert!(running.status()["last_deploy"].is_null());
    let (old, mut client) = (running.answering_pid(), running.held_request());
    running.deploy().expect_exit(0);

    let status = running.status();
    assert_eq!(status["state"], "serving");
    assert_eq!(status["serving"]["pid"], running.answering_pid());
    assert_eq!(status["serving"]["folder"], odd.canonicalize().unwrap().to_str().unwrap());
    assert_eq!([&status["draining"][0]["pid"], &status["draining"][0]["requests"]], [old, 1]);
    assert_eq!(status["last_deploy"]["succeeded"], true);
    let text = Process::spawn(&mut running.ask("status")).expect_exit(0);
    assert_has(&text, &format!("draining  pid {old}, from "));
    assert_has(&text, "deploys 1, failed deploys 0");
    fs::write(odd.join("release"), "").unwrap();
    assert_eq!(client.response().status, 200);
    drop(client);
    running.stop();
}

#[test]
fn the_server_is_found_by_a_flag_a_variable_or_mainpid() {
    let folder = Folder::new();
    let socket = format!("unix:{}", folder.join("a b.sock").display());
    let mut command = run(&folder);
    let running = Running::start(command.args(["--listen", &format!(":0,{socket}"), APP]));
    let (port, pid) = (running.address.port().to_string(), running.log.id().to_string());
    for command in [
        lastcall().arg("status").env("PORT", &port),
        lastcall().arg("status").env("LISTEN", format!("http://localhost:{port}/")),
        lastcall().arg("status").env("MAINPID", &pid),
        lastcall().args(["status", "--listen", &socket]).env("MAINPID", "1"),
    ] {
        assert_has(&Process::spawn(command).expect_exit(0), &format!("(pid {pid}) is serving"));
    }
    running.stop();
}

#[test]
fn with_nothing_running_there_it_says_so_and_serves_no_folder_of_its_name() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).arg(APP));
    let elsewhere = format!("127.0.0.2:{}", running.address.port());
    for verb in ["deploy", "status"] {
        fs::create_dir(folder.join(verb)).unwrap();
        let mut command = lastcall();
        command.current_dir(&folder.0).args([verb, "--listen", &elsewhere]);
        let said = Process::spawn(&mut command).expect_exit(1);
        assert_has(&said, &format!("no `lastcall run` is running at {elsewhere}"));
        let said = Process::spawn(running.ask(verb).arg("--restart")).expect_exit(2);
        assert_has(&said, "RESTART is a setting of the server");
    }
    running.stop();
}

#[test]
fn a_second_deploy_waits_for_a_copy_of_its_own_though_the_first_asker_has_gone() {
    let folder = Folder::new();
    let running = Running::start(&mut run_script(&folder, GATED));
    folder.flag("wait");
    let mut first = running.deploy();
    let of_first = number(&first.wait_for("started the application"), "pid") as u32;
    let mut second = running.deploy();
    second.wait_for("the deploy waits");
    first.signal("KILL");
    first.wait();
    fs::remove_file(folder.join("wait")).unwrap();
    let shown = second.expect_exit(0);
    assert_has(&shown, &format!("deployed: the application (pid {})", running.answering_pid()));
    assert_ne!(running.answering_pid(), of_first);
    assert_eq!(running.status()["deploys"], 2);
    running.stop();
}

#[test]
fn a_shutdown_fails_the_deploy_under_way_and_the_one_that_waits() {
    let folder = Folder::new();
    let running = Running::start(run(&folder).args(["--probation-ms", "10m", APP]));
    let mut first = running.deploy();
    first.wait_for(READY);
    let mut second = running.deploy();
    second.wait_for("the deploy waits");
    running.stop();
    assert_has(&first.expect_exit(1), "the shutdown calls off the deploy");
    assert_has(&second.expect_exit(1), "the server is shutting down");
}

#[test]
#[cfg(all(target_os = "linux", not(lastcall_posix)))]
#[ignore = "needs root, to be another user"]
fn only_the_same_user_or_root_can_ask() {
    use std::os::unix::process::CommandExt;

    use crate::support::process::program;

    /// Goes round the client, which would not ask another user's server.
    const ASK: &str = "import socket, sys
name = next(it for it in open('/proc/net/unix').read().split() if it.startswith(sys.argv[1]))
server = socket.socket(socket.AF_UNIX)
server.connect('\\0' + name[1:])
try: server.send(b'd')
except BrokenPipeError: pass
print(server.recv(200))";

    let folder = Folder::new();
    let (ours, app) = (folder.join("lastcall"), folder.join("app"));
    for (from, to) in [(env!("CARGO_BIN_EXE_lastcall"), &ours), (APP, &app)] {
        fs::copy(from, to).unwrap();
    }
    let mut command = super::in_folder(program(&ours), &folder);
    let running = Running::start(command.args(["--port", "0"]).arg(&app).uid(60_001));
    let deploy_as = |user| {
        let port = running.address.port().to_string();
        Process::spawn(program(&ours).args(["deploy", "--port", &port]).uid(user))
    };
    assert_has(&deploy_as(60_002).expect_exit(1), "only that user or root may ask");
    let name = format!("@lastcall-run,{},", running.log.id());
    let said = Process::spawn(program("/usr/bin/python3").args(["-c", ASK, &name]).uid(60_002));
    assert_has(&said.expect_exit(0), "only the server's user (uid 60001) or root may ask");
    deploy_as(60_001).expect_exit(0);
    deploy_as(0).expect_exit(0);
    assert_eq!(running.status()["deploys"], 2);
    running.stop();
}

#[test]
fn a_server_that_drains_is_found_until_another_has_its_address() {
    let folder = Folder::new();
    let mut old = Running::start(run(&folder).arg(APP));
    let mut client = old.held_request();
    old.log.signal("TERM");
    old.log.wait_for("closed the listener");
    assert_eq!(old.status()["state"], "stopping");
    assert_has(&old.deploy().expect_exit(1), "the server is shutting down");
    let new = Running::start(run(&folder).args(["--listen", &old.address.to_string(), APP]));
    assert_eq!(old.status()["pid"], new.log.id());
    folder.flag("release");
    assert_eq!(client.response().status, 200);
    drop(client);
    old.log.expect_exit(0);
    new.stop();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs root, to make a pid namespace"]
fn mainpid_does_not_name_a_server_of_another_pid_namespace() {
    use crate::support::process::lastcall_under;

    let folder = Folder::new();
    let mut command =
        super::in_folder(lastcall_under(&["unshare", "-p", "-f", "--kill-child"]), &folder);
    let running = Running::start(command.arg(APP));
    assert_eq!(running.status()["pid"], 1);
    let said = Process::spawn(lastcall().arg("deploy").env("MAINPID", "1")).expect_exit(1);
    assert_has(&said, "no `lastcall run` is running as pid 1");
}
