//! The programs that the benchmark runs.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tool {
    pub program: &'static str,
    /// Its package in Debian and Ubuntu.
    package: &'static str,
    version_flag: &'static str,
}

pub const WRK: Tool = Tool::new("wrk", "wrk");
pub const H2LOAD: Tool = Tool::new("h2load", "nghttp2-client");
pub const VALGRIND: Tool = Tool::new("valgrind", "valgrind");
pub const TASKSET: Tool = Tool::new("taskset", "util-linux");
pub const CHRT: Tool = Tool::new("chrt", "util-linux");
pub const NGINX: Tool = Tool { version_flag: "-v", ..Tool::new("nginx", "nginx") };
pub const LIGHTTPD: Tool = Tool { version_flag: "-v", ..Tool::new("lighttpd", "lighttpd") };
pub const H2O: Tool = Tool::new("h2o", "h2o");

impl Tool {
    const fn new(program: &'static str, package: &'static str) -> Tool {
        Tool { program, package, version_flag: "--version" }
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(self.program);
        command.env("PATH", search_path());
        command
    }

    /// Its name and version, or an error that says how to install it.
    pub fn version(self) -> Result<String> {
        let Tool { program, package, version_flag } = self;
        // The exit status says nothing: wrk follows its version with its usage, and fails.
        let output = self.command().arg(version_flag).output().with_context(|| {
            format!("cannot run {program}; on Debian or Ubuntu: sudo apt-get install {package}")
        })?;
        // nginx prints its version on stderr.
        let printed = [output.stdout, output.stderr].concat();
        let text = String::from_utf8_lossy(&printed);
        Ok(format!("{program} {}", version_in(&text).unwrap_or("(version unknown)")))
    }
}

/// `PATH`, and then where Debian puts servers, which is on root's `PATH` only.
pub fn search_path() -> OsString {
    let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
    path.push(":/usr/sbin");
    path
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
        assert_eq!(version_in("h2o version 2.2.5\nOpenSSL: 3.0.22\n"), Some("2.2.5"));
        assert_eq!(version_in("valgrind-3.19.0\n"), Some("3.19.0"));
    }

    #[test]
    fn a_missing_tool_says_how_to_install_it() {
        let error = Tool::new("/nowhere/wrk", "wrk").version().unwrap_err();
        assert!(error.to_string().ends_with("sudo apt-get install wrk"), "{error}");
    }
}
