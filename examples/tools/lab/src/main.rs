//! The grader's command.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
use lab::grade;

/// As for bad usage, so that 1 always means that the server failed a check.
const CANNOT_RUN: u8 = 2;

fn main() -> ExitCode {
    match grade() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("lab: {error:#}");
            ExitCode::from(CANNOT_RUN)
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn grade() -> anyhow::Result<bool> {
    anyhow::bail!("the checks need Linux: use a Linux virtual machine, or WSL 2 on Windows")
}
