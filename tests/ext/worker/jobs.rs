//! A job's lease, its retries, and the recording of its outcome.

use std::time::Duration;

use lastcall::worker::{Backoff, Outcome};

use super::queue::Answer::{After, Fail};
use super::queue::Rig;
use crate::support::app::assert_logged;
use crate::support::ms;

#[test]
fn failures_are_retried_ever_later_and_then_given_up_on() {
    let mut rig = Rig::new(&[("a", 1), ("a", 4), ("a", 5)], |_| {});
    for number in [1, 4, 5] {
        rig.after(0);
        let attempt = rig.attempt();
        assert_eq!(attempt.number(), number);
        attempt.finish(Err("no luck"));
    }
    rig.after(0);
    let outcomes = &rig.queue.script.borrow().outcomes;
    for (outcome, full) in outcomes.iter().zip([ms(1000), ms(8000)]) {
        let Outcome::Retry { delay, error } = outcome else { panic!("{outcome:?}") };
        assert!((full / 2..=full).contains(delay) && error == "no luck", "{outcome:?}");
    }
    assert_eq!(outcomes[2], Outcome::GiveUp { error: "no luck".into() });
    assert_logged("ERROR job a of worker test failed for good: no luck");
}

#[test]
fn a_back_off_varies_and_never_overflows() {
    let backoff = Backoff::new(Duration::MAX / 2, Duration::MAX);
    let delays: Vec<_> = (0..50).map(|_| backoff.delay(u32::MAX)).collect();
    assert!(delays.iter().all(|&delay| delay >= Duration::MAX / 2));
    assert!(delays.iter().any(|&delay| delay != delays[0]));
}

#[test]
fn a_handler_can_give_up_give_back_or_forget_and_a_job_past_its_attempts_never_runs() {
    let mut rig = Rig::new(&[("a", 1), ("b", 1), ("c", 1), ("spent", 6)], |_| {});
    rig.after(0);
    rig.attempt().give_up("not an invoice");
    assert_eq!(rig.after(0), "GiveUp:a@0 claim1@0 run:b@0");
    rig.attempt().give_back();
    assert_eq!(rig.after(0), "GiveBack:b@0 claim1@0 run:c@0");
    drop(rig.attempt());
    assert_eq!(rig.after(0), "Retry:c@0 claim1@0 GiveUp:spent@0 claim1@0");
}

#[test]
fn the_lease_counts_from_the_start_of_a_call_and_the_outcome_waits_for_a_renewal() {
    let mut rig = Rig::new(&[("a", 1)], |_| {});
    rig.queue.will(&[After(400), After(400), After(400)]);
    assert_eq!(rig.after(2100), "claim1@0 run:a@400 renew:a@1000 renew:a@2000");
    rig.attempt().ok();
    assert_eq!(rig.after(9000), "Done:a@2400 claim1@2400");
}

#[test]
fn a_failed_renewal_is_tried_again_and_the_job_is_told_only_when_the_lease_has_run_out() {
    let mut rig = Rig::running(|_| {});
    rig.queue.will(&[Fail, After(0), Fail, After(600)]);
    let renewals = "renew:a@1000 renew:a@2000 renew:a@3000 renew:a@4000";
    assert_eq!(rig.after(9000), format!("{renewals} Cancelled@5000"));
    assert_logged("lost the lease on job a");
    rig.attempt().ok();
    assert_eq!(rig.after(0), "Done:a@9000 claim1@9000");
}

#[test]
fn a_failure_is_not_recorded_on_a_job_that_another_worker_has() {
    let mut rig = Rig::running(|_| {});
    rig.queue.script.borrow_mut().has_lost_leases = true;
    assert_eq!(rig.after(5000), "renew:a@1000 Cancelled@1000");
    rig.attempt().fail("called off");
    assert_eq!(rig.after(0), "claim1@5000");
}

#[test]
fn a_job_that_times_out_loses_its_lease_but_keeps_its_place() {
    let mut rig = Rig::running(|it| it.job_timeout = ms(1500));
    assert_eq!(rig.after(9000), "renew:a@1000 TimedOut@1500");
    assert_logged("still running after 1500 ms");
    drop(rig.attempt());
    assert_eq!(rig.after(0), "claim1@9000");
}

#[test]
fn an_outcome_is_offered_again_while_the_lease_lasts() {
    let mut rig = Rig::running(|_| {});
    rig.queue.will(&[After(600)]);
    rig.attempt().ok();
    assert_eq!(rig.after(9000), "Done:a@0 Done:a@1500 claim1@1500");

    let mut rig = Rig::running(|_| {});
    rig.queue.will(&[Fail; 4]);
    rig.attempt().ok();
    let tries = "Done:a@0 Done:a@1000 Done:a@2000 Done:a@3000 Cancelled@3000";
    assert_eq!(rig.after(9000), format!("{tries} claim1@3000"));
    assert_logged("ERROR cannot settle job a of worker test, so it will be claimed again");
}
