//! One running copy of the application, from its start to the end of its last process.

use std::cell::Cell;
use std::error::Error;
use std::fmt;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use lastcall::child::{Port, ProcessGroup};
use lastcall::client::ClientError;
use lastcall::proxy::{Proxy, ProxyLimits};
use lastcall::wait::Latch;
use lastcall::{Config, Exit, Loop};

use super::exposure::PrivatePort;
use super::launch::Launcher;
use super::readiness::Check;
use super::status;
use crate::cli::Application;

/// Someone at a terminal should not have to sit out the whole timeout to learn what is wrong.
const HINT_AFTER: Duration = Duration::from_secs(3);

pub fn proxy_to(address: SocketAddr) -> Result<Proxy, ClientError> {
    Proxy::new(&format!("http://{address}"), ProxyLimits::default())
}

pub struct Instance {
    pub group: ProcessGroup,
    check: Check,
    /// Opens when it is ready, with the proxy that leads to it, or with why it never will be.
    pub started: Latch<Result<Proxy, Failure>>,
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
        app: &Application,
    ) -> Result<Rc<Instance>, Box<dyn Error>> {
        let port = Port::reserve()
            .map_err(|error| format!("cannot find a port for the application: {error}"))?;
        let folder = launcher.real_folder()?;
        let group = launcher.spawn(lp, &folder, port.number())?;
        let port = Rc::new(PrivatePort::new(port, group.clone(), app.may_be_exposed));
        let instance = Rc::new(Instance {
            group,
            check: Check::start(lp, port.clone(), app.ready_path.clone()),
            started: Latch::new(lp.callback_queue()),
            is_stopping: Cell::new(false),
            stopped: Latch::new(lp.callback_queue()),
        });
        log::info!("started {instance} in {folder:?} with PORT={}", port.number());
        let (started, stopped) = (instance.started.clone(), instance.stopped.clone());
        instance.check.on_end(move |lp, address| {
            let proxy = address.and_then(|it| proxy_to(it).map_err(|error| error.to_string()));
            started.open(proxy.map_err(|why| Failure { why, exit: Exit::FAILURE }));
            port.keep_secure_until(lp, &stopped);
        });
        instance.fail_on_early_exit();
        Ok(instance)
    }

    fn proxy(&self) -> Option<&Proxy> {
        self.started.value()?.as_ref().ok()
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
                format!("{instance} was not ready in {millis} ms (--restart-timeout-ms): {cause}");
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

    /// Lets its requests finish, and then stops it. Nobody waits for that, so it has a long time.
    pub fn retire(self: &Rc<Self>, lp: &mut Loop, config: &Config) {
        let Some(proxy) = self.proxy() else { return };
        log::info!("draining {self}");
        let (began, in_all, least) = (lp.now(), config.replaced_timeout, config.shutdown_timeout);
        let instance = self.clone();
        let deadline = lp.set_timeout(in_all, move |lp| {
            lp.report_cut(format_args!(
                "out of time (--replaced-timeout-ms): {instance} still has requests"
            ));
            instance.stop(lp, least);
        });
        self.stopped.on_open(move |lp, _| lp.clear_timeout(deadline));
        let instance = self.clone();
        proxy.close(lp, move |lp| {
            lp.clear_timeout(deadline);
            instance.stop(lp, in_all.saturating_sub(lp.now() - began).max(least));
        });
    }

    /// SIGTERM now, and SIGKILL after `grace`. A second call does nothing.
    pub fn stop(self: &Rc<Self>, lp: &mut Loop, grace: Duration) {
        if self.is_stopping.replace(true) {
            return;
        }
        self.call_off();
        self.proxy().inspect(|proxy| proxy.close_all_connections());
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
