//! A worker meets a fatal error, and reports it to a collector in another process.

use anyhow::Result;
use lessons::stage::{Ending, GRACE, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 8, title: "Exit against exit code", page: "08-exit.md", scenario };

const REPORT: &str = "the queue is corrupt";
const ARRIVED: &str = "The report reached the collector";
const LOST: &str = "The report never reached the collector";

fn scenario(stage: &mut Stage) {
    stage.wrong("report, then process::exit(1)", |way| {
        let (collector, worker) = start(way, "exit")?;
        let ending = worker.wait_or_kill(PATIENCE)?;
        way.check_that(!got_the_report(way, &collector)?, LOST, ARRIVED);
        way.check("The worker", ending, Ending::Exited(1));
        Ok(())
    });
    stage.wrong("report, and only set the exit code", |way| {
        let (collector, worker) = start(way, "exit-code")?;
        collector.wait_for(REPORT)?;
        let ending = worker.wait_or_kill(GRACE)?;
        way.check_that(got_the_report(way, &collector)?, ARRIVED, LOST);
        way.check("The worker", ending, Ending::KILLED);
        Ok(())
    });
    stage.right("report, wait for the answer, and leave", |way| {
        let (collector, worker) = start(way, "report-wait-leave")?;
        let ending = worker.wait_or_kill(PATIENCE)?;
        way.check_that(got_the_report(way, &collector)?, ARRIVED, LOST);
        way.check("The worker", ending, Ending::Exited(1));
        Ok(())
    });
}

fn start(way: &Way, argument: &str) -> Result<(Process, Process)> {
    let collector = way.start_helper("collector", &[])?;
    let dsn = format!("http://key@{}/1", collector.address()?);
    let worker = way.start_with(&[argument], &[("SENTRY_DSN", &dsn)])?;
    worker.wait_for(REPORT)?;
    Ok((collector, worker))
}

/// The collector drains before it exits, so a report that was sent cannot be missed.
fn got_the_report(way: &Way, collector: &Process) -> Result<bool> {
    way.say("that was the worker; now shut the collector down, to see all that it got");
    collector.signal(Signal::TERM)?;
    collector.wait_or_kill(PATIENCE)?;
    Ok(collector.has_printed(REPORT))
}
