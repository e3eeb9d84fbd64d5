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

/// Notes each SIGTERM in the file `heard`, and ends once there is a file `end`.
const JOB: &str =
    "(trap 'echo job >> heard' TERM; : > armed; until [ -e end ]; do sleep 0.02; done) &";

#[test]
fn a_job_that_the_first_process_waits_for_is_left_to_finish() {
    let (mut lp, folder) = (Loop::new().unwrap(), Folder::new());
    let script = format!("trap 'echo first >> heard; : > end' TERM; {JOB} wait; wait");
    start(&mut lp, &folder, &script).stop(&mut lp, HOUR, |_, it| assert!(it.is_ok()));
    assert_eq!(lp.run().unwrap().code(), 0);
    assert_eq!(std::fs::read_to_string(folder.join("heard")).unwrap(), "first\n");
}

#[test]
fn after_half_of_the_time_the_others_get_sigterm_and_the_first_gets_no_second() {
    let (mut lp, folder) = (Loop::new().unwrap(), Folder::new());
    let script = format!("trap 'echo first >> heard' TERM; {JOB} wait; wait; wait");
    start(&mut lp, &folder, &script).stop(&mut lp, ms(6000), |_, it| assert!(it.is_ok()));
    let heard = || std::fs::read_to_string(folder.join("heard")).unwrap_or_default();
    turn_until(&mut lp, |_| heard().contains("job"));
    folder.flag("end");
    assert_eq!(lp.run().unwrap().code(), 0);
    assert_eq!(heard(), "first\njob\n");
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
