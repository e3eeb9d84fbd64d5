//! The unit of `docs/run.md` under the real service manager.

#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::manager::Manager;
use crate::support::folder::Folder;
use crate::support::load::{Load, OnRefusal};

const UNIT: &str = "shop.service";

fn with_the_unit(current: &Path) -> Manager {
    let manager = Manager::start("run");
    let page = include_str!("../../../docs/run.md");
    let unit = page.split("```ini\n").nth(1).unwrap().split("```").next().unwrap();
    let unit = unit
        .replace("/usr/local/bin/lastcall", env!("CARGO_BIN_EXE_lastcall"))
        .replace("node app.js", env!("CARGO_BIN_EXE_plain-app"))
        .replace("/srv/shop/current", current.to_str().unwrap())
        .replace(":8080", &manager.address.to_string());
    manager.add_unit(UNIT, &unit);
    manager
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn an_application_with_no_shutdown_code_is_reloaded_and_stopped_with_no_loss() {
    let folder = Folder::new();
    let current = folder.join("current");
    ["one", "two"].into_iter().for_each(|it| fs::create_dir(folder.join(it)).unwrap());
    symlink("one", &current).unwrap();
    let mut manager = with_the_unit(&current);
    manager.systemctl(&format!("start {UNIT}"));
    let load = Load::start(manager.address, OnRefusal::CountAnError);
    load.wait_for_answers();
    fs::remove_file(&current).and_then(|()| symlink("two", &current)).unwrap();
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
