//! When a worker claims, and how many.

use lastcall::worker::{Backoff, Worker, WorkerLimits};

use super::queue::Answer::{After, Fail, Forget};
use super::queue::Rig;
use crate::support::app::assert_logged;
use crate::support::{assert_has, ms};

#[test]
fn it_claims_only_what_it_can_start_and_polls_an_empty_source() {
    let jobs = [("a", 1), ("b", 1), ("c", 1)];
    let mut rig = Rig::new(&jobs, |it| (it.max_running, it.poll_interval) = (2, ms(200)));
    assert_eq!(rig.after(100), "claim2@0 run:a@0 run:b@0");
    rig.attempt().ok();
    assert_eq!(rig.after(100), "Done:a@100 claim1@100 run:c@100");
    rig.attempt().ok();
    rig.attempt().ok();
    assert_eq!(rig.after(400), "Done:b@200 Done:c@200 claim2@200 claim2@400 claim2@600");
}

#[test]
fn a_wake_cuts_the_pause_short_even_during_a_claim_but_not_a_back_off() {
    let mut rig = Rig::new(&[], |_| {});
    assert_eq!(rig.after(100), "claim1@0");
    rig.queue.will(&[After(50), Fail]);
    for expected in ["claim1@100", "claim1@150", ""] {
        rig.worker.wake(&mut rig.app.lp);
        assert_eq!(rig.after(30), expected);
    }
}

#[test]
fn a_source_that_fails_is_asked_less_and_less_often_until_it_answers() {
    let mut rig = Rig::new(&[("a", 1)], |it| it.source_backoff = Backoff::new(ms(100), ms(800)));
    rig.queue.will(&[Fail, Forget, Fail, Fail, Fail]);
    let trace = rig.after(2300);
    let claims = trace.split(' ').filter_map(|note| note.strip_prefix("claim1@"));
    let times: Vec<u64> = claims.map(|time| time.parse().unwrap()).collect();
    assert_eq!(times.len(), 6, "{trace}");
    for (pair, full) in times.windows(2).zip([100, 200, 400, 800, 800]) {
        assert!((full / 2..=full).contains(&(pair[1] - pair[0])), "{trace}");
    }
    assert_has(&trace, "run:a");
    assert_logged("WARN worker test: cannot claim: it is down");
    assert_logged("cannot claim: dropped without an answer");
    assert_logged("its source answers again");
}

#[test]
fn jobs_that_come_too_late_or_too_many_are_given_back() {
    let mut rig = Rig::new(&[("late", 1)], |_| {});
    rig.queue.will(&[After(700)]);
    assert_eq!(rig.after(1000), "claim1@0 GiveBack:late@700");
    assert_logged("cannot claim: no answer within 500 ms");

    let mut rig = Rig::new(&[("a", 1), ("extra", 1)], |_| {});
    rig.queue.script.borrow_mut().ignores_the_limit = true;
    assert_eq!(rig.after(0), "claim1@0 run:a@0 GiveBack:extra@0");
}

#[test]
fn limits_that_cannot_work_are_refused_by_name() {
    type Change = fn(&mut WorkerLimits);
    let cases: [(Change, _); 4] = [
        (|it| it.max_running = 0, "max_running"),
        (|it| it.max_attempts = 0, "max_attempts"),
        (|it| it.job_timeout = ms(0), "job_timeout"),
        (|it| it.lease = it.call_timeout, "below its lease"),
    ];
    for (change, cause) in cases {
        let Rig { mut app, queue, .. } = Rig::new(&[], |_| {});
        let mut limits = WorkerLimits::default();
        change(&mut limits);
        let started =
            Worker::start(&mut app.lp, &app.lifecycle, "bad", limits, queue, |_, _, _| {});
        assert_has(&started.unwrap_err().to_string(), cause);
    }
}
