//! SIGHUP.

use std::fs;
use std::os::unix::fs::symlink;

use super::{APP, GATED, READY, Running, run, run_script};
use crate::lifecycle::rig::{eventually, has_ended, is_gone};
use crate::support::folder::Folder;
use crate::support::load::{Load, OnRefusal};
use crate::support::{assert_has, number};

const FAILED: &str = "the deploy failed, and the old copy goes on serving";

/// Returns the pid of the new copy.
fn begin_deploy(running: &mut Running) -> u32 {
    running.log.signal("HUP");
    number(&running.log.wait_for("started the application"), "pid") as u32
}

#[test]
fn the_old_copy_finishes_its_requests_while_the_new_one_serves() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).arg(APP));
    let (old, mut client) = (running.answering_pid(), running.held_request());
    let new = begin_deploy(&mut running);
    running.log.wait_for(READY);
    assert_eq!(running.answering_pid(), new);
    folder.flag("release");
    assert_eq!(client.response().text(), old.to_string());
    running.log.wait_for(&format!("stopped the application (pid {old})"));
    assert!(is_gone(old));
    assert_eq!(client.get("/pid").text(), new.to_string());
    drop(client);
    running.stop();
}

#[test]
fn deploys_under_load_lose_and_refuse_nothing() {
    let folder = Folder::new();
    let mut running = Running::start(&mut run_script(&folder, r#""$APP" & wait"#));
    let load = Load::start(running.address, OnRefusal::CountAnError);
    for _ in 0..10 {
        load.wait_for_answers();
        begin_deploy(&mut running);
        running.log.wait_for("stopped the application");
    }
    assert_eq!(load.stop().errors, [""; 0]);
    running.stop();
}

#[test]
fn a_new_copy_that_dies_or_hangs_or_is_not_ready_leaves_the_old_one_serving() {
    for (flag, cause) in [
        ("broken", "ended before it was ready (exit status: 3)"),
        ("stuck", "accepts no connection"),
        ("sick", "answers 500"),
    ] {
        let folder = Folder::new();
        let mut command = run_script(&folder, &format!("sleep 600 & {GATED}"));
        let mut running = Running::start(
            command.env("LASTCALL_READY_PATH", "/health").env("LASTCALL_RESTART_TIMEOUT_MS", "5s"),
        );
        let old = running.answering_pid();
        folder.flag(flag);
        let failed = begin_deploy(&mut running);
        assert_has(&running.log.wait_for(FAILED), cause);
        running.log.wait_for(&format!("stopped the application (pid {failed})"));
        assert_eq!(running.answering_pid(), old);

        fs::remove_file(folder.join(flag)).unwrap();
        let new = begin_deploy(&mut running);
        running.log.wait_for(READY);
        assert_eq!(running.answering_pid(), new);
        running.stop();
    }
}

#[test]
fn sighups_during_a_deploy_make_one_more_after_it() {
    let folder = Folder::new();
    let mut running = Running::start(&mut run_script(&folder, GATED));
    folder.flag("wait");
    let second = begin_deploy(&mut running);
    for _ in 0..2 {
        running.log.signal("HUP");
        running.log.wait_for("the deploy waits");
    }
    fs::remove_file(folder.join("wait")).unwrap();
    running.log.wait_for(&format!("stopped the application (pid {second})"));
    assert_ne!(running.answering_pid(), second);
    assert_eq!(running.stop().matches("started the application").count(), 3);
}

#[test]
fn sigterm_during_a_deploy_stops_every_copy_and_loses_nothing() {
    let folder = Folder::new();
    let mut running = Running::start(&mut run_script(&folder, GATED));
    let on_first = running.held_request();
    begin_deploy(&mut running);
    running.log.wait_for(READY);
    let on_second = running.held_request();
    folder.flag("wait");
    let third = begin_deploy(&mut running);
    running.log.signal("TERM");
    eventually(|| has_ended(third));
    folder.flag("release");
    assert_eq!([on_first, on_second].map(|mut it| it.response().status), [200; 2]);
    running.log.expect_exit(0);
}

#[test]
fn an_old_copy_has_longer_than_a_stop_would_give_it() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).args(["--shutdown-timeout-ms", "100", APP]));
    let mut client = running.held_request();
    begin_deploy(&mut running);
    running.log.wait_for("draining the application");
    assert_eq!(running.get("/slow?ms=500").status, 200);
    folder.flag("release");
    assert_eq!(client.response().status, 200);
}

#[test]
fn an_old_copy_that_never_drains_or_stops_is_killed() {
    let folder = Folder::new();
    let mut command = run(&folder);
    command.args(["--shutdown-timeout-ms", "500", "--replaced-timeout-ms", "500"]);
    let mut running = Running::start(command.args(["sh", "-c", r#"trap "" TERM; exec "$APP""#]));
    let mut client = running.held_request();
    let new = begin_deploy(&mut running);
    running.log.wait_for("still has requests");
    running.log.wait_for("was sent SIGKILL");
    assert_eq!(client.response().status, 504);
    assert_eq!(running.answering_pid(), new);
    running.log.signal("TERM");
    running.log.expect_exit(1);
}

#[test]
fn an_old_copy_that_is_cut_during_the_shutdown_makes_the_exit_code_1() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).args(["--replaced-timeout-ms", "3s", APP]));
    let mut client = running.held_request();
    begin_deploy(&mut running);
    running.log.wait_for("draining the application");
    running.log.signal("TERM");
    assert_eq!(client.response().status, 504);
    drop(client);
    running.log.expect_exit(1);
}

#[test]
fn a_deploy_waits_while_there_are_too_many_old_copies() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).arg(APP));
    let clients = [(); 8].map(|()| {
        let client = running.held_request();
        begin_deploy(&mut running);
        running.log.wait_for(READY);
        client
    });
    running.log.signal("HUP");
    running.log.wait_for("the deploy waits for one of 8 old copies to end");
    folder.flag("release");
    assert_eq!(clients.map(|mut it| it.response().status), [200; 8]);
    running.log.wait_for(READY);
    running.stop();
}

#[test]
fn an_old_copy_that_fails_during_the_shutdown_makes_the_exit_code_1() {
    let folder = Folder::new();
    let script = r#"[ -e second ] || trap "exit 5" TERM; "$APP" & wait"#;
    let mut running = Running::start(&mut run_script(&folder, script));
    let mut client = running.held_request();
    folder.flag("second");
    begin_deploy(&mut running);
    running.log.wait_for(READY);
    running.log.signal("TERM");
    running.log.wait_for("shutting down");
    folder.flag("release");
    assert_eq!(client.response().status, 200);
    drop(client);
    running.log.expect_exit(1);
}

#[test]
fn a_new_copy_starts_in_the_folder_that_a_swapped_link_leads_to() {
    for has_shell in [true, false] {
        let folder = Folder::new();
        let (current, mut command) = (folder.join("current"), run(&folder));
        ["one", "two"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
        symlink("one", &current).unwrap();
        match has_shell {
            true => command.current_dir(&current).env("PWD", &current),
            false => command.args(["--chdir", "current"]),
        };
        let script = r#"echo "in $(basename "$(pwd -P)")"; exec "$APP""#;
        let mut running = Running::start(command.args(["sh", "-c", script]));
        fs::remove_file(&current).unwrap();
        running.log.signal("HUP");
        assert_has(&running.log.wait_for(FAILED), "cannot go to");
        symlink("two", &current).unwrap();
        running.log.signal("HUP");
        running.log.wait_for_all(&["/two\" with PORT=", "in two"]);
        running.stop();
    }
}

#[test]
fn sigusr2_is_declined() {
    let folder = Folder::new();
    let mut running = Running::start(run(&folder).arg(APP));
    let pid = running.answering_pid();
    running.log.signal("USR2");
    assert_has(&running.log.wait_for("SIGUSR2: not restarting"), "SIGHUP deploys");
    assert_eq!(running.answering_pid(), pid);
    running.stop();
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_hears_ready_only_when_a_start_or_a_deploy_is_over() {
    let folder = Folder::new();
    let mut command = run_script(&folder, GATED);
    let manager = crate::lifecycle::systemd::Manager::of(&mut command, &folder);
    let expect_ready_after_the_wait = |running: &mut Running| {
        // Its answer shows that the loop has gone on to a later turn.
        running.log.signal("USR2");
        running.log.wait_for("SIGUSR2");
        manager.expect_silence();
        fs::remove_file(folder.join("wait")).unwrap();
        assert_eq!(manager.next(), "READY=1");
    };
    folder.flag("wait");
    let mut running = Running::early(&mut command);
    expect_ready_after_the_wait(&mut running);
    folder.flag("wait");
    begin_deploy(&mut running);
    assert_has(&manager.next(), "RELOADING=1");
    expect_ready_after_the_wait(&mut running);
    running.stop();
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs openssl"]
fn over_tls_sighup_reloads_the_certificate_and_then_deploys() {
    use crate::ext::tls::authority::{Authority, serve_https};

    let ca = Authority::new();
    let (log, address) = serve_https(ca.configure(run(&ca.0)).arg(APP));
    let (mut running, mut client) = (Running { log, address }, ca.connect(address));
    assert_eq!(client.get("/header/x-forwarded-proto").text(), "https");
    running.log.signal("HUP");
    running.log.wait_for("reloaded the TLS certificate");
    let new = number(&running.log.wait_for(READY), "pid");
    assert_eq!(client.get("/pid").text(), new.to_string());
    drop(client);
    running.stop();
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs openssl"]
fn deploy_fails_and_keeps_the_old_copy_if_the_certificate_cannot_be_used() {
    use crate::ext::tls::authority::{Authority, serve_https};

    let ca = Authority::new();
    let (log, address) = serve_https(ca.configure(run(&ca.0)).arg(APP));
    let running = Running { log, address };
    let pid = || ca.connect(address).get("/pid").text().to_owned();
    let (old, key) = (pid(), ca.read("localhost.key"));
    ca.write("localhost.key", "");
    assert_has(&running.deploy().expect_exit(1), "localhost.key is empty");
    assert_eq!(pid(), old);
    ca.write("localhost.key", key);
    running.deploy().expect_exit(0);
    assert_ne!(pid(), old);
    running.stop();
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs openssl"]
fn a_key_that_came_through_a_pipe_does_not_stand_in_the_way_of_a_deploy() {
    use std::process::{Command, Stdio};

    use crate::ext::tls::authority::{Authority, next_https_address};
    use crate::support::process::Process;

    let ca = Authority::new();
    let mut cat =
        Command::new("cat").arg(ca.path("localhost.key")).stdout(Stdio::piped()).spawn().unwrap();
    let (mut command, key) = (ca.configure(run(&ca.0)), cat.stdout.take().unwrap());
    cat.wait().unwrap();
    let mut log =
        Process::spawn_with_stdin(command.env("TLS_KEY", "/dev/stdin").arg(APP), key.into());
    let running = Running { address: next_https_address(&mut log), log };
    let pid = || ca.connect(running.address).get("/pid").text().to_owned();
    let old = pid();
    running.deploy().expect_exit(0);
    assert_ne!(pid(), old);
    running.stop();
}

#[test]
#[cfg(target_os = "linux")]
fn no_kind_of_deploy_leaves_a_descriptor_open() {
    let folder = Folder::new();
    let running =
        Running::start(run_script(&folder, GATED).env("LASTCALL_CHECK_INTERVAL_MS", "1h"));
    let open = || fs::read_dir(format!("/proc/{}/fd", running.log.id())).unwrap().count();
    let at_first = open();
    running.deploy().expect_exit(0);
    folder.flag("broken");
    running.deploy().expect_exit(1);
    eventually(|| open() <= at_first);
    running.stop();
}
