//! The unit and the deploy script of `docs/run.md`, under the real service manager.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::manager::Manager;
use super::recipe::block_of_run_page;
use crate::support::client::Client;
use crate::support::folder::Folder;
use crate::support::load::{Load, OnRefusal};

pub const UNIT: &str = "shop.service";

/// `ending` takes the place of `-- node app.js`.
pub fn add_the_unit(manager: &Manager, current: &Path, ending: &str) {
    let unit = block_of_run_page("ini", "ExecStart=")
        .replace("/usr/local/bin/lastcall", env!("CARGO_BIN_EXE_lastcall"))
        .replace(":8080", &manager.address.to_string())
        .replace("/srv/shop/current", current.to_str().unwrap())
        .replace("-- node app.js", ending);
    manager.add_unit(UNIT, &unit);
}

pub fn point(link: &Path, at: &str) {
    let next = link.with_extension("next");
    symlink(at, &next).and_then(|()| fs::rename(next, link)).unwrap();
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn an_application_with_no_shutdown_code_is_reloaded_and_stopped_with_no_loss() {
    let folder = Folder::new();
    let current = folder.join("current");
    ["one", "two"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    point(&current, "one");
    let mut manager = Manager::start("run");
    add_the_unit(&manager, &current, concat!("-- ", env!("CARGO_BIN_EXE_plain-app")));
    manager.systemctl(&format!("start {UNIT}"));
    let load = Load::start(manager.address, OnRefusal::CountAnError);
    load.wait_for_answers();
    point(&current, "two");
    manager.systemctl(&format!("reload {UNIT}"));
    manager.log.wait_for("/two\" with PORT=");
    manager.log.wait_for("stopped the application");
    load.wait_for_answers();
    assert_eq!(load.stop().errors, [""; 0]);

    let load = Load::start(manager.address, OnRefusal::Leave);
    load.wait_for_answers();
    manager.systemctl(&format!("stop {UNIT}"));
    assert_eq!(load.stop().errors, [""; 0]);
    assert_eq!(manager.property(UNIT, "Result"), "success");
}

#[test]
#[ignore = "needs node, systemd, and root to make namespaces and a control group"]
fn the_script_leaves_the_link_at_the_release_that_serves() {
    let (folder, manager) = (Folder::new(), Manager::start("script"));
    let current = folder.join("current");
    let good =
        "require('http').createServer((_, res) => res.end(__dirname)).listen(process.env.PORT)";
    for (release, code) in [("one", good), ("two", good), ("three", "throw 1")] {
        fs::create_dir(folder.join(release)).unwrap();
        fs::write(folder.join(release).join("app.js"), code).unwrap();
    }
    point(&current, "one");
    add_the_unit(&manager, &current, "--probation-ms 100 -- node app.js");
    manager.systemctl(&format!("start {UNIT}"));
    let script = block_of_run_page("sh", "#!/bin/sh -e")
        .replace("8080", &manager.address.port().to_string())
        .replace("lastcall deploy", concat!(env!("CARGO_BIN_EXE_lastcall"), " deploy"))
        .replace("/srv/shop", folder.0.to_str().unwrap());
    // The folder is named from where the script is run, which need not be beside the link.
    let script = format!("cd '{}'\n{script}", folder.join("one").display());
    for (release, code) in [("../two", 0), ("../three", 1)] {
        let output = manager.run(&["sh", "-ec", &script, "deploy", release]);
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert_eq!(fs::read_link(&current).unwrap(), folder.join("two").canonicalize().unwrap());
        assert!(Client::connect(manager.address).get("/").text().ends_with("/two"));
    }
}
