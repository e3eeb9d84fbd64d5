//! What arms the watchdog while the loop is blocked, and what it says when it fires.

use std::fmt::{self, Display};
use std::io;
use std::time::Duration;

use super::triggers::SAME_CTRL_C;
use super::{Lifecycle, ShutdownReason};
use crate::{Loop, Signal};

/// A second Ctrl-C leaves a loop that runs up to this long to close its resources.
const AFTER_SECOND_CTRL_C: Duration = Duration::from_secs(2);

impl Lifecycle {
    pub(super) fn start_watchdog(&self, lp: &mut Loop) -> io::Result<()> {
        if !self.config().watchdog {
            return Ok(());
        }
        let budget = |reason| self.config().time_to_shut_down(reason);
        let Some(watchdog) = lp.start_watchdog(last_words, budget(ShutdownReason::Fatal))? else {
            return Ok(());
        };
        for signal in [Signal::TERM, Signal::INT] {
            watchdog.arm_on(signal.number(), budget(ShutdownReason::Signal(signal)))?;
        }
        watchdog.arm_on_repeat(Signal::INT.number(), SAME_CTRL_C, AFTER_SECOND_CTRL_C)
    }
}

/// Not through the logger, which the blocked code may be in the middle of.
fn last_words(line: &mut dyn fmt::Write, request: Option<&dyn Display>) -> fmt::Result {
    crate::logging::write_line(line, log::Level::Error, module_path!(), &Blocked(request))
}

struct Blocked<'a>(Option<&'a dyn Display>);

impl Display for Blocked<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let culprit = self.0.unwrap_or(&"code outside any handler");
        write!(f, "watchdog: the deadline has passed, and {culprit} blocks the loop; exit code 1")
    }
}
