//! The checks must tell an exercise that is done from one that is not. This tests the starters as
//! they are handed out, so it fails in a copy where one has been solved.

use std::process::Command;

/// The checker's exit code and its report.
fn check(arguments: &[&str]) -> (Option<i32>, String) {
    let run = Command::new(env!("CARGO_BIN_EXE_exercises")).args(arguments).output().unwrap();
    (run.status.code(), String::from_utf8([run.stdout, run.stderr].concat()).unwrap())
}

fn assert_only_the_solution_passes(number: &str, starter_score: &str, full_score: &str) {
    let (code, report) = check(&[number]);
    assert_eq!(code, Some(1), "{report}");
    for part in [starter_score, "expected:", "got:", "think about:"] {
        assert!(report.contains(part), "no {part:?} in:\n{report}");
    }
    let (code, report) = check(&[number, "--solution"]);
    assert_eq!(code, Some(0), "{report}");
    assert!(report.contains(full_score), "{report}");
}

#[test]
fn the_shutdown_exercise() {
    assert_only_the_solution_passes("1", "0 of 7 checks", "7 of 7 checks");
}

/// The starter accepts the two correct servers, and catches none of the seven broken ones.
#[test]
fn the_test_exercise() {
    assert_only_the_solution_passes("2", "2 of 9 checks", "9 of 9 checks");
}

#[test]
fn the_deadline_exercise() {
    assert_only_the_solution_passes("3", "1 of 5 checks", "5 of 5 checks");
}

#[test]
fn an_unknown_exercise_is_a_usage_error() {
    let (code, report) = check(&["4"]);
    assert_eq!(code, Some(2));
    assert!(report.contains("choose 1 to 3"), "{report}");
}
