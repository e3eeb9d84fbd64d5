//! Runs each way of a lesson, tells what happens as it happens, and compares it with the page.

mod client;
mod process;
mod recording;
mod witness;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
pub use client::{Connection, Outcome, Reply, get};
pub use process::{Ending, Process};
pub use process_rig::Signal;
use recording::Role;

/// The bound on waiting for something that should happen. A healthy run never uses it up.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// How long to wait before SIGKILL for a process that should never leave. It is always used up.
pub const GRACE: Duration = Duration::from_secs(1);

/// One lesson's run.
#[derive(Debug)]
pub struct Stage {
    program: PathBuf,
    ways: usize,
    differing: usize,
    not_run: usize,
}

impl Stage {
    /// A stage for the lesson whose program is at this path.
    pub fn new(program: PathBuf) -> Stage {
        Stage { program, ways: 0, differing: 0, not_run: 0 }
    }

    /// Runs a wrong way. An error in `script` is printed, and the next way still runs.
    pub fn wrong(&mut self, title: &str, script: impl FnOnce(&Way) -> Result<()>) {
        self.play("WRONG WAY", title, script);
    }

    /// Runs a right way, likewise.
    pub fn right(&mut self, title: &str, script: impl FnOnce(&Way) -> Result<()>) {
        self.play("RIGHT WAY", title, script);
    }

    /// Says that this machine cannot run a way, and why. The lesson can still pass.
    pub fn cannot_run(&mut self, title: &str, why: impl Display) {
        print(format_args!("\nNOT RUN: {title}\n  {why}"));
        self.not_run += 1;
    }

    /// Prints the verdict, and returns whether every way that ran went as the page says. With
    /// `HTML=run.html` in the environment, it also writes that page, which plays each run so far.
    pub fn conclude(self) -> bool {
        let Stage { ways, differing, not_run, .. } = self;
        match differing {
            0 => print(format_args!("\nThe {ways} ways went as the page says.")),
            _ => print(format_args!(
                "\n{differing} of the {ways} ways went otherwise than the page says: see the !! \
                 lines.\nIf you have edited the program, that is your change at work."
            )),
        }
        if not_run > 0 {
            print(format_args!("{not_run} more could not run on this machine."));
        }
        let written = recording::write_page().inspect_err(|it| print(format_args!("{it:#}")));
        print("");
        differing == 0 && written.is_ok()
    }

    fn play(&mut self, kind: &str, title: &str, script: impl FnOnce(&Way) -> Result<()>) {
        print(format_args!("\n{kind}: {title}"));
        let way = Way {
            program: self.program.clone(),
            title: format!("{kind}: {title}"),
            narrator: Narrator(Instant::now()),
            differs: AtomicBool::new(false),
        };
        if let Err(error) = script(&way) {
            way.differ(format_args!("This way stopped early: {error:#}."));
        }
        self.ways += 1;
        self.differing += usize::from(way.differs.into_inner());
    }
}

/// One way's run. Threads can share it.
#[derive(Debug)]
pub struct Way {
    program: PathBuf,
    title: String,
    narrator: Narrator,
    differs: AtomicBool,
}

impl Way {
    /// The path of the lesson's program.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Starts the lesson's program with these arguments.
    pub fn start(&self, arguments: &[&str]) -> Result<Process> {
        self.start_with(arguments, &[])
    }

    /// Like [`start`](Self::start), with environment variables.
    pub fn start_with(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Result<Process> {
        self.spawn(Command::new(&self.program).args(arguments).envs(variables.iter().copied()))
    }

    /// Like [`start_with`](Self::start_with), for a program that only serves or calls the one that
    /// the way is about.
    pub fn start_helper(&self, argument: &str, variables: &[(&str, &str)]) -> Result<Process> {
        let mut command = Command::new(&self.program);
        self.spawn_as(Role::Helper, command.arg(argument).envs(variables.iter().copied()))
    }

    /// Starts any command. It gets `PORT=0` and `PATH`, and nothing else of our environment.
    pub fn spawn(&self, command: &mut Command) -> Result<Process> {
        self.spawn_as(Role::Subject, command)
    }

    fn spawn_as(&self, role: Role, command: &mut Command) -> Result<Process> {
        let trace_file = recording::next_file(&self.program, &self.title, role, command)?;
        Process::spawn(command, trace_file, self.narrator)
    }

    /// Tells, with the time, what the scenario does or sees.
    pub fn say(&self, what: impl Display) {
        self.narrator.say(what);
    }

    /// Prints "`subject` `actual`.", and fails the lesson unless that is what the page says.
    pub fn check<T: Display + PartialEq>(&self, subject: &str, actual: T, on_the_page: T) {
        if actual == on_the_page {
            print(format_args!("  => {subject} {actual}."));
        } else {
            self.differ(format_args!("{subject} {actual}.\n     On the page: {on_the_page}."));
        }
    }

    /// Prints `claim` if it `holds`. If not, prints `otherwise` and fails the lesson.
    pub fn check_that(&self, holds: bool, claim: impl Display, otherwise: impl Display) {
        if holds {
            print(format_args!("  => {claim}."));
        } else {
            self.differ(format_args!("{otherwise}.\n     On the page: {claim}."));
        }
    }

    fn differ(&self, what: impl Display) {
        print(format_args!("  !! {what}"));
        self.differs.store(true, Ordering::Relaxed);
    }
}

/// Prints lines with the time since their way began.
#[derive(Clone, Copy, Debug)]
struct Narrator(Instant);

impl Narrator {
    fn say(self, what: impl Display) {
        print(format_args!("  {:5.2} s  {what}", self.0.elapsed().as_secs_f64()));
    }
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
pub fn print(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
