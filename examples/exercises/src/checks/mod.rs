//! The checks. They see only what a client and a supervisor would, and never read the source.

mod deadline;
mod program;
mod shutdown;
mod test;

use std::fmt::Display;
use std::path::Path;

use lessons::stage::print;

/// Its starter is `starters/exercise<number>.rs`, and its page is under `docs/lessons/`.
pub struct Exercise {
    pub number: u32,
    pub title: &'static str,
    pub page: &'static str,
    /// `--bin` or `--test`.
    pub cargo_flag: &'static str,
    pub checks: fn(&Path, &mut Report),
}

pub const EXERCISES: &[Exercise] = &[shutdown::EXERCISE, test::EXERCISE, deadline::EXERCISE];

/// Why a check failed. It never holds the solution.
pub struct Failure {
    expected: String,
    got: String,
    think_about: &'static str,
}

pub type Checked<T = ()> = Result<T, Failure>;

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure {
            expected: "a program that keeps running, and prints the starter's lines".to_owned(),
            got: error.to_string(),
            think_about: "Run it by hand. Does it panic, or end too early?",
        }
    }
}

/// Fails unless `got` is what was `expected`. Both read as the end of a sentence about `subject`.
fn expect<T: Display + PartialEq>(
    subject: &str,
    got: T,
    expected: T,
    think_about: &'static str,
) -> Checked {
    let (holds, expected) = (got == expected, format!("{subject} {expected}"));
    expect_that(holds, expected, format!("{subject} {got}"), think_about)
}

fn expect_that(
    holds: bool,
    expected: impl Display,
    got: impl Display,
    think_about: &'static str,
) -> Checked {
    match holds {
        true => Ok(()),
        false => Err(Failure { expected: expected.to_string(), got: got.to_string(), think_about }),
    }
}

/// Prints each check's result as it comes.
#[derive(Default)]
pub struct Report {
    passed: usize,
    failed: usize,
    not_run: usize,
}

impl Report {
    /// `output` is the end of what the student's program printed.
    fn record(&mut self, name: &str, result: Checked, output: &str) {
        let Err(Failure { expected, got, think_about }) = result else {
            self.passed += 1;
            return print(format_args!("  ok      {name}"));
        };
        self.failed += 1;
        print(format_args!("  FAILED  {name}"));
        print(format_args!("            expected:    {expected}"));
        print(format_args!("            got:         {got}"));
        print(format_args!("            think about: {think_about}"));
        output.lines().for_each(|line| print(format_args!("            | {line}")));
    }

    fn put_off(&mut self, name: &str) {
        self.not_run += 1;
        print(format_args!("  later   {name}"));
    }

    /// Prints the score, and returns whether every check passed.
    pub fn conclude(self) -> bool {
        let all = self.passed + self.failed + self.not_run;
        print(format_args!("\n{} of {all} checks passed.", self.passed));
        if self.not_run > 0 {
            print("Those marked `later` will run once the ones above them pass.");
        }
        self.passed == all
    }
}
