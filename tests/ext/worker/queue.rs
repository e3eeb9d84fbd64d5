//! A source that notes each call, and answers as the test has scripted.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use lastcall::Loop;
use lastcall::worker::{
    Attempt, Backoff, Claim, Lease, Outcome, Reply, Source, Worker, WorkerLimits,
};

use crate::support::app::App;
use crate::support::{HOUR, Trace, ms};

pub type Job = &'static str;

#[derive(Clone, Copy)]
pub enum Answer {
    After(u64),
    Fail,
    Forget,
}

#[derive(Default)]
pub struct Script {
    /// Each with the number of its next attempt.
    pub jobs: VecDeque<(Job, u32)>,
    /// For the next calls, of any kind. Those after them are answered at once.
    pub answers: VecDeque<Answer>,
    pub has_lost_leases: bool,
    pub ignores_the_limit: bool,
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone)]
pub struct Queue {
    pub script: Rc<RefCell<Script>>,
    trace: Trace,
}

impl Queue {
    pub fn will(&self, answers: &[Answer]) {
        self.script.borrow_mut().answers.extend(answers);
    }

    fn answer<T>(&self, lp: &mut Loop, reply: Reply<T>, value: impl FnOnce(&mut Script) -> T) {
        let script = &mut *self.script.borrow_mut();
        match script.answers.pop_front() {
            None => reply.ok(value(script)),
            Some(Answer::After(millis)) => {
                let value = value(script);
                lp.set_timeout(ms(millis), |_| reply.ok(value));
            }
            Some(Answer::Fail) => reply.fail("it is down"),
            Some(Answer::Forget) => drop(reply),
        }
    }
}

impl Source for Queue {
    type Job = Job;

    fn claim(&self, lp: &mut Loop, most: usize, _: Duration, reply: Reply<Vec<Claim<Job>>>) {
        self.trace.note(lp, format_args!("claim{most}"));
        self.answer(lp, reply, |script| {
            let most = if script.ignores_the_limit { usize::MAX } else { most };
            let taken = script.jobs.drain(..most.min(script.jobs.len()));
            taken.map(|(job, attempt)| Claim::new(job, attempt, job)).collect()
        });
    }

    fn renew(&self, lp: &mut Loop, job: &Job, _: Duration, reply: Reply<Lease>) {
        self.trace.note(lp, format_args!("renew:{job}"));
        self.answer(lp, reply, |it| if it.has_lost_leases { Lease::Lost } else { Lease::Held });
    }

    fn settle(&self, lp: &mut Loop, job: &Job, outcome: Outcome, reply: Reply<()>) {
        let text = format!("{outcome:?}");
        self.trace.note(lp, format_args!("{}:{job}", text.split(' ').next().unwrap()));
        self.answer(lp, reply, |script| script.outcomes.push(outcome));
    }
}

/// A worker whose attempts stay open until the test ends them.
pub struct Rig {
    pub app: App,
    pub queue: Queue,
    pub worker: Worker,
    attempts: Rc<RefCell<VecDeque<Attempt>>>,
}

impl Rig {
    /// One job at a time, a lease of 3 s, and pauses too long to show unless `change` cuts them.
    pub fn new(jobs: &[(Job, u32)], change: impl FnOnce(&mut WorkerLimits)) -> Rig {
        let mut app = App::new(&[]);
        let script = Script { jobs: jobs.iter().copied().collect(), ..Script::default() };
        let queue = Queue { script: Rc::new(script.into()), trace: app.trace.clone() };
        let mut limits = WorkerLimits::default();
        (limits.max_running, limits.lease, limits.call_timeout) = (1, ms(3000), ms(500));
        (limits.poll_interval, limits.source_backoff) = (HOUR, Backoff::new(HOUR, HOUR));
        change(&mut limits);
        let attempts = Rc::<RefCell<VecDeque<_>>>::default();
        let (trace, open) = (app.trace.clone(), attempts.clone());
        let handler = move |lp: &mut Loop, &job: &Job, attempt: Attempt| {
            assert_ne!(job, "poison");
            trace.note(lp, format_args!("run:{job}"));
            let trace = trace.clone();
            attempt.signal().on_abort(move |lp, why| trace.note(lp, format_args!("{why:?}")));
            open.borrow_mut().push_back(attempt);
        };
        let worker =
            Worker::start(&mut app.lp, &app.lifecycle, "test", limits, queue.clone(), handler);
        Rig { app, queue, worker: worker.unwrap(), attempts }
    }

    /// With job `a` running.
    pub fn running(change: impl FnOnce(&mut WorkerLimits)) -> Rig {
        let mut rig = Rig::new(&[("a", 1)], change);
        assert_eq!(rig.after(0), "claim1@0 run:a@0");
        rig
    }

    /// The oldest that is open.
    pub fn attempt(&self) -> Attempt {
        self.attempts.borrow_mut().pop_front().expect("a running job")
    }

    /// Lets time pass, and says what happened.
    pub fn after(&mut self, millis: u64) -> String {
        self.app.advance(millis);
        self.app.trace.take()
    }
}
