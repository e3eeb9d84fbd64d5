//! The trace: what it records, its bound, and the file that a process leaves.

mod file;

use std::path::{Path, PathBuf};
use std::{fs, process};

use crate::support::client::{Client, get};
use crate::support::process::{Process, lastcall};
use crate::support::{HOUR, assert_has, ms};
use lastcall::trace::Trace;
use lastcall::{Config, Lifecycle, Loop};
use serde_json::Value;

struct Lines(Vec<Value>);

impl Lines {
    fn parse(text: &[u8]) -> Lines {
        let lines = std::str::from_utf8(text).unwrap().lines();
        Lines(lines.map(|line| serde_json::from_str(line).expect(line)).collect())
    }

    fn of(trace: &Trace) -> Lines {
        let mut text = Vec::new();
        trace.write_to(&mut text).unwrap();
        Lines::parse(&text)
    }

    /// For each record whose `key` is `value`, those of `members` that it has.
    fn show(&self, key: &str, value: impl Into<Value>, members: &[&str]) -> Vec<String> {
        let value = value.into();
        let show = |record: &Value| {
            let values = members.iter().filter_map(|&name| record.get(name));
            values.map(|it| it.to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
        };
        self.0.iter().filter(|record| record[key] == value).map(show).collect()
    }
}

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}.jsonl", process::id()))
}

#[test]
fn a_handle_is_followed_through_turns_and_phases() {
    let mut lp = Loop::with_manual_clock().unwrap();
    // From before the trace began.
    let idle = lp.set_timeout(HOUR, |_| {});
    let trace = lp.start_trace();
    lp.unref(idle);
    lp.set_timeout(ms(5), |lp| _ = lp.set_immediate(|_| {}));
    lp.run().unwrap();

    let lines = Lines::of(&trace);
    assert_eq!(lines.show("format", "lastcall-trace", &["version", "dropped"]), ["1 0"]);
    let members = ["at", "id", "kind", "change", "referenced", "turn", "phase"];
    let expected = [
        "0 1 Timer open 1 0",
        "0 1 Timer unref 0 0",
        "0 2 Timer open 1 0",
        "5000 2 Timer fire 1 1 timers",
        "5000 2 Timer close 0 1 timers",
        "5000 3 Immediate open 1 1 timers",
        "5000 3 Immediate close 0 2 immediates",
    ];
    assert_eq!(lines.show("event", "handle", &members), expected);
    assert_eq!(lines.show("event", "turn", &["turn", "wait", "timers"]), ["1 5000 0", "2 0"]);
    assert_eq!(lines.show("event", "exit", &["at", "code"]), ["5000 0"]);
}

#[test]
fn timers_say_when_they_are_due_and_each_phase_what_is_queued() {
    let mut lp = Loop::with_manual_clock().unwrap();
    let trace = lp.start_trace();
    lp.set_interval(ms(7), |lp, tick| {
        lp.clear_interval(tick);
        lp.set_timeout(ms(2), |_| {});
        (0..3).for_each(|_| lp.callback_queue().defer(|_| {}));
    });
    lp.run().unwrap();

    let lines = Lines::of(&trace);
    assert_eq!(lines.show("change", "open", &["due", "every"]), ["7000 7000", "9000"]);
    let phases = ["1 poll", "1 timers", "2 poll 3", "2 close 2", "3 poll", "3 timers"];
    assert_eq!(lines.show("event", "phase", &["turn", "phase", "callbacks"]), phases);
}

#[test]
fn a_label_stays_text_and_is_cut_short() {
    let mut lp = Loop::with_manual_clock().unwrap();
    let trace = lp.start_trace();
    let _guard = lp.guard(format!("\"}}\n{}", "é".repeat(10_000)));
    let label = &Lines::of(&trace).0[1]["label"];
    assert_eq!(*label, format!("\"}}\n{}", "é".repeat(98)));
}

#[test]
fn a_flood_drops_traffic_and_keeps_the_shutdown_and_what_is_open() {
    const TICKS: u64 = 100_000;
    let mut lp = Loop::with_manual_clock().unwrap();
    let trace = lp.start_trace();
    let mut config = Config::default();
    config.shutdown_timeout = HOUR;
    let lifecycle = Lifecycle::new(&mut lp, config).unwrap();
    lifecycle.on_close("cache", |_, closing| closing.fail("no disk"));
    lifecycle.on_close("db", |_, closing| closing.ok());
    let (job, flood) = (lp.guard("job"), lp.set_interval(ms(1), |_, _| {}));
    lp.set_label(flood, "flood");
    lp.set_timeout(ms(TICKS), move |lp| {
        lp.clear_interval(flood);
        drop(job);
    });
    lifecycle.shut_down(&mut lp);
    lp.run().unwrap();

    let lines = Lines::of(&trace);
    let number = |name: &str| lines.0[0][name].as_u64().unwrap();
    assert!(lines.0.len() <= 65_537 && number("dropped") + lines.0.len() as u64 > 2 * TICKS);
    assert!(lines.0[1..].is_sorted_by_key(|record| record["at"].as_u64()));
    let is_late_tick =
        |it: &&Value| it["label"] == "flood" && it["at"].as_u64() > Some(number("whole_from"));
    assert_eq!(
        lines.0.iter().filter(is_late_tick).count() as u64,
        TICKS - number("whole_from") / 1000
    );

    assert_eq!(lines.show("event", "shutdown", &["at", "reason"]), ["0 asked to stop"]);
    assert_eq!(lines.show("event", "deadline", &["due"]), ["3600000000"]);
    let steps = ["NotReady", "Draining", "ClosingResources", "RunningEmpty"];
    assert_eq!(lines.show("event", "step", &["name"]), steps);
    assert_eq!(lines.show("label", "job", &["at", "change"]), ["0 open", "100000000 close"]);
    let resources = ["db closing", "db closed", "cache closing", "cache failed"];
    assert_eq!(lines.show("event", "resource", &["label", "state"]), resources);
    assert_eq!(lines.show("event", "failure", &["message"]), ["cache failed to close: no disk"]);
    assert_eq!(lines.show("event", "exit", &["code"]), ["1"]);
}

#[test]
fn the_bound_holds_with_more_open_handles_than_records() {
    let mut lp = Loop::with_manual_clock().unwrap();
    let trace = lp.start_trace();
    let _guards: Vec<_> = (0..100_000).map(|_| lp.guard("job")).collect();
    let lines = Lines::of(&trace).0;
    assert!(lines.len() <= 65_537);
    assert_eq!(lines[0]["dropped"], 100_001 - lines.len());
}

#[test]
fn the_binary_writes_its_connections_and_its_shutdown() {
    let path = scratch("binary");
    let (process, address) = Process::serve(lastcall().env("TRACE_FILE", &path));
    let mut client = Client::connect(address);
    client.send(get("/") + &get("/missing"));
    assert_eq!((client.response().status, client.response().status), (200, 404));
    assert_eq!(client.get("/slow?ms=20").status, 200);
    process.signal("TERM");
    client.expect_eof();
    process.expect_exit(0);

    let lines = Lines::parse(&fs::read(&path).unwrap());
    fs::remove_file(path).unwrap();
    let id = &lines.0.iter().find(|record| record["state"] == "New").unwrap()["id"];
    let story = lines.show("id", id.clone(), &["state", "request", "status", "reason"]).join(", ");
    // On a slow machine, the connection's turn may end between the two pipelined requests.
    assert_has(&story.replace("Idle, ", ""), "New, GET / 200, GET /missing 404, ");
    assert_has(&story, "Handling GET /slow, GET /slow 200, ");
    assert!(story.ends_with("Closed shutdown"), "{story}");
    assert_eq!(lines.show("event", "signal", &["name", "phase"]), ["SIGTERM poll"]);
    assert_eq!(lines.show("event", "listener", &["state"]), ["listening", "refusing", "closed"]);
    assert_eq!(lines.show("event", "handle", &["referenced"]).last().unwrap(), "0");
}

#[test]
fn a_file_that_cannot_be_created_fails_the_start() {
    let path = scratch("no-such-folder").join("trace.jsonl");
    let log = Process::spawn(lastcall().arg("--trace-file").arg(&path)).expect_exit(1);
    assert_has(&log, &format!("cannot write the trace to {}: No such file", path.display()));
}

#[test]
fn a_write_that_fails_at_the_end_is_logged_and_leaves_the_exit_code() {
    let folder = scratch("removed");
    fs::create_dir(&folder).unwrap();
    let (process, _) = Process::serve(lastcall().env("TRACE_FILE", folder.join("trace.jsonl")));
    fs::remove_dir_all(folder).unwrap();
    process.signal("TERM");
    assert_has(&process.expect_exit(0), "cannot write the trace to ");
}
