//! Through a real PgBouncer, with no setting changed for our sake.

use postgres::{Client, NoTls};
use process_rig::Signal;
use tasks_dev::Server;

use crate::load::Load;
use crate::rig::Rig;

const WRITES: usize = 200;

fn behind_pgbouncer(settings: &str) -> (Rig, Server) {
    let rig = Rig::new();
    let pgbouncer = tasks_dev::pgbouncer(&rig.postgres, settings).unwrap();
    (rig.with("DATABASE_URL", pgbouncer.url()), pgbouncer)
}

fn writes_work_across_a_restart(settings: &str) {
    let (rig, _pgbouncer) = behind_pgbouncer(settings);
    // The second process gives its prepared statements the same names as the first.
    let (first, load) = (rig.start(), Load::start(&rig.http));
    load.wait_for_more_writes(WRITES);
    assert_eq!(first.stop(Signal::TERM), Some(0));
    let second = rig.start();
    load.wait_for_more_writes(WRITES);
    rig.assert_exactly_once(&load.finish());
    assert_eq!(second.stop(Signal::TERM), Some(0));
    for log in [first.log(), second.log()] {
        assert!(!log.contains("PostgreSQL"), "{log}");
    }
}

#[test]
fn session_pooling() {
    writes_work_across_a_restart("pool_mode = session");
}

#[test]
fn transaction_pooling_with_fewer_connections_than_threads() {
    writes_work_across_a_restart("pool_mode = transaction\ndefault_pool_size = 3");
}

#[test]
fn the_statement_timeout_holds_and_nothing_is_left_for_the_next_borrower() {
    let (rig, pgbouncer) = behind_pgbouncer("pool_mode = transaction\ndefault_pool_size = 1");
    let rig = rig.with("DEADLINE_MS", 5000);
    let service = rig.start();
    assert_eq!(rig.http.create_task().send().unwrap().status(), 201);
    let mut blocker = rig.connect();
    blocker.batch_execute("BEGIN; LOCK tasks").unwrap();
    rig.http.create_task().send().unwrap();
    service.wait_for_log("due to statement timeout");
    drop(blocker);

    let left = "SELECT current_setting('statement_timeout'), count(*) FROM pg_prepared_statements";
    let mut borrower = Client::connect(pgbouncer.url(), NoTls).unwrap();
    let row = borrower.query_typed_one(left, &[]).unwrap();
    assert_eq!((row.get(0), row.get(1)), ("0", 0_i64));
}
