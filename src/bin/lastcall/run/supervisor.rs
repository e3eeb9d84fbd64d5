//! Which instance serves: the first start, each deploy, and the end.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::io;
use std::net::Ipv4Addr;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use lastcall::proxy::Proxy;
use lastcall::{Closing, Exit, Lifecycle, Loop, ReloadHold};

use super::front::Front;
use super::instance::{Failure, Instance, proxy_to};
use super::launch::Launcher;
use super::status;
use crate::cli::Application;
use crate::logging;

/// Each old copy that is still finishing takes as much memory as the one that serves.
const MOST_OLD_COPIES: usize = 8;

pub struct Supervisor {
    lifecycle: Lifecycle,
    launcher: Launcher,
    app: Application,
    front: Front,
    /// The one whose end is our end: the first, or the last that a deploy switched to.
    current: RefCell<Option<Rc<Instance>>>,
    /// Every instance that still has a process.
    instances: RefCell<Vec<Rc<Instance>>>,
    /// One instance starts at a time.
    is_starting: Cell<bool>,
    /// A SIGHUP that waits for its turn, or for room. The instance that is starting may have read the old code.
    next_deploy: Cell<Option<ReloadHold>>,
    /// Set if the current instance has failed, or has ended by itself.
    exit: Cell<Option<Exit>>,
}

/// The first start.
impl Supervisor {
    pub fn new(lifecycle: &Lifecycle, app: &Application) -> Result<Rc<Self>, Box<dyn Error>> {
        // Until there is an upstream, the front only asks a proxy for its plans.
        let front = Front::new(proxy_to((Ipv4Addr::LOCALHOST, 1).into())?, lifecycle.config());
        Ok(Rc::new(Supervisor {
            lifecycle: lifecycle.clone(),
            launcher: Launcher::new(app),
            app: app.clone(),
            front,
            current: RefCell::default(),
            instances: RefCell::default(),
            is_starting: Cell::new(false),
            next_deploy: Cell::new(None),
            exit: Cell::new(None),
        }))
    }

    pub fn front(&self) -> Front {
        self.front.clone()
    }

    pub fn start(self: &Rc<Self>, lp: &mut Loop) -> Result<(), Box<dyn Error>> {
        let this = self.clone();
        self.lifecycle.on_reload(lp, move |lp| this.ask_for_deploy(lp))?;
        let first = self.spawn(lp).inspect_err(|_| self.front.refuse_all(lp))?;
        self.current.replace(Some(first.clone()));
        // As a resource it is stopped after the drain, which is the whole point.
        let this = self.clone();
        self.lifecycle.on_close("the application", move |lp, closing| this.stop_all(lp, closing));
        self.limit_start_in_a_shutdown(&first);

        let not_ready = self.lifecycle.hold_readiness("the application is starting");
        let (this, instance) = (self.clone(), first.clone());
        first.started.on_open(move |lp, outcome| {
            match outcome {
                Ok(proxy) => this.switch_to(lp, &instance, proxy),
                Err(failure) => this.fail_to_start(lp, failure),
            }
            drop(not_ready);
            this.is_starting.set(false);
            this.start_next_deploy(lp);
        });
        Ok(())
    }

    fn spawn(self: &Rc<Self>, lp: &mut Loop) -> Result<Rc<Instance>, Box<dyn Error>> {
        let instance = Instance::spawn(lp, &self.launcher, &self.app)?;
        instance.must_be_ready_within(lp, self.lifecycle.config().restart_timeout);
        self.is_starting.set(true);
        self.instances.borrow_mut().push(instance.clone());
        let (this, gone) = (self.clone(), instance.clone());
        instance.stopped.on_open(move |lp, _| {
            this.instances.borrow_mut().retain(|it| !Rc::ptr_eq(it, &gone));
            this.start_next_deploy(lp);
        });
        Ok(instance)
    }

    /// The drain waits for held requests. They get half of its time for the application to become
    /// ready, so that the other half is left for answering them.
    fn limit_start_in_a_shutdown(&self, first: &Rc<Instance>) {
        let config = self.lifecycle.config();
        let patience = (config.shutdown_timeout - config.drain_delay) / 2;
        let first = first.clone();
        self.lifecycle.on_drain(move |lp| {
            let timer = lp.set_timeout(patience, move |_| first.call_off());
            lp.unref(timer);
        });
    }

    fn fail_to_start(&self, lp: &mut Loop, Failure { why, exit }: Failure) {
        self.front.refuse_all(lp);
        if exit == Exit::SUCCESS {
            return log::info!("{why}");
        }
        self.exit.set(Some(exit));
        self.lifecycle.abandon_start(lp, why);
        logging::hide_progress();
    }

    fn switch_to(self: &Rc<Self>, lp: &mut Loop, instance: &Rc<Instance>, proxy: Proxy) {
        log::info!("{instance} is ready, and gets the requests");
        self.front.switch_to(lp, proxy);
        self.current.replace(Some(instance.clone()));
        let (this, ended) = (self.clone(), instance.clone());
        instance.group.on_exit(move |lp, status| this.note_exit(lp, &ended, &status));
        // A copy that has served counts in a shutdown, even if a deploy has replaced it.
        let lifecycle = self.lifecycle.clone();
        instance.stopped.on_open(move |lp, exit| {
            if exit != Exit::SUCCESS && lifecycle.shutdown_reason().is_some() {
                lp.set_exit_code(Exit::FAILURE);
            }
        });
    }
}

/// Deploys.
impl Supervisor {
    fn ask_for_deploy(self: &Rc<Self>, lp: &mut Loop) {
        self.next_deploy.set(Some(self.lifecycle.hold_reload()));
        self.start_next_deploy(lp);
    }

    fn start_next_deploy(self: &Rc<Self>, lp: &mut Loop) {
        let (Some(reload), None) = (self.next_deploy.take(), self.lifecycle.shutdown_reason())
        else {
            return;
        };
        match self.obstacle_to_deploy() {
            Some(obstacle) => {
                log::warn!("the deploy waits for {obstacle}");
                self.next_deploy.set(Some(reload));
            }
            None => self.deploy(lp, reload).unwrap_or_else(log_failed_deploy),
        }
    }

    fn obstacle_to_deploy(&self) -> Option<String> {
        if self.is_starting.get() {
            return Some("the copy that is starting".into());
        }
        let instances = self.instances.borrow();
        let oldest = instances.first().filter(|_| instances.len() > MOST_OLD_COPIES)?;
        Some(format!("one of {MOST_OLD_COPIES} old copies to end; the oldest is {oldest}"))
    }

    fn deploy(self: &Rc<Self>, lp: &mut Loop, reload: ReloadHold) -> Result<(), Box<dyn Error>> {
        let new = self.spawn(lp)?;
        let (shutdown, to_call_off) = (self.lifecycle.shutdown_signal(), new.clone());
        let listener = shutdown.on_abort(move |_, _| to_call_off.call_off());
        let (this, instance) = (self.clone(), new.clone());
        new.started.on_open(move |lp, outcome| {
            shutdown.remove_listener(listener);
            this.finish_deploy(lp, &instance, outcome);
            drop(reload);
            this.is_starting.set(false);
            this.start_next_deploy(lp);
        });
        Ok(())
    }

    fn finish_deploy(
        self: &Rc<Self>,
        lp: &mut Loop,
        new: &Rc<Instance>,
        outcome: Result<Proxy, Failure>,
    ) {
        match outcome {
            _ if self.lifecycle.shutdown_reason().is_some() => {
                log::info!("the shutdown calls off the deploy");
                new.stop(lp, self.timeout());
            }
            Ok(proxy) => {
                let old = self.current.take();
                self.switch_to(lp, new, proxy);
                old.inspect(|old| old.retire(lp, self.lifecycle.config()));
            }
            Err(failure) => {
                log_failed_deploy(failure.why);
                new.stop(lp, self.timeout());
            }
        }
    }

    /// For an instance to stop.
    fn timeout(&self) -> Duration {
        self.lifecycle.config().shutdown_timeout
    }
}

fn log_failed_deploy(why: impl std::fmt::Display) {
    log::error!("the deploy failed, and the old copy goes on serving: {why}");
}

/// The end.
impl Supervisor {
    fn note_exit(&self, lp: &mut Loop, instance: &Rc<Instance>, status: &io::Result<ExitStatus>) {
        if instance.is_stopping() {
            return;
        }
        let advice = match status::is_from_sigterm(status) {
            true => "; signal lastcall alone, which under systemd takes KillMode=mixed",
            false => "",
        };
        log::error!("{instance} ended by itself ({}){advice}", status::describe(status));
        if self.current.borrow().as_ref().is_some_and(|it| Rc::ptr_eq(it, instance)) {
            self.exit.set(Some(status::as_exit(status)));
            self.lifecycle.shut_down(lp);
        }
    }

    fn stop_all(self: &Rc<Self>, lp: &mut Loop, closing: Closing) {
        for instance in self.instances.borrow().iter() {
            instance.stop(lp, self.timeout());
        }
        self.close_when_all_have_gone(lp, closing);
    }

    fn close_when_all_have_gone(self: &Rc<Self>, lp: &mut Loop, closing: Closing) {
        if let Some(next) = self.instances.borrow().first() {
            let this = self.clone();
            next.stopped.on_open(move |lp, _| this.close_when_all_have_gone(lp, closing));
            return;
        }
        // Last, as the application's own code says more than a 1 of ours.
        let stopped = self.current.take().and_then(|it| it.stopped.value().copied());
        lp.set_exit_code(self.exit.get().or(stopped).unwrap_or(Exit::SUCCESS));
        closing.ok();
    }
}
