//! A command together with all that it starts.
//!
//! A group's id is its leader's pid, and no new process gets that pid while the group has a member.
//! No event says that the last one has gone. So from the leader's exit on we ask at short
//! intervals, and never signal a group that has been seen empty.

use std::cell::Cell;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::process::{Process, as_result};
use super::stopping::KILL_AHEAD;
use crate::wait::Latch;
use crate::{Loop, Signal, Timer, sys};

const CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// A process that is inside a device's driver may not die at once, even of SIGKILL.
const LONGEST_WAIT_AFTER_KILL: Duration = Duration::from_millis(200);

/// A long-running command and every process that it starts: `npm start`, its shell and the server
/// behind them, say. Clones are the same group.
///
/// Unlike a [`Child`](super::Child) it does not keep the loop alive, so a drain does not wait for it.
/// [`stop`](Self::stop) it as a [resource](crate::Lifecycle::on_close), after the drain. If the loop
/// is dropped first, the group gets SIGKILL. On Linux, so does its first process if ours is killed.
///
/// ```
/// use std::{process::Command, time::Duration};
/// use lastcall::{Loop, child::ProcessGroup};
///
/// let mut lp = Loop::new()?;
/// let daemon = ProcessGroup::spawn(&mut lp, Command::new("sleep").arg("600"))?;
/// daemon.stop(&mut lp, Duration::from_secs(5), |_, status| assert!(status.is_ok()));
/// assert_eq!(lp.run()?.code(), 0);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct ProcessGroup(Rc<Shared>);

struct Shared {
    leader: Rc<Process>,
    phase: Cell<Phase>,
    ended: Latch,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    Asked(Request),
    Killed { at: Instant },
}

/// That the group should stop.
#[derive(Clone, Copy)]
struct Request {
    signal: Signal,
    at: Instant,
    grace: Duration,
    /// At first only the leader has had the signal.
    has_reached_all: bool,
}

/// The loop's hold on a group, which it drops at the group's end or with itself.
struct Watcher(ProcessGroup);

impl Drop for Watcher {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            self.0.send(sys::kill_group);
            self.0.0.leader.kill_and_reap();
        }
    }
}

impl ProcessGroup {
    /// Starts `command` in a session of its own. A terminal's Ctrl-C does not reach it, though it
    /// can read and write that terminal through the standard streams, which should not be piped.
    ///
    /// A member that has exited counts until it is reaped, so call
    /// [`reap_orphans`](super::reap_orphans) unless PID 1 can be trusted to do that.
    ///
    /// # Errors
    /// If it cannot be started. The error names the program.
    pub fn spawn(lp: &mut Loop, command: &mut Command) -> io::Result<ProcessGroup> {
        sys::start_session(command);
        sys::die_with_parent(command);
        let leader = Process::spawn(lp, command)?;
        let (phase, ended) = (Cell::new(Phase::Running), Latch::new(lp.callback_queue()));
        let group = ProcessGroup(Rc::new(Shared { leader, phase, ended }));
        let watcher = Watcher(group.clone());
        let listener = lp.on_signal(Signal::CHLD, move |lp| watcher.0.check(lp))?;
        group.0.ended.on_open(move |lp, ()| lp.destroy(listener));
        let orphaned = group.clone();
        group.on_exit(move |lp, _| {
            let timer = orphaned.check_until_it_ends(lp);
            lp.unref(timer);
        });
        Ok(group)
    }

    /// The pid of its first process, which is also the id of the group.
    pub fn pid(&self) -> u32 {
        self.0.leader.pid()
    }

    /// Calls `listener` once its first process has exited. Others may still be running.
    pub fn on_exit(&self, listener: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static) {
        self.0.leader.on_exit(listener);
    }

    /// Stops every process of the group, and calls `callback` when all have gone. Until then the loop
    /// stays alive. A second call sends nothing more, and only waits.
    ///
    /// SIGTERM goes to the first process, which may pass it on, or wait for a job that it has started.
    /// The others get it when that process has gone, or half of the time has.
    ///
    /// The callback gets the status of the first process. It gets an error of the kind
    /// [`TimedOut`](io::ErrorKind::TimedOut) if the group had to be sent SIGKILL, which happens after
    /// `grace`, or 250 ms before a shutdown runs out of time.
    pub fn stop(
        &self,
        lp: &mut Loop,
        grace: Duration,
        callback: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static,
    ) {
        self.stop_with(lp, Signal::TERM, grace, callback);
    }

    /// Like [`stop`](Self::stop), for a command that wants another `signal` in place of SIGTERM.
    pub fn stop_with(
        &self,
        lp: &mut Loop,
        signal: Signal,
        grace: Duration,
        callback: impl FnOnce(&mut Loop, io::Result<ExitStatus>) + 'static,
    ) {
        self.ask_to_stop(lp, signal, grace);
        self.check_until_it_ends(lp);
        let group = self.clone();
        self.0.ended.on_open(move |lp, ()| callback(lp, group.outcome()));
    }

    fn ask_to_stop(&self, lp: &mut Loop, signal: Signal, grace: Duration) {
        self.check(lp);
        if let (Phase::Running, false) = (self.0.phase.get(), self.has_ended()) {
            self.0.phase.set(Phase::Asked(Request {
                signal,
                at: lp.now(),
                grace,
                has_reached_all: false,
            }));
            if self.0.leader.reap().is_none() {
                self.send(|pid| sys::signal_process(pid, signal.number()));
            }
            self.send(sys::wake_group);
        }
    }

    fn check_until_it_ends(&self, lp: &mut Loop) -> Timer {
        let group = self.clone();
        let timer = lp.set_interval(CHECK_INTERVAL, move |lp, _| group.check(lp));
        lp.set_label(timer, format!("the group of {}", self.0.leader.name));
        self.0.ended.on_open(move |lp, _| lp.clear_interval(timer));
        timer
    }

    fn check(&self, lp: &mut Loop) {
        if self.has_ended() {
            return;
        }
        let has_leader = self.0.leader.reap().is_none();
        let is_empty = !has_leader && sys::is_group_empty(self.pid());
        match self.0.phase.get() {
            _ if is_empty => self.0.ended.open(()),
            Phase::Killed { at } if lp.now() - at >= LONGEST_WAIT_AFTER_KILL => {
                self.0.ended.open(())
            }
            Phase::Asked(mut request) => {
                let passed = lp.now() - request.at;
                let in_shutdown = lp.drain_time_left().unwrap_or(Duration::MAX);
                let left = request.grace.saturating_sub(passed);
                let left = left.min(in_shutdown.saturating_sub(KILL_AHEAD));
                if left.is_zero() {
                    self.0.phase.set(Phase::Killed { at: lp.now() });
                    self.send(sys::kill_group);
                } else if !request.has_reached_all && (!has_leader || passed >= left) {
                    request.has_reached_all = self.ask_the_rest(request.signal, has_leader).is_ok();
                    self.0.phase.set(Phase::Asked(request));
                }
            }
            Phase::Running | Phase::Killed { .. } => {}
        }
    }

    /// Not the first process again: a second signal kills one whose handler runs only once. If the
    /// others cannot be listed, they are left until it has gone.
    fn ask_the_rest(&self, signal: Signal, has_leader: bool) -> io::Result<()> {
        if !has_leader {
            return sys::signal_group(self.pid(), signal.number());
        }
        let others = sys::members_of_group(self.pid())?.into_iter().filter(|&it| it != self.pid());
        // One may have ended since.
        if others.filter(|&pid| sys::signal_process(pid, signal.number()).is_ok()).count() > 0 {
            let name = &self.0.leader.name;
            log::warn!(
                "half of the time has passed: sent {signal} to the rest of the group of {name}"
            );
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.0.ended.is_open()
    }

    fn send(&self, signal: impl Fn(u32) -> io::Result<()>) {
        match signal(self.pid()) {
            Err(error) if !sys::is_group_empty(self.pid()) => {
                log::warn!("cannot signal the group of {}: {error}", self.0.leader.name);
            }
            _ => {}
        }
    }

    fn outcome(&self) -> io::Result<ExitStatus> {
        if let Phase::Killed { .. } = self.0.phase.get() {
            let why = "it outlasted its time to stop, and was sent SIGKILL";
            return Err(io::Error::new(io::ErrorKind::TimedOut, why));
        }
        as_result(self.0.leader.reap().flatten())
    }
}

impl fmt::Debug for ProcessGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProcessGroup").field(&self.0.leader.name).finish()
    }
}
