//! The page agrees with the trace at every step. `agrees.js` has the properties.

use std::process::Command;
use std::{env, fs};

use lastcall::Loop;
use serde_json::json;
use tempfile::TempDir;

use crate::{VERSION_1, lines_of, ms, play};

const SEEDS: u64 = 30;

#[track_caller]
fn assert_agrees(traces: &[(&str, &str)], least_steps: u64) {
    let page = play(traces);
    let lines: Vec<_> = traces.iter().map(|(_, lines)| lines).collect();
    let found = page.run_with(include_str!("agrees.js"), json!([lines]));
    assert!(found["faults"] == json!([]), "{:#}", found["faults"]);
    assert!(found["steps"].as_u64() >= Some(least_steps), "{found}");
    println!("{} steps agree", found["steps"]);
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_page_agrees_with_the_traces_of_the_simulation() {
    let folder = TempDir::new().unwrap();
    // With the features of `make test`, which has most often built it already.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "test",
        "-q",
        "-p",
        "lastcall",
        "--all-features",
        "--test",
        "simulation",
        "every_seed",
    ]);
    cargo.env("SEEDS", SEEDS.to_string()).env("TRACE_FOLDER", folder.path()).env_remove("SEED");
    // These describe this package, and some build scripts would run again for them.
    let is_ours =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    env::vars().map(|(name, _)| name).filter(is_ours).for_each(|name| _ = cargo.env_remove(name));
    assert!(cargo.status().unwrap().success());

    let read = |name: String| (fs::read_to_string(folder.path().join(&name)).unwrap(), name);
    let files: Vec<_> = (0..SEEDS).map(|seed| read(format!("seed-{seed}.jsonl"))).collect();
    let mut traces: Vec<_> = files.iter().map(|(lines, name)| (&**name, &**lines)).collect();
    traces.push(("version 1", VERSION_1));
    assert_agrees(&traces, 100 * SEEDS);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_thinned_trace_counts_no_handle_that_has_closed() {
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.start_trace();
    for millis in 0..500 {
        lp.set_timeout(ms(millis), |_| {});
    }
    // Set while all of those are open, and the one with the later time first.
    for hours in [2, 1] {
        lp.set_timeout(ms(hours * 3_600_000), |_| {});
    }
    for _ in 0..40_000 {
        lp.run_for(ms(1)).unwrap();
    }
    let lines = lines_of(&mut lp);
    assert!(!lines.contains(r#""dropped":0"#));
    assert_agrees(&[("thinned", &lines)], 100);
}
