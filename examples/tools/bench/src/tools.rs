//! The programs that the benchmark runs.

use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tool {
    pub program: &'static str,
    /// Its package in Debian and Ubuntu.
    package: &'static str,
}

pub const WRK: Tool = Tool { program: "wrk", package: "wrk" };
pub const H2LOAD: Tool = Tool { program: "h2load", package: "nghttp2-client" };
pub const VALGRIND: Tool = Tool { program: "valgrind", package: "valgrind" };
pub const TASKSET: Tool = Tool { program: "taskset", package: "util-linux" };
pub const CHRT: Tool = Tool { program: "chrt", package: "util-linux" };

impl Tool {
    pub fn command(self) -> Command {
        Command::new(self.program)
    }

    /// Its name and version, or an error that says how to install it.
    pub fn version(self) -> Result<String> {
        let Tool { program, package } = self;
        // The exit status says nothing: wrk follows its version with its usage, and fails.
        let output = self.command().arg("--version").output().with_context(|| {
            format!("cannot run {program}; on Debian or Ubuntu: sudo apt-get install {package}")
        })?;
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(format!("{program} {}", version_in(&text).unwrap_or("(version unknown)")))
    }
}

/// The first dotted number.
pub fn version_in(text: &str) -> Option<&str> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.').find(|word| word.contains('.'))
}

/// Runs a command to its end, and returns what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_found_in_each_tools_banner() {
        assert_eq!(version_in("wrk debian/4.1.0-3+b2 [epoll]"), Some("4.1.0"));
        assert_eq!(version_in("h2load nghttp2/1.52.0\n"), Some("1.52.0"));
        assert_eq!(version_in("valgrind-3.19.0\n"), Some("3.19.0"));
    }

    #[test]
    fn a_missing_tool_says_how_to_install_it() {
        let error = Tool { program: "/nowhere/wrk", package: "wrk" }.version().unwrap_err();
        assert!(error.to_string().ends_with("sudo apt-get install wrk"), "{error}");
    }
}
