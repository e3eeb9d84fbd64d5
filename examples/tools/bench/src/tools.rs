//! The programs that the benchmark runs.

use std::collections::BTreeSet;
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
pub const STRACE: Tool = Tool::new("strace", "strace");
pub const NODE: Tool = Tool::new("node", "nodejs");
pub const OPENSSL: Tool = Tool { version_flag: "version", ..Tool::new("openssl", "openssl") };
pub const VALGRIND: Tool = Tool::new("valgrind", "valgrind");
pub const TASKSET: Tool = Tool::new("taskset", "util-linux");
pub const CHRT: Tool = Tool::new("chrt", "util-linux");
pub const NGINX: Tool = Tool { version_flag: "-v", ..Tool::new("nginx", "nginx") };
pub const LIGHTTPD: Tool = Tool { version_flag: "-v", ..Tool::new("lighttpd", "lighttpd") };
pub const H2O: Tool = Tool::new("h2o", "h2o");
pub const HAPROXY: Tool = Tool { version_flag: "-v", ..Tool::new("haproxy", "haproxy") };

impl Tool {
    const fn new(program: &'static str, package: &'static str) -> Tool {
        Tool { program, package, version_flag: "--version" }
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(self.program);
        command.env("PATH", search_path());
        command
    }

    /// Its name and version. `None` if it cannot be run.
    fn version(self) -> Option<String> {
        // The exit status says nothing: wrk follows its version with its usage, and fails.
        let output = self.command().arg(self.version_flag).output().ok()?;
        // nginx prints its version on stderr.
        let printed = [output.stdout, output.stderr].concat();
        let text = String::from_utf8_lossy(&printed);
        Some(format!("{} {}", self.program, version_in(&text).unwrap_or("(version unknown)")))
    }
}

/// Their names and versions, or one error that says how to install all that are missing.
pub fn versions(tools: BTreeSet<Tool>) -> Result<Vec<String>> {
    let (mut found, mut programs, mut packages) = (Vec::new(), Vec::new(), BTreeSet::new());
    for tool in tools {
        if let Some(version) = tool.version() {
            found.push(version);
        } else {
            programs.push(tool.program);
            packages.insert(tool.package);
        }
    }
    let (programs, packages) = (programs.join(", "), Vec::from_iter(packages).join(" "));
    ensure!(
        programs.is_empty(),
        "cannot run {programs}; on Debian or Ubuntu: sudo apt-get install {packages}"
    );
    Ok(found)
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
        assert_eq!(version_in("v20.20.2\n"), Some("20.20.2"));
        assert_eq!(version_in("h2o version 2.2.5\nOpenSSL: 3.0.22\n"), Some("2.2.5"));
        assert_eq!(version_in("valgrind-3.19.0\n"), Some("3.19.0"));
    }

    #[test]
    fn one_error_says_how_to_install_every_missing_tool() {
        let missing = [Tool::new("/nowhere/wrk", "wrk"), Tool::new("/nowhere/node", "nodejs")];
        let error = versions(missing.into()).unwrap_err();
        assert!(error.to_string().ends_with("sudo apt-get install nodejs wrk"), "{error}");
    }
}
