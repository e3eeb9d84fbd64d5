//! PostgreSQL and Redis freeze, stop and come back, under writes.

use std::time::{Duration, Instant};

use process_rig::Signal;
use reqwest::Method;
use tasks_dev::Server;

use crate::load::{Failure, Load};
use crate::rig::{Rig, STREAM};
use crate::service::wait_until;

const WRITES: usize = 50;

/// The deadline's own 504 is plain text, so a problem shows that a tighter bound ended the wait.
fn wait_for_problem(load: &Load, status: u16) {
    load.report().failures.clear();
    let has_come = || load.report().failures.contains(&Failure::Problem(status));
    wait_until(&format!("a request gets {status}"), has_come);
}

fn wait_for_effects_so_far(rig: &Rig) {
    let newest: i64 = rig.sql("SELECT coalesce(max(id), 0) FROM outbox")[0].get(0);
    let left = format!("SELECT FROM outbox WHERE id <= {newest} LIMIT 1");
    wait_until("the worker catches up", || rig.sql(&left).is_empty());
}

fn assert_none_cut(load: &Load) {
    let report = load.report();
    assert_eq!(report.failures.iter().find(|it| matches!(it, Failure::Cut(_))), None);
}

#[test]
fn postgres_paused_and_restarted() {
    let mut rig = Rig::new().with("DEADLINE_MS", 2500).with("LEASE_MS", 2000);
    let (service, load) = (rig.start(), Load::start(&rig.http));
    load.wait_for_more_writes(WRITES);

    rig.postgres.pause().unwrap();
    wait_for_problem(&load, 504);
    // The pool has 8 threads, so they must have come back for more.
    service.wait_for_log("16 connections are hung");
    wait_for_problem(&load, 503);
    assert_eq!(rig.http.request(Method::GET, "/livez").send().unwrap().status(), 200);
    rig.postgres.resume();
    load.wait_for_more_writes(WRITES);
    assert_none_cut(&load);

    rig.postgres.stop();
    wait_for_problem(&load, 503);
    rig.postgres.restart().unwrap();
    load.wait_for_more_writes(WRITES);
    assert_none_cut(&load);

    rig.assert_exactly_once(&load.finish());
    assert_eq!(service.stop(Signal::TERM), Some(0));
}

#[test]
fn redis_paused_restarted_and_emptied() {
    let mut rig = Rig::new().with("DEADLINE_MS", 15_000).with("LEASE_MS", 1000);
    // Few enough for the worker to catch up after each outage, however busy the machine.
    let (service, load) = (rig.start(), Load::of(2, &rig.http));
    load.wait_for_more_writes(WRITES);

    rig.redis.pause().unwrap();
    service.wait_for_log("worker relay: cannot claim");
    load.wait_for_more_writes(WRITES);
    rig.redis.resume();
    wait_for_effects_so_far(&rig);

    rig.redis.stop();
    service.wait_for_log("Connection refused");
    load.wait_for_more_writes(WRITES);
    rig.redis.restart().unwrap();
    wait_for_effects_so_far(&rig);

    // Events that are published and cannot have their effect yet are only in the stream.
    let mut connection = rig.connect();
    connection.batch_execute("BEGIN; LOCK activity").unwrap();
    let length = redis::Cmd::xlen(STREAM);
    wait_until("the stream has a backlog", || rig.ask_redis::<usize>(&length) > WRITES);
    rig.ask_redis::<()>(&redis::cmd("FLUSHALL"));
    drop(connection);

    let report = load.finish();
    assert_eq!(report.failures, []);
    rig.assert_exactly_once(&report);
    assert_eq!(service.stop(Signal::TERM), Some(0));
}

#[test]
fn a_long_backlog_waits_in_the_outbox() {
    let rig = Rig::new().with("LEASE_MS", 600_000);
    let _service = rig.start();
    let mut connection = rig.connect();
    connection.batch_execute("BEGIN; LOCK activity").unwrap();
    rig.sql(
        "INSERT INTO outbox (task_id, change, traceparent)
         SELECT generate_series(1, 700), 'created', ''",
    );
    let length = || rig.ask_redis::<usize>(&redis::Cmd::xlen(STREAM));
    wait_until("the stream is full", || length() >= 500);
    drop(connection);
    wait_until("the backlog is worked off", || {
        assert!(length() < 600, "the stream grew by more than a batch past its bound");
        rig.sql("SELECT FROM activity OFFSET 699").len() == 1
    });
}

#[test]
fn sigterm_with_postgres_paused() {
    sigterm_while_paused(|rig| &mut rig.postgres, "PostgreSQL did not answer", "postgres");
}

#[test]
fn sigterm_with_redis_paused() {
    sigterm_while_paused(|rig| &mut rig.redis, "Redis is not answering", "redis");
}

fn sigterm_while_paused(server: fn(&mut Rig) -> &mut Server, symptom: &str, name: &str) {
    const DEADLINE: Duration = Duration::from_secs(4);
    /// For a busy machine to reap the process.
    const SLACK: Duration = Duration::from_secs(3);
    let mut rig = Rig::new()
        .with("DEADLINE_MS", 2500)
        .with("LEASE_MS", 3000)
        .with("SHUTDOWN_TIMEOUT_MS", DEADLINE.as_millis());
    let (service, load) = (rig.start(), Load::start(&rig.http));
    load.wait_for_more_writes(WRITES);
    server(&mut rig).pause().unwrap();
    service.wait_for_log(symptom);

    let began = Instant::now();
    assert_eq!(service.stop(Signal::TERM), Some(1));
    assert!(began.elapsed() < DEADLINE + SLACK, "it took {:?}", began.elapsed());
    let log = service.log().to_lowercase();
    let mut since_signal = log.lines().skip_while(|line| !line.contains("sigterm"));
    let blame = since_signal.find(|line| line.contains(" error ") && line.contains(name));
    println!("after {:?}: {}", began.elapsed(), blame.expect("an error that names the server"));
    assert!(log.contains("exit code 1"), "the watchdog ended it, and not the sequence");

    server(&mut rig).resume();
    let _service = rig.start();
    rig.assert_exactly_once(&load.finish());
}
