//! Every decision of the supervisor, with no process, no socket and no clock.
//!
//! [`Machine::next`] has all the transitions, and `docs/run.md` draws them.

use std::mem;
use std::time::{Duration, Instant};

/// Each old copy that is still finishing takes as much memory as the one that serves.
pub const MOST_OLD_COPIES: usize = 8;

/// The pause before a restart doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A copy that has served for this long makes up for the restarts before it.
pub const STEADY_AFTER: Duration = Duration::from_secs(30);

/// Names one running copy of the application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Id(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// For the first time, or again.
    Starting(Id),
    Serving {
        copy: Id,
        since: Instant,
    },
    /// `new` is ready, and `old` stands by. While `new` is late with a check, `old` stands in.
    Probation {
        old: Option<Id>,
        new: Id,
        until: Instant,
        is_late: bool,
    },
    /// Before a restart.
    Pausing {
        until: Instant,
    },
    /// No restart is left, but the deploy that is under way may still succeed.
    Spent,
    /// No copy serves, and none will.
    Ended,
}

#[derive(Clone, Debug)]
pub enum Event {
    DeployAsked,
    Ready(Id),
    /// It has passed a check.
    Passed(Id),
    /// It has left a check unanswered for a moment, and has sent nothing else.
    Late(Id),
    Failed(Id, Failure),
    /// Its last process has ended.
    Gone(Id),
    PauseEnded,
    ShutdownBegan,
    /// The shutdown cannot wait any longer for a copy to start.
    OutOfPatience,
    /// The shutdown has finished every request.
    Drained,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: Fault,
    pub why: String,
    /// Ours, if this is the end.
    pub exit_code: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NeverReady,
    Ended,
    /// Its port refuses connections.
    Deaf,
    Hung,
    /// It fails its check, but it is alive. A restart would not bring its database back.
    Unwell,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Start a copy of the release that is in place now.
    Deploy(Id),
    /// Start a copy of the last release that proved itself.
    Restart(Id),
    /// Let its requests finish, and then stop it.
    Retire(Id),
    Stop(Id),
    /// Send [`Event::PauseEnded`] after this long.
    Pause(Duration),
    EndDeploy(Outcome),
    Exit(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded(Id),
    /// The new copy never had a request.
    Failed(String),
    RolledBack(String),
    CalledOff,
}

/// Where a new request goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    To(Id),
    Hold,
    Refuse,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub probation: Duration,
    /// In a row.
    pub most_restarts: u32,
}

pub struct Machine {
    policy: Policy,
    state: State,
    /// The new copy of a deploy, until it is ready. Meanwhile the state goes on as if it were not there.
    candidate: Option<Id>,
    /// Every copy that still has a process.
    copies: Vec<Id>,
    copies_started: u64,
    /// `None` until the first copy is ready: a command that has never worked is not tried again.
    restarts: Option<u32>,
    /// Several that wait make one.
    has_waiting_deploy: bool,
    is_shutting_down: bool,
    actions: Vec<Action>,
}

impl Machine {
    pub const FIRST: Id = Id(0);

    /// The caller starts the [`FIRST`](Self::FIRST) copy.
    pub fn new(policy: Policy) -> Machine {
        Machine {
            policy,
            state: State::Starting(Machine::FIRST),
            candidate: None,
            copies: vec![Machine::FIRST],
            copies_started: 1,
            restarts: None,
            has_waiting_deploy: false,
            is_shutting_down: false,
            actions: Vec::new(),
        }
    }

    /// Returns what the caller must now do.
    pub fn handle(&mut self, now: Instant, event: Event) -> Vec<Action> {
        match event {
            Event::DeployAsked => self.has_waiting_deploy = true,
            Event::Gone(id) => self.copies.retain(|&it| it != id),
            Event::ShutdownBegan => self.is_shutting_down = true,
            _ => {}
        }
        self.state = self.next(now, event);
        self.begin_waiting_deploy();
        mem::take(&mut self.actions)
    }

    fn next(&mut self, now: Instant, event: Event) -> State {
        use Event::*;
        use State::*;
        match (self.state, event) {
            (Starting(copy), Ready(id)) if id == copy => {
                self.restarts.get_or_insert(0);
                Serving { copy, since: now }
            }
            (Starting(copy), Failed(id, failure)) if id == copy => self.lose(now, copy, failure),

            (Serving { copy, since }, Passed(id)) if id == copy && now - since >= STEADY_AFTER => {
                self.restarts = Some(0);
                self.state
            }
            (Serving { copy, .. }, Failed(id, failure)) if id == copy && self.ends(&failure) => {
                self.lose(now, copy, failure)
            }

            (state, Ready(new)) if self.candidate == Some(new) => {
                self.candidate = None;
                if let Starting(restarted) = state {
                    self.actions.push(Action::Retire(restarted));
                }
                let old = if let Serving { copy, .. } = state { Some(copy) } else { None };
                match self.policy.probation {
                    Duration::ZERO => self.promote(now, old, new),
                    time => Probation { old, new, until: now + time, is_late: false },
                }
            }
            (state, Failed(id, failure)) if self.candidate == Some(id) => {
                self.candidate = None;
                self.end_deploy(Outcome::Failed(failure.why.clone()));
                self.discard(id, failure.fault);
                if state == Spent { self.exit(failure) } else { state }
            }

            (Probation { old, new, until, .. }, Passed(id)) if id == new => match now >= until {
                true => self.promote(now, old, new),
                false => Probation { old, new, until, is_late: false },
            },
            (Probation { old, new, until, .. }, Late(id)) if id == new => {
                Probation { old, new, until, is_late: true }
            }
            (Probation { old: Some(old), new, .. }, Failed(id, failure)) if id == new => {
                self.end_deploy(Outcome::RolledBack(failure.why));
                self.discard(new, failure.fault);
                Serving { copy: old, since: now }
            }
            (Probation { old: None, new, .. }, Failed(id, failure)) if id == new => {
                self.end_deploy(Outcome::Failed(failure.why.clone()));
                match self.may_restart() || self.ends(&failure) {
                    true => self.lose(now, new, failure),
                    // It is all that there is.
                    false => Serving { copy: new, since: now },
                }
            }
            (Probation { old: Some(old), new, until, .. }, Failed(id, failure))
                if id == old && failure.fault != Fault::Unwell =>
            {
                // Without restarts, a copy that only seems to hang keeps its requests.
                self.discard(old, if self.may_restart() { failure.fault } else { Fault::Unwell });
                Probation { old: None, new, until, is_late: false }
            }

            (Pausing { until }, PauseEnded) if now >= until => {
                Starting(self.start(Action::Restart))
            }

            (Probation { old, new, .. }, ShutdownBegan) => {
                self.end_deploy(Outcome::CalledOff);
                self.actions.extend(old.map(|_| Action::Retire(new)));
                Serving { copy: old.unwrap_or(new), since: now }
            }
            (state, ShutdownBegan) => {
                self.call_off_candidate();
                if state == Spent { Ended } else { state }
            }
            (Starting(_) | Pausing { .. }, OutOfPatience) => Ended,
            (_, Drained) => {
                self.actions.extend(self.copies.iter().copied().map(Action::Stop));
                Ended
            }

            (state, _) => state,
        }
    }

    /// A deploy need not wait for a restart's pause: it may well be the cure.
    fn begin_waiting_deploy(&mut self) {
        self.has_waiting_deploy &= !self.is_shutting_down && self.state != State::Ended;
        let is_settled = matches!(self.state, State::Serving { .. } | State::Pausing { .. });
        let has_room = self.candidate.is_none() && !self.has_too_many_copies();
        if is_settled && has_room && mem::take(&mut self.has_waiting_deploy) {
            self.candidate = Some(self.start(Action::Deploy));
        }
    }

    fn start(&mut self, action: fn(Id) -> Action) -> Id {
        let id = Id(self.copies_started);
        self.copies_started += 1;
        self.copies.push(id);
        self.actions.push(action(id));
        id
    }

    fn promote(&mut self, now: Instant, old: Option<Id>, new: Id) -> State {
        self.end_deploy(Outcome::Succeeded(new));
        self.actions.extend(old.map(Action::Retire));
        self.restarts = Some(0);
        State::Serving { copy: new, since: now }
    }

    fn call_off_candidate(&mut self) {
        if let Some(new) = self.candidate.take() {
            self.end_deploy(Outcome::CalledOff);
            self.actions.push(Action::Retire(new));
        }
    }

    /// `copy` has failed, and there is no other.
    fn lose(&mut self, now: Instant, copy: Id, failure: Failure) -> State {
        self.discard(copy, failure.fault);
        match self.restarts.filter(|&it| self.may_restart() && it < self.policy.most_restarts) {
            Some(earlier) => {
                self.restarts = Some(earlier + 1);
                let pause = (FIRST_PAUSE * 2_u32.saturating_pow(earlier)).min(LONGEST_PAUSE);
                self.actions.push(Action::Pause(pause));
                State::Pausing { until: now + pause }
            }
            None if self.may_restart() && self.candidate.is_some() => State::Spent,
            None => self.exit(failure),
        }
    }

    /// Even a copy that has ended may have workers that can still finish their requests.
    fn discard(&mut self, copy: Id, fault: Fault) {
        let action = if fault == Fault::Hung { Action::Stop } else { Action::Retire };
        self.actions.push(action(copy));
    }

    fn exit(&mut self, failure: Failure) -> State {
        self.call_off_candidate();
        self.actions.push(Action::Exit(failure));
        State::Ended
    }

    fn end_deploy(&mut self, outcome: Outcome) {
        self.actions.push(Action::EndDeploy(outcome));
    }

    /// Whether it ends the service of a copy that has proved itself.
    fn ends(&self, failure: &Failure) -> bool {
        failure.fault == Fault::Ended || failure.fault != Fault::Unwell && self.may_restart()
    }

    fn may_restart(&self) -> bool {
        self.policy.most_restarts > 0 && !self.is_shutting_down
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub fn candidate(&self) -> Option<Id> {
        self.candidate
    }

    pub fn route(&self) -> Route {
        match self.state {
            State::Serving { copy, .. }
            | State::Probation { old: Some(copy), is_late: true, .. }
            | State::Probation { new: copy, .. } => Route::To(copy),
            State::Starting(_) | State::Pausing { .. } | State::Spent => Route::Hold,
            State::Ended => Route::Refuse,
        }
    }

    /// Whether another copy would take over if the one that serves has just died.
    pub fn has_fallback(&self) -> bool {
        self.may_restart() || matches!(self.state, State::Probation { old: Some(_), .. })
    }

    pub fn has_waiting_deploy(&self) -> bool {
        self.has_waiting_deploy
    }

    pub fn has_too_many_copies(&self) -> bool {
        self.copies.len() > MOST_OLD_COPIES
    }
}
