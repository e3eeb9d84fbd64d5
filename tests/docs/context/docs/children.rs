use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use lastcall::child::Child;
use lastcall::fd;
use lastcall::mio::Interest;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::sse::{Broadcast, Event};
use lastcall::{Handler, HttpError, Lifecycle, Loop, Plan, Router, handler};

fn context(
    lp: &mut Loop,
    lifecycle: Lifecycle,
    progress: Broadcast,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
