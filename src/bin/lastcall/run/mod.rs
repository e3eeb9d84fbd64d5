//! `lastcall run`: our shutdown and deploys, for a server that has neither.
//!
//! We own the listeners, and forward each request to an `instance` of the application. `launch`
//! starts one, `exposure` keeps its port private, and `readiness` finds out when it can serve. `front`
//! passes requests to the one that serves, `supervisor` decides which that is, and `status` reads how
//! one has ended.

mod exposure;
mod front;
mod instance;
mod launch;
mod readiness;
mod status;
mod supervisor;

use std::error::Error;

use lastcall::child::reap_orphans;
use lastcall::{Lifecycle, Loop, Server, Signal};
use supervisor::Supervisor;

use crate::cli::Options;
use crate::serving;

pub fn start(
    lp: &mut Loop,
    lifecycle: &Lifecycle,
    options: &Options,
) -> Result<Server, Box<dyn Error>> {
    // A successor would not be the parent of the application, and could not wait for it.
    lp.on_signal(Signal::USR2, |_| {
        log::warn!("SIGUSR2: not restarting: under `run`, SIGHUP deploys the application");
    })?;
    reap_orphans(lp)?;

    let supervisor = Supervisor::new(lifecycle, &options.application)?;
    let server = serving::listen(lp, lifecycle, options, supervisor.front())?;
    // Last, so that an address which is taken starts no application.
    supervisor.start(lp)?;
    Ok(server)
}
