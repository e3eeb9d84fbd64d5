//! What each signal does. None that an operator sends by habit may drop a request.
//!
//! SIGTERM, SIGINT and the `STOP_SIGNAL` always start the shutdown. For the rest we only replace the
//! default action, which is to die on the spot, so an application that has its own use for one keeps it.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use super::watchdog::STOP_BY_DEFAULT;
use super::{Callback, Lifecycle, status};
use crate::event_loop::{Loop, Signal};
use crate::shutdown::ShutdownReason;

pub(super) type ReloadHook = Rc<RefCell<dyn FnMut(&mut Loop)>>;

/// Keeps a reload from counting as finished until it is dropped. See [`Lifecycle::hold_reload`].
#[derive(Debug)]
#[must_use = "the reload is held open only until this is dropped"]
pub struct ReloadHold(Lifecycle);

impl Drop for ReloadHold {
    fn drop(&mut self) {
        let shared = &self.0.0;
        shared.reload_holds.set(shared.reload_holds.get() - 1);
        if shared.reload_holds.get() == 0 {
            shared.supervision.announce_readiness(&shared.shutdown);
        }
    }
}

impl Lifecycle {
    /// Calls `callback` on each SIGHUP, which then no longer starts the shutdown. This is the time
    /// to read a configuration or a certificate again. It is not called once a shutdown has begun.
    ///
    /// ```no_run
    /// use std::{cell::RefCell, fs, rc::Rc};
    /// use lastcall::{Exit, Lifecycle, Router};
    ///
    /// fn main() -> Exit {
    ///     Lifecycle::run(|lp, lifecycle| {
    ///         let motd = Rc::new(RefCell::new(fs::read_to_string("/etc/motd")?));
    ///         let latest = motd.clone();
    ///         lifecycle.on_reload(lp, move |_| match fs::read_to_string("/etc/motd") {
    ///             Ok(text) => *latest.borrow_mut() = text,
    ///             Err(error) => log::error!("keeping the old message: {error}"),
    ///         })?;
    ///         let routes = Router::new().get("/", move |_, _, res| res.text(&*motd.borrow()));
    ///         lifecycle.serve(lp, routes)?;
    ///         Ok(())
    ///     })
    /// }
    /// ```
    ///
    /// # Errors
    /// If the signal cannot be registered.
    pub fn on_reload(
        &self,
        lp: &mut Loop,
        callback: impl FnMut(&mut Loop) + 'static,
    ) -> io::Result<()> {
        if self.0.reload_hooks.borrow().is_empty() {
            let reload = self.callback(|it, lp| it.reload_for(lp, "SIGHUP"));
            self.listen_unless_it_stops(lp, Signal::HUP, reload)?;
        }
        self.0.reload_hooks.borrow_mut().push(Rc::new(RefCell::new(callback)));
        Ok(())
    }

    /// For an [`on_reload`](Self::on_reload) callback whose work ends later. systemd is told that
    /// the reload is over, and so `systemctl reload` returns, only once the hold is dropped.
    pub fn hold_reload(&self) -> ReloadHold {
        self.0.reload_holds.set(self.0.reload_holds.get() + 1);
        ReloadHold(self.clone())
    }

    /// Has the loop call the [`on_reload`](Self::on_reload) callbacks, as SIGHUP does.
    pub fn reload(&self, lp: &Loop) {
        lp.callback_queue().defer(self.callback(|it, lp| it.reload_for(lp, "on request")));
    }

    fn reload_for(&self, lp: &mut Loop, cause: &str) {
        if self.shutdown_reason().is_some() {
            return log::warn!("{cause}: not reloading: this process is shutting down");
        }
        log::info!("{cause}: reloading");
        self.0.supervision.announce_reload(self.shutdown());
        let _until_the_hooks_have_run = self.hold_reload();
        // A copy, as a hook may add another.
        let hooks = self.0.reload_hooks.borrow().clone();
        hooks.iter().for_each(|hook| hook.borrow_mut()(lp));
    }

    pub(super) fn listen_for_signals(&self, lp: &mut Loop) -> io::Result<()> {
        listen(lp, Signal::TERM, self.stopper(Signal::TERM))?;
        if let Some(signal) = self.config().further_stop_signal() {
            listen(lp, signal, self.stopper(signal))?;
        }
        listen(lp, Signal::INT, self.callback(Lifecycle::interrupted))?;
        for signal in STOP_BY_DEFAULT {
            lp.set_default_action(signal, self.stopper(signal))?;
        }
        lp.set_default_action(Signal::USR1, self.callback(status::log))?;
        let refuse = self.callback(|_, _| {
            log::warn!("SIGUSR2: not restarting: hot restart is not enabled");
        });
        lp.set_default_action(Signal::USR2, refuse)
    }

    pub(super) fn listen_unless_it_stops(
        &self,
        lp: &mut Loop,
        signal: Signal,
        listener: Callback,
    ) -> io::Result<()> {
        if self.config().stop_signal == Some(signal) {
            return Ok(());
        }
        listen(lp, signal, listener)
    }

    fn stopper(&self, signal: Signal) -> Callback {
        let lifecycle = self.clone();
        Box::new(move |lp| lifecycle.stop(lp, signal))
    }

    pub(super) fn stop(&self, lp: &mut Loop, signal: Signal) {
        self.0.supervision.forward_stop(signal);
        self.begin(lp, ShutdownReason::Signal(signal));
    }
}

fn listen(lp: &mut Loop, signal: Signal, listener: Callback) -> io::Result<()> {
    let listener = lp.on_signal(signal, listener)?;
    lp.set_label(listener, "signal listeners");
    Ok(())
}
