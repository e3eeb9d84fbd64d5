//! The service is stopped again and again under writes, by force and by asking.

use std::collections::BTreeSet;
use std::time::Duration;
use std::{env, thread};

use process_rig::Signal;
use redis::Cmd;
use redis::streams::StreamInfoConsumersReply;

use crate::collector::Collector;
use crate::load::{Failure, Load};
use crate::rig::{GROUP, Rig, STREAM};

const ROUNDS: usize = 50;
const LATEST_MOMENT_MICROS: u64 = 200_000;

/// When each round's signal comes. `SEED` chooses other moments.
fn moments() -> impl Iterator<Item = Duration> {
    let seed = env::var("SEED").map_or(1, |seed| seed.parse().expect("a number in SEED"));
    println!("SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    (0..ROUNDS).map(move |_| Duration::from_micros(random.u64(..LATEST_MOMENT_MICROS)))
}

#[test]
fn sigkill_loses_nothing_and_doubles_nothing() {
    let rig = Rig::new().with("LEASE_MS", 1000);
    let load = Load::start(&rig.http);
    for (round, moment) in moments().enumerate() {
        let service = rig.spawn();
        // Every tenth is killed as it starts, and the first of those has the migrations to do.
        if round % 10 == 0 {
            thread::sleep(moment / 4);
        } else {
            load.wait_for_more_writes(8);
            thread::sleep(moment);
        }
        assert_eq!(service.stop(Signal::KILL), None, "round {round}");
    }

    let _service = rig.start();
    let report = load.finish();
    rig.assert_exactly_once(&report);
    let cut = report.failures.iter().filter(|it| matches!(it, Failure::Cut(_))).count();
    assert!(cut > 0, "no kill met a request, so nothing was tested");
    let (writes, replays) = (report.changes.len(), report.replays);
    println!("SIGKILL: {writes} writes, {cut} requests cut, {replays} answered by a replay");
}

#[test]
fn sigterm_fails_no_request_repeats_no_job_and_flushes_every_span() {
    let collector = Collector::start();
    // No lease runs out and no export falls due, so neither can make up for a poor shutdown.
    let rig = Rig::new()
        .with("LEASE_MS", 600_000)
        .with("OTEL_BSP_SCHEDULE_DELAY", 600_000)
        .with("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.endpoint);
    // Until the tables exist, requests get 503.
    assert_eq!(rig.start().stop(Signal::TERM), Some(0));
    let load = Load::start(&rig.http);
    for (round, moment) in moments().enumerate() {
        let service = rig.start();
        load.wait_for_more_writes(8);
        thread::sleep(moment);
        assert_eq!(service.stop(Signal::TERM), Some(0), "round {round}");
        assert_eq!(load.report().failures, [], "round {round}");
        assert_in_order(&service.log());
    }

    let service = rig.start();
    let report = load.finish();
    rig.assert_exactly_once(&report);
    assert_eq!(service.stop(Signal::TERM), Some(0));
    assert_eq!(report.failures, []);

    let requests = BTreeSet::from_iter(collector.traces_of(" /tasks"));
    let lost = report.trace_ids.iter().filter(|id| !requests.contains(id)).count();
    assert_eq!(lost, 0, "requests whose span never arrived");
    // Each request made one event, and each run of its job is a span in the request's trace.
    let mut jobs = collector.traces_of("process event");
    jobs.sort();
    assert!(jobs.iter().eq(&requests), "{} jobs ran for {} events", jobs.len(), requests.len());
    let group: StreamInfoConsumersReply = rig.ask_redis(&Cmd::xinfo_consumers(STREAM, GROUP));
    assert_eq!(group.consumers.len(), 0, "consumers left in the group");
    println!("SIGTERM: {} requests, {} jobs, each with its span", requests.len(), jobs.len());
}

fn assert_in_order(log: &str) {
    let steps = [
        "not ready",
        "closed pool redis",
        "closed pool postgres",
        "closed telemetry",
        "exit code 0",
    ];
    let since_signal = &log[log.find("SIGTERM").expect("the signal in the log")..];
    let places = steps.map(|step| since_signal.find(step).unwrap_or_else(|| panic!("no {step:?}")));
    assert!(places.is_sorted(), "the steps are out of order");
}
