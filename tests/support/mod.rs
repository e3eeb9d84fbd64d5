//! What the integration tests share.

#![allow(dead_code, reason = "the tests with a process of their own use little of it")]

pub mod alone;
pub mod app;
pub mod browser;
pub mod client;
#[cfg(feature = "cli")]
pub mod faults;
pub mod folder;
pub mod load;
pub mod process;
pub mod pty;

use std::cell::RefCell;
use std::fmt::Display;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::Loop;

/// The bound on every wait in a test. Only a failing test ever reaches it.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Repeats a single read or write that a signal has cut short, as `read_exact` and `write_all` do.
///
/// Linux never restarts a call on a socket that has a timeout. Even an ignored SIGCHLD ends one,
/// if it comes while another thread has signals blocked in order to spawn.
pub fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// What happened on a loop, each as `what@milliseconds`. Clones are the same trace.
#[derive(Clone)]
pub struct Trace {
    began: Instant,
    notes: Rc<RefCell<Vec<String>>>,
}

/// A loop on the manual clock, and a trace that starts with it.
pub fn traced_loop() -> (Loop, Trace) {
    let lp = Loop::with_manual_clock().unwrap();
    let trace = Trace { began: lp.now(), notes: Rc::default() };
    (lp, trace)
}

impl Trace {
    pub fn note(&self, lp: &Loop, what: impl Display) {
        self.notes.borrow_mut().push(format!("{what}@{}", (lp.now() - self.began).as_millis()));
    }

    /// A callback that notes `what`.
    pub fn noting(&self, what: &'static str) -> impl Fn(&mut Loop) + use<> {
        let trace = self.clone();
        move |lp| trace.note(lp, what)
    }

    /// The notes since the last call.
    pub fn take(&self) -> String {
        self.notes.take().join(" ")
    }

    /// Runs the loop to its end, and returns the notes with a last one for the exit code.
    pub fn run(&self, lp: &mut Loop) -> String {
        let exit = lp.run().unwrap();
        self.note(lp, format_args!("exit{}", exit.code()));
        self.take()
    }
}

/// Turns a loop, with its manual clock standing still, until the kernel has delivered something.
#[track_caller]
pub fn turn_until(lp: &mut Loop, mut done: impl FnMut(&Loop) -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !done(lp) {
        assert!(Instant::now() < deadline, "timed out with {lp:?}");
        lp.run_for(Duration::ZERO).unwrap();
        std::thread::yield_now();
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// What follows the first `key`.
#[track_caller]
pub fn after<'a>(text: &'a str, key: &str) -> &'a str {
    text.split_once(key).unwrap_or_else(|| panic!("no {key:?} in:\n{text}")).1
}

/// The first number after the first `key`.
#[track_caller]
pub fn number(text: &str, key: &str) -> u64 {
    let mut runs = after(text, key).split(|c: char| !c.is_ascii_digit());
    runs.find_map(|digits| digits.parse().ok()).expect("a number")
}
