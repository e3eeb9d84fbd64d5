//! The file while its process runs, and what is left of it after a kill.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use lastcall::Loop;
use lastcall::trace::trace_next_loop;

use super::Lines;
use crate::lifecycle::rig::eventually;
use crate::support::client::{Client, get};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, signal};
use crate::support::{assert_has, ms, number};

/// Up to the last whole line, as its process may be writing the next.
fn read(path: &Path) -> Lines {
    let text = fs::read(path).unwrap();
    Lines::parse(&text[..text.iter().rposition(|&byte| byte == b'\n').unwrap()])
}

/// Returns once the process is inside a handler that does not return.
fn blocked(path: &Path) -> (Process, Client) {
    let settings = [("LASTCALL_FAULTS", "1"), ("SHUTDOWN_TIMEOUT_MS", "100")];
    let (process, address) = Process::serve(lastcall().env("TRACE_FILE", path).envs(settings));
    let mut client = Client::connect(address);
    assert_eq!(client.get("/").status, 200);
    client.send(get("/block?ms=60000"));
    eventually(|| fs::read_to_string(path).unwrap().contains("/block"));
    (process, client)
}

#[test]
fn a_kill_or_the_watchdog_leaves_everything_up_to_the_handler_that_blocked() {
    for (name, code) in [("KILL", None), ("TERM", Some(1))] {
        let folder = Folder::new();
        let (process, _client) = blocked(&folder.join("trace"));
        process.signal(name);
        assert_eq!(process.wait().0, code);

        let lines = read(&folder.join("trace"));
        assert_eq!(lines.show("event", "request", &["request", "status"]), ["GET / 200"]);
        let last = lines.0.last().unwrap();
        assert_eq!([&last["event"], &last["request"]], ["call", "GET /block"]);
        let [until, at] = [&lines.0[0]["until"], &last["at"]].map(|it| it.as_u64().unwrap());
        assert!(until >= at, "the first line says {until}, and the last {at}");
    }
}

#[test]
fn the_file_is_the_bounded_trace_while_the_loop_still_runs() {
    let folder = Folder::new();
    let path = folder.join("trace");
    fs::write(&path, "").unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.trace_to_file(&path).unwrap();
    lp.set_interval(ms(1), |_, _| {});
    lp.run_for(ms(20_000)).unwrap();

    let lines = read(&path);
    assert!(lines.0.len() <= 65_537 && lines.0[0]["dropped"].as_u64() > Some(0));
    assert!(lines.0[1..] == Lines::of(&lp.start_trace()).0[1..]);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 1);
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_link_stays_a_link_and_is_written_at_the_end() {
    let folder = Folder::new();
    symlink(folder.join("target"), folder.join("link")).unwrap();
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.trace_to_file(folder.join("link")).unwrap();
    lp.run().unwrap();
    assert!(folder.join("link").is_symlink());
    assert_eq!(read(&folder.join("target")).show("event", "exit", &["code"]), ["0"]);
}

#[test]
fn a_hot_restart_leaves_a_whole_trace_of_each_process() {
    let folder = Folder::new();
    let (mut old, _) = Process::serve(folder.app().env("TRACE_FILE", folder.join("trace")));
    let old_pid = old.id();
    old.signal("USR2");
    let new_pid = number(&old.wait_for("restarting; waiting for pid"), "for pid") as u32;
    old.wait_for("took over the listeners");
    signal(new_pid, "TERM");
    assert_has(&old.expect_exit(0), "SIGTERM: shutting down");

    for (name, pid) in [(format!("trace.{old_pid}"), old_pid), ("trace".into(), new_pid)] {
        let lines = read(&folder.join(&name));
        assert_eq!(lines.0[0]["pid"], pid);
        assert_eq!(lines.show("event", "exit", &["code"]), ["0"]);
    }
}

#[test]
fn only_the_next_loop_is_traced_and_from_its_first_handle() {
    let folder = Folder::new();
    trace_next_loop(folder.join("trace"));
    for label in ["first", "second"] {
        let mut lp = Loop::with_manual_clock().unwrap();
        drop(lp.guard(label));
        lp.run().unwrap();
    }
    let handles = read(&folder.join("trace")).show("event", "handle", &["label", "change"]);
    assert_eq!(handles, ["first open", "first close"]);

    trace_next_loop(folder.join("missing/trace"));
    assert_has(&Loop::new().unwrap_err().to_string(), "cannot write the trace to ");
}
