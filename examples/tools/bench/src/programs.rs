//! The programs that are measured, and how cargo builds them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::rig::Rig;
use crate::tools::output_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Program {
    /// Its path within the release directory.
    pub file: &'static str,
    /// The arguments that choose its package and features.
    package: &'static str,
    /// The arguments that choose it within the package.
    target: &'static str,
}

pub const LASTCALL: Program =
    Program { file: "lastcall", package: "-p lastcall", target: "--bin lastcall" };
pub const HELLO: Program =
    Program { file: "examples/hello", package: "-p lastcall", target: "--example hello" };
pub const USERS: Program =
    Program { file: "lastcall-users", package: "-p bench", target: "--bin lastcall-users" };
pub const HYPER: Program = Program {
    file: "twin-hyper",
    package: "-p twin --no-default-features",
    target: "--bin twin-hyper",
};
pub const AXUM: Program =
    Program { file: "twin-axum", package: "-p twin", target: "--bin twin-axum" };

impl Program {
    /// Each is built alone, as cargo would otherwise give every one the features of all.
    pub fn build(self) -> Result<()> {
        let mut cargo = self.cargo("build");
        let status = cargo.args(self.target.split(' ')).args(["--release", "--quiet"]).status()?;
        ensure!(status.success(), "cannot build {}", self.file);
        Ok(())
    }

    /// The crates that its package depends on, each as `name version`.
    pub fn crates(self) -> Result<BTreeSet<String>> {
        let tree = output_of(self.cargo("tree").args(["--edges=normal", "--prefix=none"]))?;
        Ok(dependencies_in(&tree))
    }

    fn cargo(self, subcommand: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(env!("CARGO_MANIFEST_DIR")).arg(subcommand).args(self.package.split(' '));
        cargo
    }
}

/// Through make, so that it is the very binary that users get.
pub fn make_static(rig: &Rig) -> Result<PathBuf> {
    let checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");
    output_of(Command::new("make").current_dir(checkout).arg("static"))?;
    Ok(rig.built("static/lastcall"))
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
