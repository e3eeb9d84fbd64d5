//! Lesson 11: the call stack, the job queue and the message queue. By hand, on both:
//!
//!     cargo run -p lessons --bin lesson11 -- jobs
//!     node examples/lessons/node/lesson11.cjs jobs

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use lastcall::{Exit, Loop};

type Job = Box<dyn FnOnce(&mut Loop)>;
/// A way to say "do this later".
type Later = fn(&mut Loop, Job);

thread_local! {
    /// The job queue. JavaScript has one built in, for promises, and lastcall has none.
    static JOBS: RefCell<VecDeque<Job>> = RefCell::default();
}

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["jobs", "messages", "job-chain", "message-chain"]) else {
        return Ok(Exit::USAGE);
    };
    let mut lp = Loop::new()?;
    let first_callback = message(move |lp| match way {
        "jobs" => puzzle(lp, as_job),
        "messages" => puzzle(lp, as_message),
        "job-chain" => chain(lp, as_job),
        _ => chain(lp, as_message),
    });
    lp.set_timeout(Duration::ZERO, first_callback);
    lp.run()
}

fn puzzle(lp: &mut Loop, later: Later) {
    println!("A");
    let first_timer = move |lp: &mut Loop| {
        println!("B");
        later(lp, Box::new(|_| println!("C")));
    };
    lp.set_timeout(Duration::ZERO, message(first_timer));
    lp.set_timeout(Duration::ZERO, message(|_| println!("D")));
    lp.set_immediate(message(|_| println!("E")));
    let outer = move |lp: &mut Loop| {
        println!("F");
        later(lp, Box::new(|_| println!("G")));
    };
    later(lp, Box::new(outer));
    println!("H");
}

/// Starts work that never ends, and a timer that ends the program if it gets to run.
fn chain(lp: &mut Loop, later: Later) {
    println!("the chain begins");
    lp.set_timeout(Duration::from_millis(10), |lp| {
        println!("the timer fired");
        lp.stop();
    });
    link(lp, later);
}

fn link(lp: &mut Loop, later: Later) {
    later(lp, Box::new(move |lp| link(lp, later)));
}

/// Like `Promise.resolve().then(job)`.
fn as_job(_: &mut Loop, job: Job) {
    JOBS.with_borrow_mut(|jobs| jobs.push_back(job));
}

/// Like `setImmediate(job)`.
fn as_message(lp: &mut Loop, job: Job) {
    lp.set_immediate(message(job));
}

/// Adds JavaScript's rule to a callback: once it has returned, run jobs until none is left.
fn message(callback: impl FnOnce(&mut Loop)) -> impl FnOnce(&mut Loop) {
    move |lp| {
        callback(lp);
        while let Some(job) = JOBS.with_borrow_mut(VecDeque::pop_front) {
            job(lp);
        }
    }
}
