//! The runner behind `make lesson`: lists the lessons, or builds and runs one or all of them.

mod scenarios;

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use lastcall::Exit;
use lessons::stage::{Stage, print};
use scenarios::{LESSONS, Lesson};

fn main() -> ExitCode {
    let choice = env::args_os().nth(1).unwrap_or_default();
    let choice = choice.to_string_lossy().trim().to_lowercase();
    if choice.is_empty() {
        list();
        return ExitCode::SUCCESS;
    }
    let is_chosen = |lesson: &&Lesson| choice == "all" || choice.parse() == Ok(lesson.number);
    let chosen: Vec<&Lesson> = LESSONS.iter().filter(is_chosen).collect();
    if chosen.is_empty() {
        eprintln!("there is no lesson {choice:?}: choose from 1 to {}", LESSONS.len());
        return Exit::USAGE.into();
    }
    run_each(&chosen).map_or_else(
        |error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn list() {
    for lesson in LESSONS {
        print(format_args!("  make lesson N={:<3} {}", lesson.number, lesson.title));
    }
    print("\nTake them from the top. Read each question first: docs/lessons/README.md has them.");
}

fn run_each(lessons: &[&Lesson]) -> Result<()> {
    // Some of the programs are built to ignore Ctrl-C.
    process_rig::kill_on_interrupt()?;
    let mut differing = Vec::new();
    for Lesson { number, title, page, scenario } in lessons {
        let mut stage = Stage::new(build(&format!("lesson{number}"))?);
        print(format_args!("Lesson {number}: {title}"));
        print(format_args!("  page     docs/lessons/{page}"));
        print(format_args!("  program  examples/lessons/src/bin/lesson{number}.rs"));
        print("  Lines with | are the program's own. The rest tell what is done to it.");
        scenario(&mut stage);
        if !stage.conclude() {
            differing.push(number.to_string());
        }
    }
    ensure!(differing.is_empty(), "not as the page says: lesson {}", differing.join(", "));
    Ok(())
}

/// One program at a time, so that a half-done exercise does not stop the other lessons.
fn build(program: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--package", "lessons", "--bin", program]);
    if program == "lesson13" {
        cargo.args(["--features", "websocket"]);
    }
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    ensure!(cargo.status().context("cannot run cargo")?.success(), "{program} does not compile");
    Ok(env::current_exe()?.with_file_name(program))
}
