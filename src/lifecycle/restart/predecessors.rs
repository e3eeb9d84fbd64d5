//! The processes that have been replaced, and are still finishing their requests.
//!
//! Each has a *lifeline*: a socket pair that carries no data. The replaced process has one end, and
//! the other is passed down to whichever process is now serving. When an end closes, the one learns
//! that its predecessor has exited, and the other that its time is up. Unlike a pid, a descriptor
//! cannot come to mean another process.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::process::{self, Command};
use std::rc::Rc;

use super::{Channel, Restart};
use crate::sys::inherit::{take_descriptor, take_variable};
use crate::{Loop, ShutdownReason, sys};

/// Each holds memory, and whatever the application has open, for up to `REPLACED_TIMEOUT_MS`.
const MAX_PREDECESSORS: usize = 8;

/// Descriptors and pids, oldest first, as `7=4242,9=4250`. It is apart from the offer, whose format
/// is fixed.
const VARIABLE: &str = "LASTCALL_PREDECESSORS";

/// Oldest first.
#[derive(Default)]
pub(super) struct Predecessors {
    alive: RefCell<Vec<Predecessor>>,
    /// A restart is waiting for one of them to exit.
    is_room_wanted: Cell<bool>,
}

struct Predecessor {
    pid: u32,
    lifeline: Channel,
    is_hurried: bool,
}

impl Predecessors {
    pub fn is_full(&self) -> bool {
        self.alive.borrow().len() >= MAX_PREDECESSORS
    }

    /// Brings the usual deadline to the oldest. A signal would not do, as one that comes just after
    /// a handover stops the whole service.
    pub fn make_room(&self) {
        self.is_room_wanted.set(true);
        let mut alive = self.alive.borrow_mut();
        let Some(oldest) = alive.iter_mut().find(|it| !it.is_hurried) else { return };
        log::warn!(
            "SIGUSR2: {MAX_PREDECESSORS} replaced processes are still at work, so the restart \
             waits for one to exit; pid {} has SHUTDOWN_TIMEOUT_MS to finish",
            oldest.pid
        );
        oldest.is_hurried = true;
        // It fails only if that process has gone, which the lifeline is about to tell us.
        let _ = oldest.lifeline.socket.shutdown(Shutdown::Write);
    }

    /// Gives a successor their lifelines, and `own` for this process.
    pub fn pass_on(&self, command: &mut Command, own: &UnixStream) {
        let alive = self.alive.borrow();
        let theirs = alive.iter().map(|it| (it.lifeline.socket.as_raw_fd(), it.pid));
        let all: Vec<_> = theirs.chain([(own.as_raw_fd(), process::id())]).collect();
        let entries: Vec<_> = all.iter().map(|(number, pid)| format!("{number}={pid}")).collect();
        command.env(VARIABLE, entries.join(","));
        sys::pass_descriptors(command, all.into_iter().map(|(number, _)| number).collect());
    }

    /// They are another process's to look after.
    pub fn let_go(&self, lp: &mut Loop) {
        self.alive.take().into_iter().for_each(|it| lp.destroy(it.lifeline.source));
    }

    /// The service is stopping. We stay until they have gone, since a supervisor takes our exit for
    /// the end of it, and may then kill whatever is left.
    pub fn stop(&self, lp: &mut Loop) {
        for Predecessor { pid, lifeline, .. } in &*self.alive.borrow() {
            lp.add_ref(lifeline.source);
            // By a signal, which arms its watchdog even if its loop is blocked.
            if !lifeline.has_closed() && sys::terminate(*pid).is_ok() {
                log::info!("stopping the replaced process {pid} too");
            }
        }
    }
}

impl Restart {
    pub(super) fn adopt_predecessors(self: &Rc<Self>, lp: &mut Loop) -> io::Result<()> {
        let list = take_variable(VARIABLE).unwrap_or_default();
        for (number, pid) in list.to_string_lossy().split(',').filter_map(parse_entry) {
            // Closed by a process on the way that knew nothing of it, so its time is up already.
            let Ok(socket) = take_descriptor(number) else { continue };
            let on_input = self.callback(Restart::forget_the_exited);
            let lifeline = Channel::open(lp, socket.into(), on_input)?;
            lp.set_label(lifeline.source, format!("the replaced process {pid}"));
            let predecessor = Predecessor { pid, lifeline, is_hurried: false };
            self.predecessors.alive.borrow_mut().push(predecessor);
        }
        Ok(())
    }

    fn forget_the_exited(self: &Rc<Self>, lp: &mut Loop) {
        let predecessors = &self.predecessors;
        let all = predecessors.alive.take().into_iter();
        let (exited, alive): (Vec<_>, _) = all.partition(|it| it.lifeline.has_closed());
        predecessors.alive.replace(alive);
        exited.into_iter().for_each(|it| lp.destroy(it.lifeline.source));
        if !predecessors.is_full() && predecessors.is_room_wanted.take() {
            self.requested(lp);
        }
    }

    /// For a process that has become a predecessor itself.
    pub(super) fn hear_own_lifeline(self: &Rc<Self>, lp: &mut Loop) {
        let is_cut = self.lifeline.borrow().as_ref().is_some_and(|it| it.has_closed());
        if is_cut && self.lifecycle.shutdown_reason() == Some(ShutdownReason::Handover) {
            log::info!("the serving process has gone, or needs room for another restart");
            self.lifecycle.restore_usual_deadline(lp);
        }
    }
}

fn parse_entry(entry: &str) -> Option<(RawFd, u32)> {
    let (number, pid) = entry.split_once('=')?;
    Some((number.parse().ok()?, pid.parse().ok()?))
}
