use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{Handler, Lifecycle, Loop, Plan, Router, handler};

fn context(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    progress: Broadcast,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
