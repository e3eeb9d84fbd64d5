use std::time::Duration;

use lastcall::child::Child;
use lastcall::sse::Broadcast;
use lastcall::{Lifecycle, Loop};

fn context(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    progress: Broadcast,
    updater: Child,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
