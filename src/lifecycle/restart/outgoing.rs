//! The old process's part. It serves as usual until its successor is ready, and goes on serving if
//! that never happens.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use super::protocol::{Claim, GROUP_VARIABLE, Offer, Verdict};
use super::{Channel, Restart};
use crate::child::process::Process;
use crate::lifecycle::pid_file::PidFile;
use crate::lifecycle::supervision::{OFFER_VARIABLE, Role};
use crate::sys::{self, watchdog};
use crate::{Guard, Handle, Loop, ShutdownReason, Signal, Timer};

/// Whoever looked up our pid just before a successor replaced it has this long to signal us.
const STALE_PID_GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// The successor is not ready yet.
    Starting,
    /// It has been killed, and is yet to be reaped.
    CalledOff,
    /// Likewise, as it was ready in the middle of a critical section. Another will be started.
    PutOff,
    /// It has the listeners, and is yet to say that it is serving.
    Confirmed,
}

pub(super) struct Attempt {
    pid: u32,
    successor: Rc<Process>,
    channel: Channel,
    progress: Cell<Progress>,
    timer: Timer,
    /// So that we leave neither a child unreaped, nor `PID_FILE` with our own pid in it.
    _work: Guard,
}

impl Attempt {
    fn abandon(&self) {
        self.progress.set(Progress::CalledOff);
        watchdog::set_group_to_kill(None);
        // The group may have outlived the child, or the child have left the group.
        let _ = sys::kill_group(self.pid);
        self.successor.kill(Signal::KILL);
        // A process that has left the group survives that, and must not take over when we exit.
        let _ = Verdict::CalledOff.send(&self.channel.socket);
    }
}

impl Restart {
    pub(super) fn begin_attempt(self: &Rc<Self>, lp: &mut Loop) {
        let mut handles = Vec::new();
        match self.start_successor(lp, &mut handles) {
            Ok(attempt) => {
                log::info!("SIGUSR2: restarting; waiting for pid {}", attempt.pid);
                self.attempt.replace(Some(Rc::new(attempt)));
                self.lifecycle.0.supervision.announce_reload(self.lifecycle.shutdown());
            }
            Err(error) => {
                handles.into_iter().for_each(|handle| lp.destroy(handle));
                self.report_failure(lp, &error.to_string());
            }
        }
    }

    /// The spawn comes last, so that no later failure can leave a child unwatched.
    fn start_successor(
        self: &Rc<Self>,
        lp: &mut Loop,
        handles: &mut Vec<Handle>,
    ) -> io::Result<Attempt> {
        let (ours, theirs) = UnixStream::pair()?;
        let channel = Channel::open(lp, ours, self.callback(Restart::hear_successor))?;
        handles.push(channel.source.into());
        let (ours, their_lifeline) = UnixStream::pair()?;
        let lifeline = Channel::open(lp, ours, self.callback(Restart::hear_own_lifeline))?;
        handles.push(lifeline.source.into());
        let successor = self.spawn(lp, &theirs, &their_lifeline)?;
        self.lifeline.replace(Some(lifeline));

        let timeout = self.lifecycle.config().restart_timeout;
        let timer = lp.set_timeout(timeout, self.callback(Restart::time_out));
        lp.unref(timer);
        let (pid, progress) = (successor.pid(), Cell::new(Progress::Starting));
        let _work = lp.guard(format!("the hot restart as pid {pid}"));
        Ok(Attempt { pid, successor, channel, progress, timer, _work })
    }

    fn spawn(
        self: &Rc<Self>,
        lp: &mut Loop,
        channel: &UnixStream,
        lifeline: &UnixStream,
    ) -> io::Result<Rc<Process>> {
        let launch = self.launch.as_ref();
        let launch = launch
            .map_err(|error| io::Error::other(format!("cannot find the executable: {error}")))?;
        let claimed = self.lifecycle.0.listeners.claimed().into_iter();
        let listeners = claimed.map(|(listener, origin)| (listener.as_fd().as_raw_fd(), origin));
        let has_handshakes = self.lifecycle.has_tls();
        #[cfg(feature = "proxy")]
        let has_handshakes = has_handshakes || self.lifecycle.config().proxy_protocol;
        let offer =
            Offer { channel: channel.as_raw_fd(), listeners: listeners.collect(), has_handshakes };

        let mut command = launch.command();
        command.env(OFFER_VARIABLE, offer.to_string());
        command.env(GROUP_VARIABLE, sys::process_group().to_string());
        if let Some(notifier) = &self.lifecycle.0.supervision.notifier {
            notifier.pass_on(&mut command);
        }
        sys::pass_descriptors(&mut command, offer.descriptors());
        self.predecessors.pass_on(&mut command, lifeline);
        let (child, restart) = (Process::spawn(lp, command.process_group(0))?, self.clone());
        child.on_exit(move |lp, status| restart.successor_ended(lp, &describe(status)));
        // Or it would take the watchdog's exit for a crash, and go on serving after a stop signal.
        watchdog::set_group_to_kill(Some(child.pid()));
        Ok(child)
    }

    fn attempt(&self) -> Option<Rc<Attempt>> {
        self.attempt.borrow().clone()
    }

    /// A successor that closes the channel unready is failing. It is left to close its resources,
    /// and `successor_ended` or `time_out` follows.
    fn hear_successor(self: &Rc<Self>, lp: &mut Loop) {
        let Some(attempt) = self.attempt() else { return };
        let channel = &attempt.channel.socket;
        if attempt.progress.get() == Progress::Starting {
            let Some(claim) = Claim::receive(channel) else { return };
            if self.lifecycle.0.sections.any_open() {
                log::info!("killing pid {}: a critical section has begun", attempt.pid);
                attempt.abandon();
                attempt.progress.set(Progress::PutOff);
            } else if Verdict::Confirmed.send(channel).is_ok() {
                attempt.progress.set(Progress::Confirmed);
                self.hand_over(lp, &claim);
            }
        } else if attempt.progress.get() == Progress::Confirmed && attempt.channel.has_closed() {
            self.end_attempt(lp);
        }
    }

    fn hand_over(&self, lp: &mut Loop, claim: &Claim) {
        watchdog::set_group_to_kill(None);
        let supervision = &self.lifecycle.0.supervision;
        // By default systemd believes only the main process, which until this message is us.
        supervision.notify(&format!("MAINPID={}\nREADY=1", claim.pid));
        supervision.role.set(Role::Retired);
        supervision.pid_file.take().into_iter().for_each(PidFile::leave);
        supervision.forwards_to.set(Some(claim.pid));
        for (listener, _) in self.lifecycle.0.listeners.claimed() {
            if claim.listeners.contains(&listener.as_fd().as_raw_fd()) {
                listener.set_shared(true);
            }
        }
        log::info!("pid {} is ready, and has the listeners", claim.pid);
        self.lifecycle.begin(lp, ShutdownReason::Handover);
    }

    fn time_out(self: &Rc<Self>, lp: &mut Loop) {
        self.hear_successor(lp);
        self.call_off("it was not ready within RESTART_TIMEOUT_MS");
    }

    pub(super) fn call_off(&self, why: &str) {
        let attempt = self.attempt().filter(|it| it.progress.get() == Progress::Starting);
        let Some(attempt) = attempt else { return };
        log::warn!("killing pid {}: {why}", attempt.pid);
        attempt.abandon();
    }

    fn successor_ended(self: &Rc<Self>, lp: &mut Loop, ending: &str) {
        let Some(attempt) = self.attempt() else { return };
        self.end_attempt(lp);
        if attempt.progress.get() == Progress::Starting {
            attempt.abandon();
        }
        if attempt.progress.get() == Progress::CalledOff {
            self.report_failure(lp, &format!("pid {} {ending}", attempt.pid));
        } else if attempt.progress.get() == Progress::PutOff {
            // In systemd's eyes this reload is over, and the next attempt is another.
            self.lifecycle.0.supervision.announce_readiness(self.lifecycle.shutdown());
            self.requested(lp);
        }
    }

    fn end_attempt(self: &Rc<Self>, lp: &mut Loop) {
        let Some(attempt) = self.attempt.take() else { return };
        lp.destroy(attempt.channel.source);
        lp.clear_timeout(attempt.timer);
        if attempt.progress.get() == Progress::Confirmed {
            self.stop_forwarding_soon(lp);
        } else if let Some(lifeline) = self.lifeline.take() {
            lp.destroy(lifeline.source);
        }
    }

    /// The successor has put its pid in place of ours. Soon, a stop signal that we get can only be
    /// meant for this process, and must not end the service.
    fn stop_forwarding_soon(self: &Rc<Self>, lp: &mut Loop) {
        // The usual deadline may come back at any moment.
        let usual = self.lifecycle.config().shutdown_timeout;
        let wait = STALE_PID_GRACE.min(self.lifecycle.shutdown().time_left(lp).min(usual) / 2);
        let stop = self.callback(|it, _| it.lifecycle.0.supervision.forwards_to.set(None));
        // Referenced: a signal that came while this process was exiting would be lost.
        let timer = lp.set_timeout(wait, stop);
        lp.set_label(timer, "the wait for a late stop signal");
    }

    #[cfg_attr(
        not(feature = "report"),
        expect(unused_variables, reason = "only a report needs it")
    )]
    fn report_failure(&self, lp: &mut Loop, why: &str) {
        if self.lifecycle.shutdown_reason().is_some() {
            return log::info!("the restart is called off: {why}");
        }
        let message = format!("the restart failed, so this process keeps serving: {why}");
        log::error!("{message}");
        #[cfg(feature = "report")]
        if let Some(reporter) = self.lifecycle.reporter() {
            reporter.report(lp, crate::report::Level::Error, &message);
        }
        // It ends the reload, in systemd's eyes.
        self.lifecycle.0.supervision.announce_readiness(self.lifecycle.shutdown());
    }
}

fn describe(ended: io::Result<ExitStatus>) -> String {
    match ended.map(|status| (status.code(), status.signal())) {
        Ok((Some(code), _)) => format!("exited with code {code}"),
        Ok((_, Some(signal))) => format!("was ended by signal {signal}"),
        // Other code in this process has reaped it.
        _ => "ended".into(),
    }
}
