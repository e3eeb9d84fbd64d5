//! The programs that are measured, and how cargo builds them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::tools::output_of;

pub const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");
const TOOLS_WORKSPACE: [&str; 2] =
    ["--manifest-path=examples/tools/Cargo.toml", "--config=examples/tools/.cargo/config.toml"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    package: &'static str,
    /// All that it has: the default ones are off.
    features: &'static str,
    /// Its name in the release directory.
    pub file: &'static str,
}

pub const LASTCALL: Program = Program::new("lastcall", "default", "lastcall");
pub const HELLO: Program = Program::new("contenders", "hello", "lastcall-hello");
pub const LASTCALL_APP: Program = Program::new("contenders", "app", "lastcall-app");
pub const LASTCALL_ECHO: Program = Program::new("contenders", "echo", "lastcall-echo");
pub const TOKIO_ECHO: Program = Program::new("contenders", "tokio", "tokio-echo");
pub const HYPER: Program = Program::new("twin", "", "twin-hyper");
pub const HYPER_HELLO: Program = Program::new("twin", "", "twin-hyper-hello");
pub const HYPER_FULL: Program = Program::new("twin", "full", "twin-hyper-full");
pub const HYPER_FULL_HELLO: Program = Program::new("twin", "full", "twin-hyper-full-hello");
pub const HYPER_APP: Program = Program::new("twin", "app", "twin-hyper-app");
pub const AXUM: Program = Program::new("twin", "axum", "twin-axum");
pub const AXUM_HELLO: Program = Program::new("twin", "axum", "twin-axum-hello");
pub const MAY: Program = Program::new("contenders", "may", "may-minihttp");
pub const TINY_HTTP: Program = Program::new("contenders", "tiny-http", "tiny-http");
pub const FLOOR: Program = Program::new("contenders", "floor", "floor");

impl Program {
    const fn new(package: &'static str, features: &'static str, file: &'static str) -> Program {
        Program { package, features, file }
    }

    /// Each is built alone, as cargo would otherwise give every one the features of all.
    pub fn build(self) -> Result<()> {
        output_of(&mut self.cargo_build()).map(drop)
    }

    /// With nothing built beforehand, in a target directory that must not exist.
    pub fn build_in(self, target: &Path) -> Result<()> {
        ensure!(!target.exists(), "{} is in the way of a cold build", target.display());
        let built = output_of(self.cargo_build().arg("--target-dir").arg(target));
        fs::remove_dir_all(target)?;
        built.map(drop)
    }

    fn cargo_build(self) -> Command {
        let mut cargo = self.cargo("build");
        cargo.args(["--bin", self.file, "--release", "--quiet"]);
        cargo
    }

    /// The crates that its package depends on, each as `name version`.
    pub fn crates(self) -> Result<BTreeSet<String>> {
        let tree = output_of(self.cargo("tree").args(["--edges=normal", "--prefix=none"]))?;
        Ok(dependencies_in(&tree))
    }

    fn cargo(self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(CHECKOUT).args([subcommand, "--package", self.package]);
        if self.package != "lastcall" {
            cargo.args(TOOLS_WORKSPACE);
        }
        cargo.args(["--no-default-features", "--features", self.features]);
        cargo
    }
}

/// Through make, so that it is the very binary that users get.
pub fn make_static() -> Result<()> {
    output_of(Command::new("make").current_dir(CHECKOUT).arg("static")).map(drop)
}

fn dependencies_in(tree: &str) -> BTreeSet<String> {
    let name_and_version = |line: &str| {
        let (name, rest) = line.split_once(" v")?;
        Some(format!("{name} {}", rest.split(' ').next()?))
    };
    tree.lines().skip(1).filter_map(name_and_version).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dependency_counts_once_and_the_root_not_at_all() {
        let tree = "twin v0.1.0 (/twin)\nmio v1.2.6\nlibc v0.2.1\nmio v1.2.6 (*)\n";
        assert_eq!(Vec::from_iter(dependencies_in(tree)), ["libc 0.2.1", "mio 1.2.6"]);
    }
}
