//! The checker behind `make exercise`: builds an exercise, and runs its checks.

mod checks;

use std::env;
use std::io::BufRead;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use checks::{EXERCISES, Exercise, Report};
use lastcall::Exit;
use lessons::stage::print;

/// Apart from 1, so that a script can tell failed checks from checks that never ran.
const COULD_NOT_CHECK: u8 = 3;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (choice, folder, prefix) = match &arguments[..] {
        [] => return list(),
        [choice] => (choice, "starters", "exercise"),
        [choice, flag] if flag == "--solution" => (choice, "solutions", "solution"),
        _ => return usage("usage: exercises [N [--solution]]"),
    };
    let Some(exercise) = EXERCISES.iter().find(|it| choice.trim().parse() == Ok(it.number)) else {
        return usage(&format!("there is no exercise {choice:?}: choose 1 to {}", EXERCISES.len()));
    };
    let Exercise { number, title, page, .. } = exercise;
    print(format_args!("Exercise {number}: {title}"));
    print(format_args!("  page  docs/lessons/{page}"));
    print(format_args!("  file  examples/exercises/{folder}/exercise{number}.rs\n"));
    match check(exercise, &format!("{prefix}{number}")) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{error:#}");
            COULD_NOT_CHECK.into()
        }
    }
}

fn list() -> ExitCode {
    for Exercise { number, title, page, .. } in EXERCISES {
        print(format_args!("  make exercise N={number}  {title} (docs/lessons/{page})"));
    }
    ExitCode::SUCCESS
}

fn usage(message: &str) -> ExitCode {
    eprintln!("{message}");
    Exit::USAGE.into()
}

fn check(exercise: &Exercise, target: &str) -> Result<bool> {
    process_rig::kill_on_interrupt()?;
    let program = build(exercise.cargo_flag, target)?;
    let mut report = Report::default();
    (exercise.checks)(&program, &mut report);
    Ok(report.conclude())
}

/// Returns the executable's path. A test's has a hash in it, so cargo has to tell us.
fn build(flag: &str, target: &str) -> Result<PathBuf> {
    let built = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--package", "exercises", flag, target])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(built.status.success(), "{target} does not compile, so nothing was checked");
    let executable = built.stdout.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(&line.ok()?).ok()?;
        message["executable"]
            .as_str()
            .filter(|_| message["target"]["name"] == target)
            .map(Into::into)
    });
    executable.with_context(|| format!("cargo built no program for {target}"))
}
