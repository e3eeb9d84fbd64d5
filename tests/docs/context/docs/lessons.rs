use std::time::Duration;

use lastcall::{Lifecycle, Loop, Request, Responder, Server};

fn context(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    server: Server,
    req: &Request,
    res: Responder,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
