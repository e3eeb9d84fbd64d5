//! The student's server, started afresh for each check.

use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use lessons::stage::{Ending, PATIENCE};
use process_rig::{Process, Signal};

use super::{Checked, Report, expect};

/// Longer than any check runs. As a setting, it means that this time never comes.
pub const NEVER_MS: &str = "600000";

/// What a check is called, the settings that its server gets, and what it does.
pub type Check<World> =
    (&'static str, &'static [(&'static str, &'static str)], fn(&Program, &World) -> Checked);

pub struct Program {
    pub process: Process,
    pub address: SocketAddr,
}

impl Program {
    pub fn signal(&self, signal: Signal) -> Checked {
        Ok(self.process.child.signal(signal)?)
    }

    pub fn expect_exit(&self, code: i32, think_about: &'static str) -> Checked {
        let ending = self.process.wait(PATIENCE).map(|exit| match exit.status.code() {
            Some(code) => Ending::Exited(code),
            None => Ending::Signalled(Signal(exit.status.signal().unwrap_or_default())),
        });
        let got =
            ending.map_or(format!("was still running after {PATIENCE:?}"), |it| it.to_string());
        expect("the process", got, Ending::Exited(code).to_string(), think_about)
    }
}

/// Runs `checks` until one fails, as each builds on those before it. `make_world` prepares what a
/// server needs around it, and names that in a variable for the server.
pub fn run_in_order<World>(
    path: &Path,
    report: &mut Report,
    checks: &[Check<World>],
    make_world: fn(&mut Command) -> Checked<World>,
) {
    for &(name, settings, check) in checks {
        if report.failed > 0 {
            report.put_off(name);
            continue;
        }
        let mut command = Command::new(path);
        command.env_clear().env("PORT", "0").envs(settings.iter().copied());
        let mut log = None;
        let result = make_world(&mut command).and_then(|world| {
            let process = Process::spawn(&mut command)?;
            let address = log.insert(process.log.clone()).wait_for_address(PATIENCE)?;
            check(&Program { process, address }, &world)
        });
        // The process has been killed by now, so its last lines are on their way.
        let log = log.inspect(|log| _ = log.wait_for_end(PATIENCE));
        report.record(name, result, &log.unwrap_or_default().tail());
    }
}
