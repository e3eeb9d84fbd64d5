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

use super::Child;
use super::stopping::KILL_AHEAD;
use crate::wait::Latch;
use crate::{Loop, Signal, Timer, sys};

const CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// A process that is inside a device's driver may not die at once, even of SIGKILL.
const LONGEST_WAIT_AFTER_KILL: Duration = Duration::from_millis(200);

/// A long-running command and every process that it starts: `npm start`, its shell and the server
/// behind them, say. Clones are the same group.
///
/// Unlike a [`Child`] it does not keep the loop alive, so a drain does not wait for it.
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
    leader: Child,
    phase: Cell<Phase>,
    ended: Latch<Ending>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running,
    /// It has been asked to stop.
    Terminated {
        signal: Signal,
        whom: Whom,
        at: Instant,
        grace: Duration,
    },
    Killed {
        at: Instant,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Whom {
    Leader,
    All,
}

#[derive(Clone, Copy)]
enum Ending {
    InTime,
    Killed,
}

/// The loop's hold on a group, which it drops at the group's end or with itself.
struct Watcher(ProcessGroup);

impl Drop for Watcher {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            self.0.send(sys::kill_group);
            self.0.0.leader.0.process.kill_and_reap();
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
        let leader = Child::spawn_as_given(lp, command)?;
        leader.unref(lp);
        let (phase, ended) = (Cell::new(Phase::Running), Latch::new(lp.callback_queue()));
        let group = ProcessGroup(Rc::new(Shared { leader, phase, ended }));
        group.watch(lp)?;
        Ok(group)
    }

    fn watch(&self, lp: &mut Loop) -> io::Result<()> {
        let watcher = Watcher(self.clone());
        let listener = lp.on_signal(Signal::CHLD, move |lp| watcher.0.check(lp))?;
        self.0.ended.on_open(move |lp, _| lp.destroy(listener));
        let group = self.clone();
        self.on_exit(move |lp, _| {
            let timer = group.check_until_it_ends(lp);
            lp.unref(timer);
        });
        Ok(())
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
        self.check(lp);
        if let (Phase::Running, false) = (self.0.phase.get(), self.has_ended()) {
            self.0.phase.set(Phase::Terminated { signal, whom: Whom::Leader, at: lp.now(), grace });
            if self.0.leader.0.process.reap().is_none() {
                self.send(|pid| sys::signal_process(pid, signal.number()));
            }
            self.send(sys::wake_group);
        }
        self.check_until_it_ends(lp);
        let group = self.clone();
        self.0.ended.on_open(move |lp, ending| callback(lp, group.outcome(ending)));
    }

    fn check_until_it_ends(&self, lp: &mut Loop) -> Timer {
        let group = self.clone();
        let timer = lp.set_interval(CHECK_INTERVAL, move |lp, _| group.check(lp));
        lp.set_label(timer, format!("the group of {}", self.0.leader.0.name));
        self.0.ended.on_open(move |lp, _| lp.clear_interval(timer));
        timer
    }

    fn check(&self, lp: &mut Loop) {
        if self.has_ended() {
            return;
        }
        let has_leader = self.0.leader.0.process.reap().is_none();
        let is_empty = !has_leader && sys::is_group_empty(self.pid());
        match self.0.phase.get() {
            Phase::Killed { at } if is_empty || lp.now() - at >= LONGEST_WAIT_AFTER_KILL => {
                self.0.ended.open(Ending::Killed);
            }
            _ if is_empty => self.0.ended.open(Ending::InTime),
            Phase::Terminated { signal, whom, at, grace } => {
                let passed = lp.now() - at;
                let in_shutdown = lp.drain_time_left().unwrap_or(Duration::MAX);
                let left = grace.saturating_sub(passed).min(in_shutdown.saturating_sub(KILL_AHEAD));
                if left.is_zero() {
                    self.0.phase.set(Phase::Killed { at: lp.now() });
                    self.send(sys::kill_group);
                } else if whom == Whom::Leader && (!has_leader || passed >= left) {
                    let sent = self.terminate_the_rest(signal, has_leader);
                    let whom = if sent.is_ok() { Whom::All } else { whom };
                    self.0.phase.set(Phase::Terminated { signal, whom, at, grace });
                }
            }
            Phase::Running | Phase::Killed { .. } => {}
        }
    }

    /// Not the first process again: a second signal kills one whose handler runs only once. If the
    /// others cannot be listed, they are left until it has gone.
    fn terminate_the_rest(&self, signal: Signal, has_leader: bool) -> io::Result<()> {
        if !has_leader {
            return sys::signal_group(self.pid(), signal.number());
        }
        let others = sys::members_of_group(self.pid())?.into_iter().filter(|&it| it != self.pid());
        // One may have ended since.
        if others.filter(|&pid| sys::signal_process(pid, signal.number()).is_ok()).count() > 0 {
            let name = &self.0.leader.0.name;
            log::warn!(
                "half of the time has passed: sent {signal} to the rest of the group of {name}"
            );
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        self.0.ended.value().is_some()
    }

    fn send(&self, signal: impl Fn(u32) -> io::Result<()>) {
        match signal(self.pid()) {
            Err(error) if !sys::is_group_empty(self.pid()) => {
                log::warn!("cannot signal the group of {}: {error}", self.0.leader.0.name);
            }
            _ => {}
        }
    }

    fn outcome(&self, ending: Ending) -> io::Result<ExitStatus> {
        match (ending, self.0.leader.0.process.reap()) {
            (Ending::InTime, Some(status)) => status.into_result(),
            _ => {
                let why = "it outlasted its time to stop, and was sent SIGKILL";
                Err(io::Error::new(io::ErrorKind::TimedOut, why))
            }
        }
    }
}

impl fmt::Debug for ProcessGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProcessGroup").field(&self.0.leader.0.name).finish()
    }
}
