//! The queue and the rate limits, on a manual clock.

use std::sync::mpsc::{self, Receiver};

use lastcall::Loop;
use lastcall::report::{Dsn, Level, Reporter, ReporterLimits};

use super::collector::{Collector, Report};
use crate::support::{ms, turn_until};

struct Rig {
    lp: Loop,
    collector: Collector,
    reporter: Reporter,
}

type Outcome = Receiver<String>;

impl Rig {
    fn new() -> Rig {
        let (mut lp, collector) = (Loop::with_manual_clock().unwrap(), Collector::start());
        let mut limits = ReporterLimits::default();
        limits.max_waiting = 2;
        let reporter = Reporter::new(&mut lp, collector.dsn().parse().unwrap(), limits);
        Rig { lp, collector, reporter }
    }

    fn report(&mut self, level: Level, message: &str) -> Outcome {
        let (sender, outcome) = mpsc::channel();
        self.reporter.report_then(&mut self.lp, level, message, move |_, outcome| {
            let _ = sender.send(format!("{outcome:?}"));
        });
        outcome
    }

    fn arrival(&mut self) -> Report {
        receive(&mut self.lp, &self.collector.reports)
    }

    fn answered_with(&mut self, status: u16, headers: &str) -> String {
        let outcome = self.report(Level::Error, "oops");
        self.arrival().answer(status, headers);
        receive(&mut self.lp, &outcome)
    }
}

#[track_caller]
fn receive<T>(lp: &mut Loop, from: &Receiver<T>) -> T {
    let mut received = None;
    turn_until(lp, |_| {
        received = from.try_recv().ok();
        received.is_some()
    });
    received.unwrap()
}

#[test]
fn a_full_queue_drops_the_newest_but_makes_room_for_a_fatal_error() {
    let mut rig = Rig::new();
    let outcomes = ["1", "2", "3", "4", "5", "6", "7"].map(|it| rig.report(Level::Error, it));
    rig.report(Level::Fatal, "fatal");
    assert_eq!(rig.reporter.pending(), 6);
    for dropped in &outcomes[5..] {
        assert_eq!(receive(&mut rig.lp, dropped), "Err(QueueFull)");
    }
    let [first, second, _third, _fourth] = [(); 4].map(|()| rig.arrival());
    first.answer(200, "");
    let fatal = rig.arrival();
    second.answer(200, "");
    assert_eq!([fatal.message.clone(), rig.arrival().message], ["fatal", "5"]);
}

#[test]
fn a_rejected_report_is_not_sent_again() {
    let mut rig = Rig::new();
    assert_eq!(rig.answered_with(500, ""), "Err(Rejected(500))");
    assert_eq!(rig.reporter.pending(), 0);
    assert_eq!(rig.answered_with(202, ""), "Ok(())");
}

#[test]
fn a_pending_report_holds_the_loop_until_its_timeout_and_no_longer() {
    let mut rig = Rig::new();
    let (outcome, began) = (rig.report(Level::Error, "oops"), rig.lp.now());
    let _unanswered = rig.arrival();
    rig.lp.run().unwrap();
    assert_eq!(rig.lp.now() - began, ms(5000));
    assert!(outcome.try_recv().unwrap().starts_with("Err(Unanswered"));
}

#[test]
fn reports_are_discarded_for_as_long_as_the_collector_asks() {
    for (status, headers, pause_ms) in [
        (200, "X-Sentry-Rate-Limits: 10:error:key, 20:transaction;default:org\r\n", 20_000),
        (200, "x-sentry-rate-limits: 2.5::organization\r\n", 3000),
        (429, "X-Sentry-Rate-Limits: 90:session:key,soon,4:error\r\nRetry-After: 90\r\n", 4000),
        (429, "Retry-After: 7\r\n", 7000),
        (429, "", 60_000),
    ] {
        let mut rig = Rig::new();
        rig.answered_with(status, headers);
        rig.lp.run_for(ms(pause_ms - 1)).unwrap();
        let outcome = rig.report(Level::Fatal, "too soon");
        assert_eq!(receive(&mut rig.lp, &outcome), "Err(RateLimited)", "{headers}");
        rig.lp.run_for(ms(1)).unwrap();
        assert_eq!(rig.answered_with(200, ""), "Ok(())", "{headers}");
    }
}

#[test]
fn a_dsn_is_read_as_people_paste_it_and_never_shows_its_key() {
    let dsn: Dsn = " HTTP://the-key:the-secret@localhost:9000/1/?timeout=2\n".parse().unwrap();
    let shown = r#"Dsn { endpoint: "HTTP://localhost:9000/api/1/envelope/", .. }"#;
    assert_eq!(format!("{dsn:?}"), shown);
}
