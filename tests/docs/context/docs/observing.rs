use std::time::Duration;

use lastcall::logging::{self, Logger};
use lastcall::metrics::Metrics;
use lastcall::{Lifecycle, Loop, Router, Server};

fn context(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    server: Server,
    routes: Router,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
