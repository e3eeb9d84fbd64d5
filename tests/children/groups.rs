//! A command together with all that it starts.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use lastcall::Loop;
use lastcall::child::ProcessGroup;

use crate::support::folder::Folder;
use crate::support::{HOUR, PATIENCE, ms, turn_until};

/// Returns once `script` has made the file `armed`.
fn start(lp: &mut Loop, folder: &Folder, script: &str) -> ProcessGroup {
    let mut command = Command::new("/bin/sh");
    let group = ProcessGroup::spawn(lp, command.args(["-c", script]).current_dir(&folder.0));
    turn_until(lp, |_| folder.join("armed").exists());
    group.unwrap()
}

#[test]
fn every_call_of_stop_hears_how_the_first_process_ended() {
    let (mut lp, folder) = (Loop::new().unwrap(), Folder::new());
    let group = start(&mut lp, &folder, ": > armed; exec sleep 600");
    let (heard, signals) = std::sync::mpsc::channel();
    for heard in [heard.clone(), heard] {
        group.stop(&mut lp, PATIENCE, move |_, it| heard.send(it.unwrap().signal()).unwrap());
    }
    lp.run().unwrap();
    let signals = Vec::from_iter(signals.try_iter());
    assert_eq!(signals, [Some(libc::SIGTERM); 2]);
}

#[test]
fn a_group_that_ignores_sigterm_is_killed_after_its_grace() {
    let (mut lp, folder) = (Loop::new().unwrap(), Folder::new());
    let group = start(&mut lp, &folder, "trap '' TERM; : > armed; exec sleep 600");
    group.stop(&mut lp, ms(20), |lp, status| {
        assert_eq!(status.unwrap_err().kind(), std::io::ErrorKind::TimedOut);
        lp.set_exit_code(9);
    });
    assert_eq!(lp.run().unwrap().code(), 9);
}

#[test]
fn a_group_does_not_keep_the_loop_alive_and_dies_with_it() {
    let (mut lp, folder) = (Loop::new().unwrap(), Folder::new());
    let group = start(&mut lp, &folder, &format!(": > armed; exec sleep {}", HOUR.as_secs()));
    assert_eq!(lp.run().unwrap().code(), 0);
    drop(lp);
    let stat = format!("/proc/{}/stat", group.pid());
    let has_ended = |_: &Loop| std::fs::read_to_string(&stat).map_or(true, |it| it.contains(") Z"));
    turn_until(&mut Loop::new().unwrap(), has_ended);
}
