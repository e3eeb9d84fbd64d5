//! Refusing work at once that could only be done too late.
//!
//! It needs the Cargo [feature](crate#features) `overload`.
//!
//! | When | Use |
//! |---|---|
//! | The process has more to compute than it has time for | [`Shedder`] |
//! | One slow route or dependency could tie up everything else | [`Bulkhead`] |

mod bulkhead;
mod route;
mod shedder;

use std::time::Duration;

pub use bulkhead::{Bulkhead, BulkheadError, BulkheadErrorKind, BulkheadLimits, Permit};
pub use shedder::Shedder;

use crate::settings::{Group, Setting};

pub(crate) fn setting() -> Setting<Option<Duration>> {
    let help = "Answer 503 while the loop runs this late; 0 is off";
    Setting::new(Group::Limits, "SHED_DELAY_MS", help, |delay, value| {
        value.timeout().map(|it| *delay = it)
    })
    .by_default("0")
}
