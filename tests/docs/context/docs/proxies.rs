use lastcall::proxy::TrustedProxies;
use lastcall::{Lifecycle, Limits, Listener, Loop, Router, Server};

fn context(lp: &mut Loop, routes: Router) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
