//! The same callbacks on our loop and on Node's, and the order in which each runs them.

use std::process::Command;

use anyhow::Result;
use lessons::stage::{Ending, GRACE, PATIENCE, Process, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson = Lesson {
    number: 11,
    title: "The call stack, the job queue and the message queue",
    page: "11-queues.md",
    scenario,
};

const NODE_PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/node/lesson11.cjs");
const FIRED: &str = "The timer fired";
const NEVER_FIRED: &str = "The timer never fired";

/// Starts the Rust program or the Node one, with a way as its argument.
type Start = fn(&Way, &str) -> Result<Process>;

fn scenario(stage: &mut Stage) {
    play(stage, "lastcall", |way, argument| way.start(&[argument]));
    match Command::new("node").arg("--version").output() {
        Ok(_) => play(stage, "Node", |way, argument| {
            way.spawn(Command::new("node").args([NODE_PROGRAM, argument]))
        }),
        Err(error) => stage.cannot_run(
            "the same four ways on Node",
            format_args!("cannot start `node`: {error}. Install Node 20 or later to compare."),
        ),
    }
}

fn play(stage: &mut Stage, runtime: &str, start: Start) {
    stage.right(&format!("the puzzle with a job queue, on {runtime}"), |way| {
        way.check("The order was", &*letters(start(way, "jobs")?)?, "A H F G E B C D");
        Ok(())
    });
    stage.wrong(&format!("the puzzle with immediates in place of jobs, on {runtime}"), |way| {
        let order = letters(start(way, "messages")?)?;
        // Only the start is certain: on Node, where the timers fall depends on the clock.
        way.check("The order began", order.get(..7).unwrap_or(&order), "A H E F");
        way.say(format_args!("the whole order, this time: {order}"));
        Ok(())
    });
    stage.wrong(&format!("an endless chain of jobs, on {runtime}"), |way| {
        let program = start(way, "job-chain")?;
        program.wait_for("the chain begins")?;
        let ending = program.wait_or_kill(GRACE)?;
        way.check_that(!program.has_printed("the timer fired"), NEVER_FIRED, FIRED);
        way.check("The process", ending, Ending::KILLED);
        Ok(())
    });
    stage.right(&format!("an endless chain of immediates, on {runtime}"), |way| {
        let program = start(way, "message-chain")?;
        let ending = program.wait_or_kill(PATIENCE)?;
        way.check_that(program.has_printed("the timer fired"), FIRED, NEVER_FIRED);
        way.check("The process", ending, Ending::Exited(0));
        Ok(())
    });
}

fn letters(program: Process) -> Result<String> {
    program.wait_or_kill(PATIENCE)?;
    let mut lines = program.lines();
    lines.retain(|line| line.len() == 1);
    Ok(lines.join(" "))
}
