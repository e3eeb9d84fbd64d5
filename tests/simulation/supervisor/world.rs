//! One life of a supervisor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::machine::*;
use crate::random::Random;

const LIFE: Duration = Duration::from_secs(120);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

struct Copy {
    id: Id,
    ready_at: Option<Instant>,
    passed_at: Option<Instant>,
    /// From then on it has this fault, or is only slow for a while.
    trouble: Option<(Instant, Option<Fault>)>,
    is_known_dead: bool,
    is_dismissed: bool,
    is_gone: bool,
}

enum Due {
    Event(Event),
    Check(Id),
}

struct World {
    seed: u64,
    random: Random,
    policy: Policy,
    machine: Machine,
    now: Instant,
    /// The number keeps those of one instant in order.
    agenda: BTreeMap<(Instant, usize), Due>,
    planned: usize,
    copies: Vec<Copy>,
    asks: usize,
    /// How many there had been when the last deploy began.
    asks_served: usize,
    deploying: Option<Id>,
    pauses_in_a_row: Vec<Duration>,
    is_shutting_down: bool,
    seen: BTreeSet<&'static str>,
}

/// Panics at the first fault, and otherwise returns the cases that came up.
pub fn play(seed: u64) -> BTreeSet<&'static str> {
    let mut random = Random(seed);
    let policy = Policy {
        probation: random.millis(&[0, 1000, 5000]),
        most_restarts: random.pick(&[0, 0, 2, 10]),
    };
    let (
        agenda,
        planned,
        copies,
        asks,
        asks_served,
        deploying,
        pauses_in_a_row,
        is_shutting_down,
        seen,
    ) = Default::default();
    let (machine, now) = (Machine::new(policy), Instant::now());
    #[rustfmt::skip]
    let mut world = World {
        seed, random, policy, machine, now, agenda, planned, copies, asks, asks_served, deploying, pauses_in_a_row,
        is_shutting_down, seen,
    };
    world.begin();
    while let Some(((at, _), due)) = world.agenda.pop_first() {
        world.now = at;
        match due {
            Due::Event(event) => world.happen(event),
            Due::Check(id) => world.check(id),
        }
    }
    world.expect(world.copies.iter().all(|it| it.is_gone), "a copy is left running");
    world.expect(world.deploying.is_none(), "a deploy never ended");
    world.seen
}

impl World {
    fn begin(&mut self) {
        self.start(Machine::FIRST);
        for _ in 0..self.random.pick(&[0, 3, 10, 60]) {
            let after = self.within(LIFE);
            self.plan(after, Due::Event(Event::DeployAsked));
        }
        let after = self.within(LIFE);
        self.plan(after, Due::Event(Event::ShutdownBegan));
    }

    fn start(&mut self, id: Id) {
        let (takes, later) =
            (self.random.moment(), self.random.millis(&[0, 500, 1000, 5000, 40_000]));
        let kinds =
            [Some(Fault::Ended), Some(Fault::Deaf), Some(Fault::Hung), Some(Fault::Unwell), None];
        let trouble =
            self.random.one_in(3).then(|| (self.now + takes + later, self.random.pick(&kinds)));
        let (ready_at, passed_at, is_known_dead, is_dismissed, is_gone) = Default::default();
        self.copies.push(Copy {
            id,
            ready_at,
            passed_at,
            trouble,
            is_known_dead,
            is_dismissed,
            is_gone,
        });
        let event =
            if self.random.one_in(6) { failed(id, Fault::NeverReady) } else { Event::Ready(id) };
        self.plan(takes, Due::Event(event));
    }

    /// Even a copy that has been dismissed may have one last thing to say.
    fn check(&mut self, id: Id) {
        let (now, copy) = (self.now, self.copy(id));
        let goes_on = !copy.is_dismissed && !copy.is_known_dead;
        let event = match copy
            .trouble
            .and_then(|(at, fault)| Some((now.checked_duration_since(at)?, fault)))
        {
            Some((since, None | Some(Fault::Hung))) if since < 3 * CHECK_INTERVAL => {
                Event::Late(id)
            }
            Some((_, Some(fault))) => failed(id, fault),
            _ => Event::Passed(id),
        };
        self.happen(event);
        if goes_on {
            self.plan(CHECK_INTERVAL, Due::Check(id));
        }
    }

    fn happen(&mut self, event: Event) {
        let (now, route_before) = (self.now, self.machine.route());
        match event {
            Event::DeployAsked => self.asks += usize::from(!self.is_shutting_down),
            Event::Ready(id) => {
                self.copy(id).ready_at = Some(now);
                self.plan(CHECK_INTERVAL, Due::Check(id));
            }
            Event::Passed(id) => self.copy(id).passed_at = Some(now),
            Event::Failed(id, Failure { fault: Fault::Ended | Fault::NeverReady, .. }) => {
                self.copy(id).is_known_dead = true;
            }
            Event::Gone(id) => self.copy(id).is_gone = true,
            Event::ShutdownBegan if self.is_shutting_down => return,
            Event::ShutdownBegan => {
                self.is_shutting_down = true;
                let drain = self.random.millis(&[0, 100, 6000]);
                self.plan(Duration::from_secs(4), Due::Event(Event::OutOfPatience));
                self.plan(drain, Due::Event(Event::Drained));
            }
            _ => {}
        }
        if let (Event::Passed(id), State::Serving { copy, since }) = (&event, self.machine.state())
        {
            self.pauses_in_a_row.retain(|_| *id != copy || now - since < STEADY_AFTER);
        }
        for action in self.machine.handle(now, event.clone()) {
            self.perform(action, &event, route_before);
        }
        self.check_state();
    }

    fn perform(&mut self, action: Action, cause: &Event, route_before: Route) {
        match action {
            Action::Deploy(id) => {
                self.expect(self.deploying.is_none(), "two deploys at once");
                self.expect(!self.is_shutting_down, "a deploy in a shutdown");
                self.expect(self.asks > self.asks_served, "a deploy that nobody asked for");
                self.asks_served = self.asks;
                self.expect(self.alive() <= MOST_OLD_COPIES, "a deploy past the limit of copies");
                self.deploying = Some(id);
                self.start(id);
            }
            Action::Restart(id) => {
                self.expect(self.policy.most_restarts > 0, "a restart with no flag");
                self.seen.insert("a restart");
                self.start(id);
            }
            Action::Retire(id) => self.dismiss(id, &[0, 100, 20_000, 100_000]),
            Action::Stop(id) => {
                let has_hung = matches!(cause, Event::Failed(it, why) if *it == id && why.fault == Fault::Hung);
                self.expect(
                    has_hung || matches!(cause, Event::Drained),
                    "requests are cut needlessly",
                );
                self.dismiss(id, &[0, 100, 8000]);
            }
            Action::Pause(pause) => {
                self.pauses_in_a_row.push(pause);
                self.expect(self.pauses_in_a_row.is_sorted(), "a pause shrinks");
                let count = self.pauses_in_a_row.len() as u32;
                self.expect(count <= self.policy.most_restarts, "a restart past the limit");
                self.plan(pause, Due::Event(Event::PauseEnded));
            }
            Action::EndDeploy(outcome) => self.check_outcome(outcome),
            Action::Exit(_) => {
                let has_served = self.copies.iter().any(|it| it.ready_at.is_some());
                let restarts_left = self.policy.most_restarts as usize - self.pauses_in_a_row.len();
                self.expect(
                    restarts_left == 0 || !has_served || self.is_shutting_down,
                    "we give up early",
                );
                if let (Route::To(serving), Event::Failed(id, _)) = (route_before, cause) {
                    self.expect(serving == *id, "we exit for a copy that did not serve");
                }
                if !self.pauses_in_a_row.is_empty() && restarts_left == 0 {
                    self.seen.insert("the limit of restarts");
                }
                self.plan(Duration::ZERO, Due::Event(Event::ShutdownBegan));
            }
        }
    }

    fn check_outcome(&mut self, outcome: Outcome) {
        let new = self.deploying.take().expect("a deploy ends twice");
        let (route, probation) = (self.machine.route(), self.policy.probation);
        let Copy { ready_at, passed_at, .. } = *self.copy(new);
        let case = match outcome {
            Outcome::Succeeded(id) => {
                let is_proved =
                    probation.is_zero() || passed_at >= ready_at.map(|it| it + probation);
                self.expect(id == new && route == Route::To(new) && is_proved, "a false success");
                self.pauses_in_a_row.clear();
                "a deploy that succeeds"
            }
            Outcome::RolledBack(_) => {
                self.expect(matches!(route, Route::To(id) if id != new), "a rollback to nothing");
                "a rollback"
            }
            Outcome::Failed(_) => "a deploy that fails",
            Outcome::CalledOff => "a deploy that is called off",
        };
        self.seen.insert(case);
    }

    fn check_state(&mut self) {
        let (state, route) = (self.machine.state(), self.machine.route());
        let is_fit = |it: &Copy| it.ready_at.is_some() && !it.is_known_dead && !it.is_dismissed;
        match route {
            Route::To(id) => {
                let is_fit = is_fit(self.copy(id));
                self.expect(is_fit, "requests go to a copy that cannot take them");
            }
            Route::Hold => {
                self.expect(!self.copies.iter().any(is_fit), "requests are held needlessly")
            }
            Route::Refuse => {}
        }
        let restarts_left = self.policy.most_restarts as usize - self.pauses_in_a_row.len();
        self.expect(state != State::Spent || restarts_left == 0, "a restart waits for a deploy");
        let in_use = self.copies.iter().filter(|it| !it.is_dismissed).count();
        self.expect(in_use <= 1 + usize::from(self.deploying.is_some()), "a copy is forgotten");
        // Only a copy that was started after the asking can have read the new code.
        let is_owed = self.asks_served < self.asks;
        let is_over = self.is_shutting_down || state == State::Ended;
        self.expect(
            !is_owed || is_over || self.machine.has_waiting_deploy(),
            "a deploy is dropped",
        );
        let is_idle = matches!(state, State::Serving { .. }) && self.deploying.is_none();
        if is_idle && self.machine.has_waiting_deploy() {
            self.expect(self.alive() > MOST_OLD_COPIES, "a deploy waits needlessly");
            self.seen.insert("the limit of copies");
        }
        self.seen.extend(match state {
            State::Spent => Some("a deploy with no old copy"),
            State::Starting(_) if self.deploying.is_some() => Some("a restart during a deploy"),
            State::Probation { old: Some(_), is_late: true, .. } => {
                Some("the old copy standing in")
            }
            _ => None,
        });
    }

    fn dismiss(&mut self, id: Id, millis: &[u64]) {
        let takes = self.random.millis(millis);
        self.copy(id).is_dismissed = true;
        self.plan(takes, Due::Event(Event::Gone(id)));
    }

    fn alive(&self) -> usize {
        self.copies.iter().filter(|it| !it.is_gone).count()
    }

    fn copy(&mut self, id: Id) -> &mut Copy {
        self.copies.iter_mut().find(|it| it.id == id).expect("a copy that was started")
    }

    fn within(&mut self, time: Duration) -> Duration {
        Duration::from_millis(100 * self.random.below(time.as_millis() as usize / 100) as u64)
    }

    fn plan(&mut self, after: Duration, due: Due) {
        self.planned += 1;
        self.agenda.insert((self.now + after, self.planned), due);
    }

    #[track_caller]
    fn expect(&self, holds: bool, fault: &str) {
        assert!(holds, "make soak SEED={}: {fault}, in {:?}", self.seed, self.machine.state());
    }
}

fn failed(id: Id, fault: Fault) -> Event {
    Event::Failed(id, Failure { fault, why: String::new(), exit_code: 1 })
}
