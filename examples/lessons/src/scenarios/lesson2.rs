//! SIGTERM to a server that is started directly, as PID 1, and behind a shell.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lessons::stage::{Ending, GRACE, Outcome, PATIENCE, Process, Signal, Stage, Way, get};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 2, title: "Signals and the self-pipe", page: "02-signals.md", scenario };

/// The user namespace lets a user who is not root make the PID namespace.
const UNSHARE: [&str; 4] = ["--user", "--map-root-user", "--pid", "--fork"];

const CLEANED_UP: &str = "The server cleaned up";
const DID_NOT_CLEAN_UP: &str = "The server never cleaned up";

fn scenario(stage: &mut Stage) {
    let pid_namespace = try_pid_namespace();

    stage.wrong("no handler", |way| {
        let server = way.start(&["no-handler"])?;
        server.address()?;
        server.signal(Signal::TERM)?;
        check_no_cleanup(way, &server, PATIENCE, Ending::TERMINATED)
    });
    let title = "no handler, as PID 1";
    match &pid_namespace {
        Ok(()) => stage.wrong(title, ignored_as_pid_1),
        Err(why) => stage.cannot_run(title, format_args!("{why:#}")),
    }
    stage.wrong("a handler, behind a shell that does not pass the signal on", orphaned);

    stage.right("a handler, and a shell that uses exec", |way| {
        let server = start_behind_shell(way, r#"exec "$0" handler"#)?;
        server.address()?;
        server.signal(Signal::TERM)?;
        check_cleanup(way, &server)
    });
    let title = "a handler, as PID 1";
    match &pid_namespace {
        Ok(()) => stage.right(title, handled_as_pid_1),
        Err(why) => stage.cannot_run(title, format_args!("{why:#}")),
    }
}

fn ignored_as_pid_1(way: &Way) -> Result<()> {
    let server = start_as_pid_1(way, "no-handler")?;
    let address = server.address()?;
    terminate_pid_1(way, &server)?;
    way.check("A request after SIGTERM", get(address, "/").outcome, Outcome::Answered(200));
    check_no_cleanup(way, &server, GRACE, Ending::KILLED)
}

fn handled_as_pid_1(way: &Way) -> Result<()> {
    let server = start_as_pid_1(way, "handler")?;
    server.address()?;
    terminate_pid_1(way, &server)?;
    check_cleanup(way, &server)
}

fn orphaned(way: &Way) -> Result<()> {
    // Some shells exec their last command unasked, so the server must not be the last.
    let shell = start_behind_shell(way, r#""$0" handler; echo done"#)?;
    let address = shell.address()?;
    shell.signal(Signal::TERM)?;
    let ending = shell.wait(PATIENCE).context("the shell outlived SIGTERM")?;
    way.check("The shell", ending, Ending::TERMINATED);
    way.check("A request after that", get(address, "/").outcome, Outcome::Answered(200));
    way.say("send SIGKILL to the server that it left behind");
    shell.kill_its_orphan();
    way.check_that(!shell.has_printed("cleaned up"), DID_NOT_CLEAN_UP, CLEANED_UP);
    Ok(())
}

fn check_cleanup(way: &Way, server: &Process) -> Result<()> {
    way.check("The process", server.wait_or_kill(PATIENCE)?, Ending::Exited(0));
    way.check_that(server.has_printed("cleaned up"), CLEANED_UP, DID_NOT_CLEAN_UP);
    Ok(())
}

fn check_no_cleanup(way: &Way, server: &Process, grace: Duration, ending: Ending) -> Result<()> {
    way.check("The process", server.wait_or_kill(grace)?, ending);
    way.check_that(!server.has_printed("cleaned up"), DID_NOT_CLEAN_UP, CLEANED_UP);
    Ok(())
}

fn start_behind_shell(way: &Way, script: &str) -> Result<Process> {
    way.spawn(Command::new("sh").args(["-c", script]).arg(way.program()))
}

fn try_pid_namespace() -> Result<()> {
    let trial = Command::new("unshare").args(UNSHARE).arg("true").output();
    let trial = trial.context("This needs Linux's `unshare` tool, from util-linux")?;
    let why = String::from_utf8_lossy(&trial.stderr);
    ensure!(trial.status.success(), "This machine cannot make a PID namespace: {}", why.trim());
    Ok(())
}

fn start_as_pid_1(way: &Way, argument: &str) -> Result<Process> {
    way.spawn(Command::new("unshare").args(UNSHARE).arg(way.program()).arg(argument))
}

/// From outside the namespace, as a container runtime does. There, PID 1 is `unshare`'s child.
fn terminate_pid_1(way: &Way, unshare: &Process) -> Result<()> {
    let path = format!("/proc/{0}/task/{0}/children", unshare.pid());
    let children = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let pid = children.trim().parse().context("PID 1 has gone")?;
    way.say("send SIGTERM to PID 1");
    unshare.signal_its_child(Signal::TERM, pid)
}
