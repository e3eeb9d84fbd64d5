//! What a shutdown does with claims and jobs.

use super::queue::Answer::{After, Fail};
use super::queue::Rig;
use crate::support::app::assert_logged;
use crate::support::process::{Process, program};
use crate::support::{assert_has, ms};

fn with_resource(rig: Rig) -> Rig {
    rig.app.resource("close", ms(0));
    rig
}

#[test]
fn a_running_job_is_renewed_and_recorded_before_resources_close_and_no_other_starts() {
    let mut rig = with_resource(Rig::running(|_| {}));
    rig.queue.script.borrow_mut().jobs.push_back(("b", 1));
    rig.app.begin();
    assert_eq!(rig.after(2500), "renew:a@1000 renew:a@2000");
    rig.queue.will(&[Fail, After(300)]);
    rig.attempt().ok();
    assert_eq!(rig.app.run(), "Done:a@2500 Done:a@3500 close@3800 exit0@3800");
}

#[test]
fn a_claim_under_way_is_waited_for_and_given_back_with_one_try() {
    for (answer, end) in [(After(100), 400), (Fail, 300)] {
        let mut rig = with_resource(Rig::new(&[("a", 1)], |_| {}));
        rig.queue.will(&[After(300), answer]);
        let expected = format!("claim1@0 GiveBack:a@300 close@{end} exit0@{end}");
        assert_eq!(rig.app.shut_down(), expected);
    }
}

#[test]
fn neither_a_pause_nor_a_back_off_holds_the_exit_and_a_late_worker_never_claims() {
    for answer in [After(0), Fail] {
        let mut rig = Rig::new(&[], |_| {});
        rig.queue.will(&[answer]);
        assert_eq!(rig.app.shut_down(), "claim1@0 exit0@0");
    }
    let mut rig = Rig::new(&[("a", 1)], |_| {});
    rig.app.lifecycle.shut_down(&mut rig.app.lp);
    assert_eq!(rig.app.run(), "exit0@0");
}

#[test]
fn a_job_that_outlasts_the_drain_is_named_and_left_to_its_lease() {
    let mut rig = with_resource(Rig::running(|_| {}));
    assert!(rig.app.shut_down().ends_with("renew:a@6000 close@6400 exit1@6400"));
    assert_logged("gave up on job a of worker test");
}

#[test]
fn a_handler_that_panics_is_fatal_and_its_attempt_is_recorded() {
    let mut rig = with_resource(Rig::new(&[("poison", 1), ("b", 1)], |_| {}));
    assert_eq!(rig.app.run(), "claim1@0 Retry:poison@0 close@0 exit1@0");
}

#[test]
fn sigterm_lets_jobs_on_a_pool_finish_and_be_recorded_through_another() {
    let mut worker = Process::spawn(
        program(env!("CARGO_BIN_EXE_worker-app")).env("SHUTDOWN_TIMEOUT_MS", "25000"),
    );
    worker.wait_for("running 2");
    worker.signal("TERM");
    let log = worker.expect_exit(0);
    let (drain, _) = log.split_once("drained: nothing is in flight").unwrap();
    assert_has(drain, "settled 1: Done");
    assert_has(drain, "settled 2: Done");
    assert!(!log.contains("running 3"), "{log}");
}

#[test]
fn sigterm_with_a_hung_job_ends_by_the_deadline_and_names_it() {
    let settings = [("JOBS_HANG", "1"), ("SHUTDOWN_TIMEOUT_MS", "500"), ("WATCHDOG", "0")];
    let mut worker = Process::spawn(program(env!("CARGO_BIN_EXE_worker-app")).envs(settings));
    worker.wait_for("running 1");
    worker.signal("TERM");
    assert_has(&worker.expect_exit(1), "gave up on job 1 of worker counter");
}
