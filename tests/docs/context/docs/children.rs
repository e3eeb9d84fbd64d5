use std::process::{Command, Stdio};

use lastcall::child::Child;
use lastcall::{Lifecycle, Loop, Router};

fn context(lp: &mut Loop, lifecycle: Lifecycle) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
