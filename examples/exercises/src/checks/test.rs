//! Exercise 2: the student's test must pass on correct servers, and fail on each broken one.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use process_rig::Process;

use super::{Checked, Exercise, Report, expect};

pub const EXERCISE: Exercise = Exercise {
    number: 2,
    title: "Write the child-process test",
    page: "exercise-2-test.md",
    cargo_flag: "--test",
    checks,
};

/// For one run of the student's test.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const PASSED: &str = "passed";
const FAILED: &str = "failed";

/// The `FLAW` of `given/subject.rs`, what that server does, and what to think about.
type Subject = (&'static str, &'static str, &'static str);

const CORRECT: &[Subject] = &[
    ("none", "is correct", "Does your test ask for anything that the page does not promise?"),
    (
        "none-but-slow",
        "is correct, but takes 2 s to start and 2 s to act on SIGTERM",
        "Does your test guess how long something takes? What could it wait for instead?",
    ),
];

const BROKEN: &[Subject] = &[
    (
        "no-handler",
        "does not listen for SIGTERM",
        "Does your test send the signal, and look at what happens next?",
    ),
    (
        "exits-at-once",
        "exits with 0 the moment that SIGTERM comes",
        "The exit code looks fine. Who would notice this bug, and is one there in your test?",
    ),
    (
        "gives-up",
        "answers the request in flight with 504",
        "Is any answer good enough for the client that was waiting?",
    ),
    (
        "wrong-body",
        "answers the request in flight with 200 and an empty body",
        "What did the client ask for, apart from a status?",
    ),
    (
        "keeps-accepting",
        "still serves new clients after it has printed `draining`",
        "Every server refuses clients once it has exited. At what moment does this one differ?",
    ),
    (
        "wrong-exit-code",
        "finishes its work and exits with 1",
        "How does a supervisor tell a good shutdown from a bad one?",
    ),
    (
        "never-exits",
        "finishes its work and then stays for ever",
        "How long does your test wait for the end, and what does it do if that never comes?",
    ),
];

fn checks(test: &Path, report: &mut Report) {
    try_on(test, report, CORRECT, PASSED);
    // A test that always fails would catch every broken server, and prove nothing.
    if report.failed == 0 {
        try_on(test, report, BROKEN, FAILED);
    } else {
        BROKEN.iter().for_each(|subject| report.put_off(&name(subject, FAILED)));
    }
}

fn try_on(test: &Path, report: &mut Report, subjects: &[Subject], expected: &str) {
    thread::scope(|scope| {
        let start = |subject| scope.spawn(move || run(test, subject, expected));
        let runs: Vec<_> = subjects.iter().map(start).collect();
        for (subject, run) in subjects.iter().zip(runs) {
            let (result, output) = run.join().expect("a check panicked");
            report.record(&name(subject, expected), result, &output);
        }
    });
}

fn name((flaw, behaviour, _): &Subject, expected: &str) -> String {
    let verb = if expected == PASSED { "accepts" } else { "catches" };
    format!("it {verb} a server that {behaviour} (FLAW={flaw})")
}

/// Also returns what the test printed, unless it passed.
fn run(test: &Path, &(flaw, _, think_about): &Subject, expected: &str) -> (Checked, String) {
    let process = match Process::spawn(Command::new(test).env("FLAW", flaw)) {
        Ok(process) => process,
        Err(error) => return (Err(error.into()), String::new()),
    };
    let got = match process.wait(TIME_LIMIT) {
        Some(exit) if exit.status.success() => PASSED.to_owned(),
        Some(_) => FAILED.to_owned(),
        None => format!("was still running after {TIME_LIMIT:?}"),
    };
    let output = if got == PASSED { String::new() } else { process.log.tail() };
    (expect("your test", &*got, expected, think_about), output)
}
