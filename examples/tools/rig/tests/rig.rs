//! The rig, on shell scripts. The drill's tests cover `Server`.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use process_rig::{Port, Process, Signal};

const PATIENCE: Duration = Duration::from_secs(30);

fn shell(script: &str) -> Process {
    Process::spawn(Command::new("sh").args(["-c", script])).unwrap()
}

#[test]
fn both_streams_are_one_log_in_the_order_written() {
    let process = shell("echo one; echo two >&2; printf one; exit 3");
    assert_eq!(process.wait(PATIENCE).unwrap().status.code(), Some(3));
    assert_eq!(process.log.text(), "one\ntwo\none");
    assert_eq!(process.log.wait_from(1, "one", PATIENCE).unwrap().0, 2);
    let error = process.log.wait_for("three", PATIENCE).unwrap_err();
    assert_eq!(error.to_string(), "the program ended without logging \"three\"");
}

#[test]
fn a_signal_spares_the_childs_children_and_a_drop_does_not() {
    let process = shell("sleep 60 & echo started; wait");
    process.log.wait_for("started", PATIENCE).unwrap();
    process.child.signal(Signal::named("TERM").unwrap()).unwrap();
    assert_eq!(process.child.wait(PATIENCE).unwrap().status.signal(), Some(Signal::TERM.0));
    assert!(process.wait(Duration::from_millis(50)).is_none(), "`sleep` still has the output");
    let Process { child, log } = process;
    drop(child);
    assert!(log.wait_for_end(PATIENCE).is_some());
}

#[test]
fn a_flood_with_no_line_ends_is_bounded_and_its_end_is_kept() {
    let process = shell("head -c 40000000 /dev/zero; echo; echo done");
    assert_eq!(process.log.wait_for("done", PATIENCE).unwrap(), "done");
    assert!(process.log.text().len() <= 16 << 20);
    assert!(process.log.tail().ends_with("\ndone") && process.log.tail().len() <= 4096);
}

#[test]
fn reserved_ports_differ() {
    // Of so many that were merely picked at random, two would most likely be the same.
    let ports = Vec::from_iter((0..200).map(|_| Port::reserve().unwrap()));
    assert_eq!(HashSet::<u16>::from_iter(ports.iter().map(Port::number)).len(), ports.len());
}
