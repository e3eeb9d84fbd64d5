//! Who waits for a deploy, and the record of how deploys have ended.

use std::cell::{Cell, RefCell};

use lastcall::ReloadHold;
use lastcall::logging::Timestamp;
use lastcall::metrics::{Counter, MetricError, Metrics};
use log::Level;

use super::machine::Outcome;
use crate::control::Asker;

pub struct Deploys {
    /// For a deploy that has yet to begin. One that is under way may have read the old code.
    waiting: RefCell<Audience>,
    watching: RefCell<Audience>,
    pub last: RefCell<Option<Last>>,
    pub succeeded: Count,
    pub failed: Count,
    pub rollbacks: Count,
    pub restarts: Count,
}

#[derive(Default)]
struct Audience {
    askers: Vec<Asker>,
    /// systemd waits too.
    _reload: Option<ReloadHold>,
}

pub struct Last {
    pub has_succeeded: bool,
    pub at: Timestamp,
    pub message: String,
}

pub struct Count(Cell<u64>, Counter);

impl Count {
    pub fn add_one(&self) {
        self.0.set(self.0.get() + 1);
        self.1.add(1);
    }

    pub fn get(&self) -> u64 {
        self.0.get()
    }
}

impl Deploys {
    pub fn new(metrics: &Metrics) -> Result<Deploys, MetricError> {
        let count = |name: &str, help, labels: &[_]| {
            let counter = metrics.counter(&format!("lastcall_run_{name}_total"), help, labels);
            counter.map(|counter| Count(Cell::new(0), counter))
        };
        let deploys =
            |outcome| count("deploys", "Deploys that have ended.", &[("outcome", outcome)]);
        Ok(Deploys {
            waiting: RefCell::default(),
            watching: RefCell::default(),
            last: RefCell::default(),
            succeeded: deploys("succeeded")?,
            failed: deploys("failed")?,
            rollbacks: count("rollbacks", "Deploys that failed in their probation.", &[])?,
            restarts: count("restarts", "Copies started for one that crashed or hung.", &[])?,
        })
    }

    /// `asker` hears of the next deploy that begins.
    pub fn add_asker(&self, asker: Asker) {
        self.waiting.borrow_mut().askers.push(asker);
    }

    pub fn note_request(&self, reload: ReloadHold) {
        self.waiting.borrow_mut()._reload = Some(reload);
    }

    pub fn note_obstacle(&self, obstacle: String) {
        let news = format!("the deploy waits for {obstacle}");
        log::warn!("{news}");
        self.waiting.borrow().askers.last().inspect(|asker| asker.show(&news));
    }

    pub fn give_up_on_waiting(&self) {
        let askers = self.waiting.take().askers;
        askers.into_iter().for_each(|it| it.answer(Err("the server is shutting down")));
    }

    pub fn begin(&self) {
        self.watching.replace(self.waiting.take());
    }

    /// Shows `news` to those who wait for the deploy that is under way.
    pub fn show(&self, news: &str) {
        self.watching.borrow().askers.iter().for_each(|asker| asker.show(news));
    }

    /// Logs it too.
    pub fn tell(&self, level: Level, news: &str) {
        log::log!(level, "{news}");
        self.show(news);
    }

    pub fn end(&self, outcome: &Outcome, message: String) {
        let has_succeeded = matches!(outcome, Outcome::Succeeded(_));
        let is_fault = matches!(outcome, Outcome::Failed(_) | Outcome::RolledBack(_));
        log::log!(if is_fault { Level::Error } else { Level::Info }, "{message}");
        if has_succeeded { &self.succeeded } else { &self.failed }.add_one();
        if let Outcome::RolledBack(_) = outcome {
            self.rollbacks.add_one();
        }
        for asker in self.watching.take().askers {
            asker.answer(if has_succeeded { Ok(&message) } else { Err(&message) });
        }
        self.last.replace(Some(Last { has_succeeded, at: Timestamp::now(), message }));
    }
}
