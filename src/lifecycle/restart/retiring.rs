//! Letting the successor speak for the service.

use std::rc::Rc;
use std::time::Duration;

use crate::Loop;
use crate::lifecycle::pid_file::PidFile;
use crate::lifecycle::supervision::{Role, Supervision};

/// Whoever looked up our pid just before a successor replaced it has this long to signal us.
const STALE_PID_GRACE: Duration = Duration::from_millis(250);

impl Supervision {
    /// From now on the process `successor` speaks for the service.
    pub fn retire(&self, successor: u32) {
        // By default systemd believes only the main process, which until this message is us.
        self.notify(&format!("MAINPID={successor}\nREADY=1"));
        self.role.set(Role::Retired);
        self.pid_file.take().into_iter().for_each(PidFile::leave);
        self.forwards_to.set(Some(successor));
    }

    /// The successor has put its pid in place of ours. Soon, a stop signal that we get can only be
    /// meant for this process, and must not end the service.
    pub fn stop_forwarding_soon(self: &Rc<Self>, lp: &mut Loop, time_left: Duration) {
        let (supervision, wait) = (self.clone(), STALE_PID_GRACE.min(time_left / 2));
        // Referenced: a signal that came while this process was exiting would be lost.
        let timer = lp.set_timeout(wait, move |_| supervision.forwards_to.set(None));
        lp.set_label(timer, "the wait for a late stop signal");
    }
}
