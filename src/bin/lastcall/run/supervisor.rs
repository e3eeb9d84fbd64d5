//! Gives the `machine` each event, and does what it says.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::path::PathBuf;
use std::rc::Rc;

use lastcall::metrics::Metrics;
use lastcall::{Closing, Exit, Lifecycle, Loop, ReadinessHold};
use log::Level::{Info, Warn};

use super::deploys::Deploys;
use super::front::Front;
use super::instance::Instance;
use super::machine::{
    Action, Event, Failure, Fault, Id, MOST_OLD_COPIES, Machine, Outcome, Policy, Route, State,
};
use super::{launch, readiness};
use crate::cli::Options;
use crate::logging;

type Fallible<T> = Result<T, Box<dyn Error>>;

pub struct Supervisor {
    pub lifecycle: Lifecycle,
    options: Rc<Options>,
    pub front: Front,
    pub machine: RefCell<Machine>,
    /// Every instance that still has a process, oldest first.
    pub instances: RefCell<Vec<Rc<Instance>>>,
    pub deploys: Deploys,
    /// The last release that proved itself. After a failed deploy, the link leads to another.
    proven_folder: RefCell<Option<PathBuf>>,
    not_ready: Cell<Option<ReadinessHold>>,
    /// Set if a failure of the application ends us.
    exit: Cell<Option<Exit>>,
}

/// Where the events come from.
impl Supervisor {
    pub fn new(
        lifecycle: &Lifecycle,
        options: &Rc<Options>,
        metrics: &Metrics,
    ) -> Fallible<Rc<Self>> {
        let app = &options.app;
        let policy = Policy { probation: app.probation, most_restarts: app.most_restarts() };
        Ok(Rc::new(Supervisor {
            lifecycle: lifecycle.clone(),
            options: options.clone(),
            front: Front::new(lifecycle.config(), app.buffers_requests)?,
            machine: RefCell::new(Machine::new(policy)),
            instances: RefCell::default(),
            deploys: Deploys::new(metrics)?,
            proven_folder: RefCell::default(),
            not_ready: Cell::new(None),
            exit: Cell::new(None),
        }))
    }

    pub fn start(self: &Rc<Self>, lp: &mut Loop) -> Fallible<()> {
        let this = self.clone();
        self.lifecycle.on_reload(lp, move |lp| this.ask_for_deploy(lp))?;
        let first = self.spawn(lp, Machine::FIRST, None);
        first.inspect_err(|_| self.front.switch(lp, Route::Refuse, None, false))?;
        self.follow_route(lp);
        let this = self.clone();
        self.lifecycle.on_shutdown(move |lp, _| this.handle(lp, Event::ShutdownBegan));
        let this = self.clone();
        self.lifecycle.on_drain(move |lp| this.limit_start_in_a_shutdown(lp));
        // As a resource it is stopped after the drain, which is the whole point.
        let this = self.clone();
        self.lifecycle.on_close("the application", move |lp, closing| this.stop_all(lp, closing));
        Ok(())
    }

    fn ask_for_deploy(self: &Rc<Self>, lp: &mut Loop) {
        self.deploys.note_request(self.lifecycle.hold_reload());
        self.handle(lp, Event::DeployAsked);
        let machine = self.machine.borrow();
        match (machine.has_waiting_deploy(), self.instances.borrow().first()) {
            (false, _) => {}
            (true, Some(oldest)) if machine.has_too_many_copies() => self.deploys.note_obstacle(
                format!("one of {MOST_OLD_COPIES} old copies to end; the oldest is {oldest}"),
            ),
            (true, _) => self.deploys.note_obstacle("the copy before it to prove itself".into()),
        }
    }

    /// The drain waits for held requests. They get half of its time for the application to become
    /// ready, so that the other half is left for answering them.
    fn limit_start_in_a_shutdown(self: &Rc<Self>, lp: &mut Loop) {
        let (this, config) = (self.clone(), self.lifecycle.config());
        let patience = (config.shutdown_timeout - config.drain_delay) / 2;
        let timer = lp.set_timeout(patience, move |lp| this.handle(lp, Event::OutOfPatience));
        lp.unref(timer);
    }

    /// With no `folder`, it takes the one that the links lead to now.
    fn spawn(self: &Rc<Self>, lp: &mut Loop, id: Id, folder: Option<PathBuf>) -> Fallible<()> {
        let folder = folder.map_or_else(|| launch::real_folder(&self.options.app.folder), Ok)?;
        let this = self.clone();
        let listener = Box::new(move |lp: &mut Loop, event| this.handle(lp, event));
        let copy = Instance::spawn(lp, id, folder, &self.options, listener)?;
        let (this, timeout) = (self.clone(), self.lifecycle.config().restart_timeout);
        readiness::wait_for(lp, &copy, timeout, move |hint| this.deploys.tell(Warn, hint));
        self.deploys.show(&format!("started {copy} in {:?}", copy.folder));
        self.instances.borrow_mut().push(copy);
        Ok(())
    }
}

/// What is done about them.
impl Supervisor {
    fn handle(self: &Rc<Self>, lp: &mut Loop, event: Event) {
        if let (Event::Failed(id, failure), Some(_)) = (&event, &*self.proven_folder.borrow()) {
            // A first start or a deploy has its own way to say this.
            if self.state() == State::Starting(*id) {
                log::error!("{}", failure.why);
            }
        }
        let (before, cause) = (self.serving(), event.clone());
        let actions = self.machine.borrow_mut().handle(lp.now(), event);
        self.note(lp, &cause, before);
        self.follow_route(lp);
        actions.into_iter().for_each(|action| self.perform(lp, action));
        if self.is_shutting_down() {
            self.deploys.give_up_on_waiting();
        }
    }

    fn note(&self, lp: &mut Loop, event: &Event, served_before: Option<Rc<Instance>>) {
        let switched_to = self.serving().filter(|it| Some(it.id) != served_before.map(|it| it.id));
        match (event, switched_to) {
            (Event::Gone(id), _) => self.forget(lp, *id),
            (Event::Ready(_), Some(new)) => {
                self.deploys.tell(Info, &format!("{new} is ready, and gets the requests"));
                if let State::Probation { .. } = self.state() {
                    let millis = self.options.app.probation.as_millis();
                    let news = format!("{new} is on probation for {millis} ms (--probation-ms)");
                    self.deploys.tell(Info, &news);
                }
            }
            (Event::Late(_), Some(old)) => {
                let news = format!("the new copy is slow to answer its check: {old} stands in");
                self.deploys.tell(Warn, &news);
            }
            (_, Some(copy)) => {
                self.deploys.tell(Info, &format!("{copy} gets the requests again"));
            }
            (_, None) => {}
        }
    }

    /// A copy that has served counts in a shutdown, even if a deploy has replaced it.
    fn forget(&self, lp: &mut Loop, id: Id) {
        let counts = |it: &Rc<Instance>| it.proxy().is_some() && it.failure.borrow().is_none();
        let exit = self.instance(id).filter(counts).and_then(|it| it.stopped.value().copied());
        if exit.is_some_and(|it| it != Exit::SUCCESS) && self.is_shutting_down() {
            lp.set_exit_code(Exit::FAILURE);
        }
        self.instances.borrow_mut().retain(|it| it.id != id);
    }

    fn follow_route(&self, lp: &mut Loop) {
        let (machine, serving) = (self.machine.borrow(), self.serving());
        let why_not_ready = match &serving {
            Some(copy) => copy.failure.borrow().as_ref().map(|it| it.why.clone()),
            None => Some("the application is starting".into()),
        };
        self.not_ready.set(why_not_ready.map(|why| self.lifecycle.hold_readiness(why)));
        if let (State::Serving { .. }, Some(copy)) = (self.state(), &serving) {
            self.proven_folder.replace(Some(copy.folder.clone()));
        }
        let upstream = serving.as_ref().and_then(|copy| copy.upstream.get());
        self.front.switch(lp, machine.route(), upstream, machine.has_fallback());
    }

    fn perform(self: &Rc<Self>, lp: &mut Loop, action: Action) {
        let config = self.lifecycle.config();
        match action {
            Action::Deploy(id) => {
                self.deploys.begin();
                self.start_copy(lp, id, None);
            }
            Action::Restart(id) => {
                self.deploys.restarts.add_one();
                self.start_copy(lp, id, self.proven_folder.borrow().clone());
            }
            Action::Retire(id) => _ = self.instance(id).inspect(|it| it.retire(lp, config)),
            Action::Stop(id) => {
                self.instance(id).inspect(|it| it.stop(lp, config.shutdown_timeout));
            }
            Action::Pause(pause) => {
                log::warn!("starting the application again in {} ms", pause.as_millis());
                let this = self.clone();
                let timer = lp.set_timeout(pause, move |lp| this.handle(lp, Event::PauseEnded));
                lp.unref(timer);
            }
            Action::EndDeploy(outcome) => self.deploys.end(&outcome, self.describe(&outcome)),
            Action::Exit(failure) => self.exit_because(lp, failure),
        }
    }

    fn start_copy(self: &Rc<Self>, lp: &mut Loop, id: Id, folder: Option<PathBuf>) {
        let Err(error) = self.spawn(lp, id, folder) else { return };
        let failure = Failure { fault: Fault::NeverReady, why: error.to_string(), exit_code: 1 };
        let this = self.clone();
        lp.set_immediate(move |lp| {
            this.handle(lp, Event::Failed(id, failure));
            this.handle(lp, Event::Gone(id));
        });
    }

    fn describe(&self, outcome: &Outcome) -> String {
        match (outcome, self.serving()) {
            (Outcome::CalledOff, _) => "the shutdown calls off the deploy".into(),
            (Outcome::Succeeded(_), new) => new.map_or_else(String::new, |new| {
                format!("deployed: {new} serves from {:?}", new.folder)
            }),
            (Outcome::Failed(why) | Outcome::RolledBack(why), Some(copy))
                if copy.failure.borrow().as_ref().is_none_or(|it| it.why != *why) =>
            {
                format!("the deploy failed, and the old copy goes on serving: {why}")
            }
            (Outcome::Failed(why) | Outcome::RolledBack(why), _) => {
                format!("the deploy failed, and the old copy has gone too: {why}")
            }
        }
    }

    fn exit_because(&self, lp: &mut Loop, Failure { why, exit_code, .. }: Failure) {
        self.exit.set(Some(exit_code.into()));
        if self.proven_folder.borrow().is_none() {
            self.lifecycle.abandon_start(lp, why);
            return logging::hide_progress();
        }
        let most = self.options.app.most_restarts();
        if most > 0 && !self.is_shutting_down() {
            log::error!("giving up after {most} restarts in a row (--max-restarts): {why}");
        }
        self.lifecycle.shut_down(lp);
    }

    fn stop_all(self: &Rc<Self>, lp: &mut Loop, closing: Closing) {
        let last = self.serving();
        self.handle(lp, Event::Drained);
        self.wait_for_all(lp, last, closing);
    }

    fn wait_for_all(self: &Rc<Self>, lp: &mut Loop, last: Option<Rc<Instance>>, closing: Closing) {
        if let Some(next) = self.instances.borrow().first() {
            let this = self.clone();
            next.stopped.on_open(move |lp, _| this.wait_for_all(lp, last, closing));
            return;
        }
        // Last, as the application's own code says more than a 1 of ours.
        let stopped = last.and_then(|it| it.stopped.value().copied());
        lp.set_exit_code(self.exit.get().or(stopped).unwrap_or(Exit::SUCCESS));
        closing.ok();
    }

    pub fn is_shutting_down(&self) -> bool {
        self.lifecycle.shutdown_reason().is_some()
    }

    pub fn state(&self) -> State {
        self.machine.borrow().state()
    }

    /// The one that gets new requests.
    pub fn serving(&self) -> Option<Rc<Instance>> {
        let Route::To(id) = self.machine.borrow().route() else { return None };
        self.instance(id)
    }

    fn instance(&self, id: Id) -> Option<Rc<Instance>> {
        self.instances.borrow().iter().find(|it| it.id == id).cloned()
    }
}
