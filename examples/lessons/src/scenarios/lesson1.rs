//! SIGTERM to a server with nothing in flight, whose force timer is referenced or not.

use anyhow::Result;
use lessons::stage::{Ending, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 1, title: "What keeps a loop alive", page: "01-alive.md", scenario };

const FIRED: &str = "The force timer fired";
const NEVER_FIRED: &str = "The force timer never fired";

fn scenario(stage: &mut Stage) {
    stage.wrong("the force timer stays referenced", |way| {
        let (server, ending) = shut_down(way, "referenced")?;
        way.check_that(server.has_printed("out of time"), FIRED, NEVER_FIRED);
        way.check("The process", ending, Ending::Exited(1));
        Ok(())
    });
    stage.right("the force timer is unreferenced", |way| {
        let (server, ending) = shut_down(way, "unreferenced")?;
        way.check_that(!server.has_printed("out of time"), NEVER_FIRED, FIRED);
        way.check("The process", ending, Ending::Exited(0));
        Ok(())
    });
}

fn shut_down(way: &Way, argument: &str) -> Result<(Process, Ending)> {
    let server = way.start(&[argument])?;
    server.address()?;
    server.signal(Signal::TERM)?;
    let ending = server.wait_or_kill(PATIENCE)?;
    let lines = server.lines();
    let phases: Vec<_> = lines.iter().filter_map(|line| line.split_once(" phase:")).collect();
    let phases: Vec<_> = phases.into_iter().map(|(phase, _)| phase).collect();
    way.check("The phases ran in the order", &*phases.join(", "), "poll, immediates, timers");
    Ok((server, ending))
}
