use std::time::Duration;

use lastcall::child::Child;
use lastcall::{Lifecycle, Loop};

fn context(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    updater: Child,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
