//! A seeded simulation of the whole server: random clients, handlers and limits on a manual clock,
//! and a shutdown at a random moment.
//!
//! A seed makes a `scenario`. The `process` plays it, with a `client` for each connection and the
//! `app` as its handler, and all three keep a `record`. The `judge` then holds that against what
//! the docs promise.
//!
//! `supervisor` is a smaller one of the same kind, for the states of `lastcall run`.
//!
//! It raises real signals and counts allocations, so it has a process to itself.

mod app;
mod client;
mod heap;
mod judge;
mod process;
mod random;
mod record;
mod resources;
mod scenario;
mod schedule;
mod script;
mod story;
mod stuck;
mod supervisor;
mod wire;

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use judge::Verdict;
use scenario::Scenario;

const USUAL_SEEDS: u64 = 2000;

/// A soak is too long to start again for each fault.
const FAILURES_IN_A_SOAK: usize = 20;

/// A signal reaches every loop in the process, so only one may run at a time.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn every_seed_keeps_the_promise() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    match (number_in("SEED"), number_in("SEEDS"), env::var_os("TRACE_FOLDER")) {
        (Some(seed), ..) => replay(seed),
        (None, Some(seeds), Some(folder)) => trace_many(seeds, Path::new(&folder)),
        (None, Some(seeds), None) => play_many(seeds, FAILURES_IN_A_SOAK),
        (None, None, _) => play_many(USUAL_SEEDS, 1),
    }
}

#[test]
fn a_seed_replays_exactly() {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    for seed in 0..20 {
        let tell = || story::of(|| play(seed, None)).0;
        assert_eq!(tell(), tell(), "seed {seed}");
    }
}

fn play(seed: u64, trace_file: Option<&Path>) -> Verdict {
    let _watch = stuck::watch(seed);
    let scenario = Scenario::new(seed);
    judge::judge(&scenario, &process::run(&scenario, trace_file))
}

/// Stops early once `most_failures` seeds have failed.
fn play_many(seeds: u64, most_failures: usize) {
    let mut failures = Vec::new();
    let mut tally = BTreeMap::<&str, u64>::new();
    for seed in 0..seeds {
        let Verdict { faults, seen } = play(seed, None);
        if !faults.is_empty() {
            failures.push(format!("make soak SEED={seed}: {}", faults.join("; ")));
        }
        if failures.len() == most_failures {
            break;
        }
        seen.into_iter().for_each(|outcome| *tally.entry(outcome).or_default() += 1);
    }
    assert!(failures.is_empty(), "these seeds fail:\n{}", failures.join("\n"));
    println!("{seeds} seeds:");
    tally.iter().for_each(|(outcome, count)| println!("{count:>9} {outcome}"));
    // A simulation that no longer gets to the hard cases would pass for ever.
    for outcome in judge::MUST_BE_SEEN {
        assert!(seeds < USUAL_SEEDS || tally.contains_key(outcome), "no seed led to: {outcome}");
    }
}

/// For the test of the trace player.
fn trace_many(seeds: u64, folder: &Path) {
    for seed in 0..seeds {
        play(seed, Some(&folder.join(format!("seed-{seed}.jsonl"))));
    }
}

fn replay(seed: u64) {
    let trace_file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("seed-{seed}.jsonl"));
    println!("{}", Scenario::new(seed));
    story::aloud();
    let Verdict { faults, .. } = play(seed, Some(&trace_file));
    println!("\ndraw it: make timeline TRACE={}", trace_file.display());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn number_in(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a number, not {text:?}")))
}
