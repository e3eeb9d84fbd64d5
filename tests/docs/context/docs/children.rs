use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use lastcall::child::Child;
use lastcall::fd::{Readable, Writable};
use lastcall::mio::Interest;
use lastcall::sse::{Broadcast, Event};
use lastcall::{Handler, Lifecycle, Loop, Plan, Router, Signal, handler};

fn context(
    lp: &mut Loop,
    lifecycle: Lifecycle,
    progress: Broadcast,
    source: Readable,
    sink: Writable,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
