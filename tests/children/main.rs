//! Child processes on a loop in this process. They need a handler for SIGCHLD, which would interrupt
//! other tests' system calls, so they have a process to themselves. Each test has a loop of its own.

mod groups;
mod running;
mod stopping;
#[path = "../support/mod.rs"]
mod support;

use std::cell::RefCell;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;

use lastcall::Loop;
use lastcall::child::Child;
use support::turn_until;

fn shell(lp: &mut Loop, script: &str) -> Child {
    let mut command = Command::new("/bin/sh");
    Child::spawn(lp, command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()))
        .unwrap()
}

/// A child's lines, and then how it ended.
#[derive(Clone, Default)]
struct Story(Rc<RefCell<Vec<String>>>);

impl Story {
    fn of(child: &Child) -> Story {
        let story = Story::default();
        let (for_lines, for_close) = (story.clone(), story.clone());
        child.stdout().on_line(move |_, _, line| for_lines.add(line));
        child.on_close(move |_, status| for_close.add(&describe(status)));
        story
    }

    fn add(&self, line: &str) {
        self.0.borrow_mut().push(line.into());
    }

    fn next(&self, lp: &mut Loop) -> String {
        turn_until(lp, |_| !self.0.borrow().is_empty());
        self.0.borrow_mut().remove(0)
    }

    /// With the manual clock standing still.
    #[track_caller]
    fn expect(&self, lp: &mut Loop, lines: &[&str]) {
        lines.iter().for_each(|line| assert_eq!(self.next(lp), *line));
    }
}

fn describe(status: io::Result<ExitStatus>) -> String {
    match status.map(|status| (status.code(), status.signal())) {
        Ok((Some(code), _)) => format!("exit {code}"),
        Ok((_, signal)) => format!("signal {}", signal.unwrap()),
        Err(error) => error.to_string(),
    }
}

/// Not even as a zombie.
fn is_gone(child: &Child) -> bool {
    !Path::new(&format!("/proc/{}", child.pid())).exists()
}
