//! One running copy of the application, from its start to the end of its last process.

use std::cell::Cell;
use std::error::Error;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, io};

use lastcall::child::ProcessGroup;
use lastcall::proxy::{Proxy, ProxyLimits};
use lastcall::wait::Latch;
use lastcall::{Exit, Loop};

use super::launch::{self, Launcher};
use super::readiness::Check;
use super::status;

/// Someone at a terminal should not have to sit out the whole timeout to learn what is wrong.
const HINT_AFTER: Duration = Duration::from_secs(3);

/// Where an instance is to listen, and the proxy that leads there.
#[derive(Clone)]
pub struct Upstream {
    pub address: SocketAddr,
    pub proxy: Proxy,
}

impl Upstream {
    pub fn reserve() -> Result<Upstream, Box<dyn Error>> {
        let address = launch::reserve_address()
            .map_err(|error| format!("cannot find a port for the application: {error}"))?;
        let proxy = Proxy::new(&format!("http://{address}"), ProxyLimits::default())?;
        Ok(Upstream { address, proxy })
    }
}

pub struct Instance {
    pub upstream: Upstream,
    pub group: ProcessGroup,
    check: Check,
    /// Opens when it is ready, or with the reason why it never will be.
    pub started: Latch<Result<(), Failure>>,
    is_stopping: Cell<bool>,
    /// Opens when its last process has gone, with what that means for our exit code.
    pub stopped: Latch<Exit>,
}

#[derive(Clone)]
pub struct Failure {
    pub why: String,
    pub exit: Exit,
}

impl Instance {
    pub fn spawn(
        lp: &mut Loop,
        launcher: &Launcher,
        upstream: Upstream,
        ready_path: Option<String>,
    ) -> io::Result<Rc<Instance>> {
        let port = upstream.address.port();
        let instance = Rc::new(Instance {
            group: launcher.spawn(lp, port)?,
            check: Check::start(lp, upstream.address, ready_path),
            upstream,
            started: Latch::new(lp.callback_queue()),
            is_stopping: Cell::new(false),
            stopped: Latch::new(lp.callback_queue()),
        });
        log::info!("started {instance} with PORT={port}");
        let started = instance.started.clone();
        instance.check.on_ready(move |_| started.open(Ok(())));
        instance.fail_on_early_exit();
        Ok(instance)
    }

    fn fail_on_early_exit(self: &Rc<Self>) {
        let instance = self.clone();
        self.group.on_exit(move |_, status| {
            let (exit, advice) = match status::as_exit(&status) {
                Exit::SUCCESS => {
                    (Exit::FAILURE, "it must be a server that stays in the foreground")
                }
                exit => (exit, "its own output may say why"),
            };
            let status = status::describe(&status);
            let why = format!("{instance} ended before it was ready ({status}); {advice}");
            instance.started.open(Err(Failure { why, exit }));
        });
    }

    pub fn must_be_ready_within(self: &Rc<Self>, lp: &mut Loop, timeout: Duration) {
        let instance = self.clone();
        let hint = lp.set_timeout(HINT_AFTER, move |_| {
            log::warn!("still waiting for {instance}: {}", instance.check.diagnosis());
        });
        let instance = self.clone();
        let deadline = lp.set_timeout(timeout, move |_| {
            let (millis, cause) = (timeout.as_millis(), instance.check.diagnosis());
            let why =
                format!("{instance} was not ready in {millis} ms (RESTART_TIMEOUT_MS): {cause}");
            instance.started.open(Err(Failure { why, exit: Exit::FAILURE }));
        });
        let check = self.check.clone();
        self.started.on_open(move |lp, _| {
            lp.clear_timeout(hint);
            lp.clear_timeout(deadline);
            check.cancel();
        });
    }

    /// Stops waiting for it to become ready, if it is not yet. That is no fault of its own.
    pub fn call_off(&self) {
        let why = format!("the shutdown did not wait for {self} to become ready");
        self.started.open(Err(Failure { why, exit: Exit::SUCCESS }));
    }

    /// Lets its requests finish, and then stops it. Each of the two may take `timeout`.
    pub fn retire(self: &Rc<Self>, lp: &mut Loop, timeout: Duration) {
        log::info!("draining {self}");
        let instance = self.clone();
        let deadline = lp.set_timeout(timeout, move |lp| {
            log::error!("out of time (SHUTDOWN_TIMEOUT_MS): {instance} still has requests");
            instance.stop(lp, timeout);
        });
        self.stopped.on_open(move |lp, _| lp.clear_timeout(deadline));
        let instance = self.clone();
        self.upstream.proxy.close(lp, move |lp| {
            lp.clear_timeout(deadline);
            instance.stop(lp, timeout);
        });
    }

    /// SIGTERM now, and SIGKILL after `grace`. A second call does nothing.
    pub fn stop(self: &Rc<Self>, lp: &mut Loop, grace: Duration) {
        if self.is_stopping.replace(true) {
            return;
        }
        self.call_off();
        log::info!("stopping {self}");
        let instance = self.clone();
        self.group.stop(lp, grace, move |_, status| {
            let exit = status::after_our_sigterm(&status);
            let level = if status.is_ok() { log::Level::Info } else { log::Level::Error };
            log::log!(level, "stopped {instance}: {}", status::describe(&status));
            instance.stopped.open(exit);
        });
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.get()
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the application (pid {})", self.group.pid())
    }
}
