//! The systemd units, as systemd reads them.

use std::fs;
use std::process::Command;

use super::recipe::{read, scratch};
use crate::support::process::Process;

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_finds_nothing_to_say_about_the_units() {
    let folder = scratch("units");
    for name in ["lastcall.socket", "lastcall.service", "lastcall@.service"] {
        let unit = read(name).replace("/usr/local/bin/lastcall", env!("CARGO_BIN_EXE_lastcall"));
        fs::write(folder.join(name), unit).unwrap();
    }
    let mut verify = Command::new("systemd-analyze");
    verify.current_dir(&folder).arg("verify");
    verify.args(["./lastcall.socket", "./lastcall.service", "./lastcall@3801.service"]);
    // A misspelt key is only a warning, and the machine's own units may get some too.
    let log = Process::spawn(&mut verify).expect_exit(0);
    assert!(!log.contains("lastcall"), "{log}");
}
