//! Critical sections under the real service manager, whose own timeouts are far too short for them.

#![cfg(target_os = "linux")]

use super::manager::Manager;
use super::recipe::read;
use crate::lifecycle::critical::{UPDATER, begin_update, wait_in_section};
use crate::support::client::sent;
use crate::support::folder::Folder;

/// The two shipped ways to stop: by `ExecStop=`, and by systemd's own signal.
const UNITS: [&str; 2] = ["lastcall.service", "lastcall@.service"];

fn started(shipped: &str, folder: &Folder) -> Manager {
    let mut manager = Manager::start(&format!("critical-{}", std::process::id()));
    let stopping = read(shipped);
    let stopping =
        stopping.lines().filter(|it| it.starts_with("ExecStop=") || it.starts_with("Kill"));
    let unit = format!(
        "[Service]\nType=notify\nExecStart={}\nWorkingDirectory={}\n{}\n\
         Environment=PORT={} SHUTDOWN_TIMEOUT_MS=200 \"UPDATER={UPDATER}\"\n\
         TimeoutStopSec=1\nWatchdogSec=2\n",
        env!("CARGO_BIN_EXE_updater-app"),
        folder.join("").display(),
        Vec::from_iter(stopping).join("\n"),
        manager.address.port(),
    );
    manager.add_unit("updater.service", &unit);
    manager.systemctl("start updater");
    manager.log.wait_for("listening on");
    manager
}

#[track_caller]
fn expect_clean_stop(manager: &Manager) {
    manager.systemctl("stop updater");
    assert_eq!(manager.property("updater", "Result"), "success");
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_stop_waits_for_an_update_and_leaves_the_updater_alone() {
    for shipped in UNITS {
        let folder = Folder::new();
        let mut manager = started(shipped, &folder);
        let mut client = begin_update(manager.address);
        manager.log.wait_for("updating as");
        manager.systemctl("stop --no-block updater");
        wait_in_section(&mut manager.log, 3);
        folder.flag("go");
        assert_eq!(client.response().text(), "exit status: 0", "{shipped}");
        drop(client);
        expect_clean_stop(&manager);
    }
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn neither_a_stop_nor_systemds_watchdog_ends_a_loop_that_is_blocked_inside_a_section() {
    for (shipped, is_stopped) in [(UNITS[0], true), (UNITS[1], true), (UNITS[1], false)] {
        let folder = Folder::new();
        let mut manager = started(shipped, &folder);
        let mut client = sent(manager.address, "/block/4000/60000/0");
        manager.log.wait_for("blocking");
        if is_stopped {
            manager.systemctl("stop --no-block updater");
        }
        assert_eq!(client.response().text(), "flashed", "{shipped}");
        drop(client);
        expect_clean_stop(&manager);
    }
}
