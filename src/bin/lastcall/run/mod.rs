//! `lastcall run`: our shutdown and deploys, for a server that has neither.
//!
//! We own the listeners, and the `front` forwards each request to one running copy of the
//! application. The `machine` decides which that is, and the `supervisor` does what it says.
//!
//! A copy is an `instance`. `launch` starts it, `exposure` keeps its port private, `readiness` and
//! then `health` give it a `check`, and `status` reads how it has ended. `assets` are the folders that
//! we serve for it. `deploys` and `report` are for the operator.

mod assets;
mod check;
mod deploys;
mod exposure;
mod front;
mod health;
mod instance;
mod launch;
mod machine;
mod readiness;
mod report;
mod status;
mod supervisor;

use std::rc::Rc;

use lastcall::child::reap_orphans;
use lastcall::metrics::Metrics;
use lastcall::{Lifecycle, Loop, Signal};
use supervisor::Supervisor;

use crate::cli::Options;
use crate::control::{self, Asker, Question};
use crate::serving::{self, Started};

pub fn start(lp: &mut Loop, lifecycle: &Lifecycle, options: &Rc<Options>) -> Started {
    // A successor would not be the parent of the application, and could not wait for it.
    if options.config.stop_signal != Some(Signal::USR2) {
        lp.on_signal(Signal::USR2, |_| {
            log::warn!("SIGUSR2: not restarting: under `run`, SIGHUP deploys the application");
        })?;
    }
    reap_orphans(lp)?;

    let metrics = Metrics::new();
    let supervisor = Supervisor::new(lifecycle, options, &metrics)?;
    let servers =
        serving::listen(lp, lifecycle, options, &metrics, Box::new(supervisor.front.clone()))?;
    let asked = supervisor.clone();
    control::listen(lp, &servers, move |lp, question, asker| answer(lp, &asked, question, asker));
    // Last, so that an address which is taken starts no application.
    supervisor.start(lp)?;
    Ok(servers[0])
}

fn answer(lp: &mut Loop, supervisor: &Supervisor, question: Question, asker: Asker) {
    match question {
        Question::Status => asker.answer(Ok(&supervisor.report())),
        Question::StatusAsJson => asker.answer(Ok(&supervisor.report_as_json())),
        Question::Deploy => match check_before_deploy(&supervisor.lifecycle) {
            Err(why) => asker.answer(Err(&why)),
            Ok(()) => {
                supervisor.deploys.add_asker(asker);
                // As SIGHUP does, so the certificate is read again too.
                supervisor.lifecycle.reload(lp);
            }
        },
    }
}

/// Beforehand, as a script takes a failure to mean that the old release still serves.
fn check_before_deploy(lifecycle: &Lifecycle) -> Result<(), String> {
    #[cfg(feature = "tls")]
    if let lastcall::Config { tls_cert: Some(cert), tls_key, .. } = lifecycle.config() {
        let key = tls_key.as_ref().unwrap_or(cert);
        // A pipe was emptied at the start, so it has nothing to renew.
        let is_pipe = |path: &std::path::Path| path.exists() && !path.is_file() && !path.is_dir();
        if !is_pipe(cert) && !is_pipe(key) {
            lastcall::tls::read_pem_files(cert, key)
                .map_err(|error| format!("not deploying: {error}"))
                .inspect_err(|why| log::error!("{why}"))?;
        }
    }
    lifecycle.shutdown_reason().map_or(Ok(()), |_| Err("the server is shutting down".into()))
}
