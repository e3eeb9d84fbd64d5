//! `lastcall run`. The application is `plain-app`, often behind a shell that finds it in `$APP`.
//!
//! It shares our log, which ends only when every process that holds it has. So each wait for the
//! exit also shows that no process is left behind.

mod asking;
mod assets;
mod buffering;
mod deploys;
mod exposure;
mod health;
mod probation;
mod real;
mod restarts;
mod settings;
mod signals;
mod starting;
mod stopping;
mod transparent;

use std::env;
use std::net::SocketAddr;
use std::process::Command;

use crate::support::client::{Client, Response, sent};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, lastcall_under};

pub const RUN_SETTINGS: &[&str] = &[
    "CHDIR",
    "READY_PATH",
    "READY_HOST",
    "READY_SCHEME",
    "CHECK_INTERVAL_MS",
    "HUNG_TIMEOUT_MS",
    "PROBATION_MS",
    "RESTART",
    "MAX_RESTARTS",
    "ALLOW_EXPOSED",
    "STATIC",
    "BUFFER_REQUESTS",
    "APP_SIGNAL",
];

const APP: &str = env!("CARGO_BIN_EXE_plain-app");
const READY: &str = "is ready, and gets the requests";

/// It waits while there is a flag `wait`, and fails if there is a flag `broken`.
const GATED: &str =
    r#"while [ -e wait ]; do sleep 0.02; done; [ -e broken ] && exit 3; exec "$APP""#;

/// With times that a busy machine cannot use up.
fn in_folder(mut command: Command, folder: &Folder) -> Command {
    command.current_dir(&folder.0).env("APP", APP).env("PATH", env::var_os("PATH").unwrap());
    command.env("LASTCALL_SHUTDOWN_TIMEOUT_MS", "10m").env("LASTCALL_RESTART_TIMEOUT_MS", "10m");
    command.env("LASTCALL_IDLE_GRACE_MS", "20s").env("LASTCALL_PROBATION_MS", "0").arg("run");
    #[cfg(all(target_os = "linux", lastcall_posix))]
    adopt_orphans(&mut command);
    command
}

/// The portable build leaves orphans to PID 1, and that of a test container may never reap them.
#[cfg(all(target_os = "linux", lastcall_posix))]
#[allow(unsafe_code)]
fn adopt_orphans(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    let adopt = || {
        // SAFETY: takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
        Ok(())
    };
    // SAFETY: between `fork` and `exec` it neither locks nor allocates.
    unsafe { command.pre_exec(adopt) };
}

fn run(folder: &Folder) -> Command {
    in_folder(lastcall(), folder)
}

fn run_with_128_descriptors(folder: &Folder) -> Command {
    in_folder(lastcall_under(&["sh", "-c", r#"ulimit -n 128 && exec "$0" "$@""#]), folder)
}

fn run_script(folder: &Folder, script: &str) -> Command {
    let mut command = run(folder);
    command.args(["sh", "-c", script]);
    command
}

struct Running {
    log: Process,
    address: SocketAddr,
}

impl Running {
    /// Once we listen, which the application may not yet.
    fn early(command: &mut Command) -> Running {
        let (log, address) = Process::serve(command);
        Running { log, address }
    }

    fn start(command: &mut Command) -> Running {
        let mut running = Running::early(command);
        running.log.wait_for(READY);
        running
    }

    fn get(&self, target: &str) -> Response {
        Client::connect(self.address).get(target)
    }

    fn answering_pid(&self) -> u32 {
        self.get("/pid").text().parse().unwrap()
    }

    /// A request that the application answers, with its pid, once there is a flag `release`.
    fn held_request(&mut self) -> Client {
        let client = sent(self.address, "/held");
        self.log.wait_for("holding a request");
        client
    }

    /// `lastcall deploy` or `lastcall status`, for this server.
    fn ask(&self, verb: &str) -> Command {
        let mut command = lastcall();
        command.args([verb, "--port", &self.address.port().to_string()]);
        command
    }

    fn deploy(&self) -> Process {
        Process::spawn(&mut self.ask("deploy"))
    }

    fn status(&self) -> serde_json::Value {
        let json = Process::spawn(self.ask("status").arg("--json")).expect_exit(0);
        serde_json::from_str(&json).unwrap()
    }

    /// Asserts exit code 0, and returns the log.
    fn stop(self) -> String {
        self.log.signal("TERM");
        self.log.expect_exit(0)
    }
}
