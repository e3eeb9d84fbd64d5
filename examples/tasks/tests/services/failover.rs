//! A standby takes over from the primary.

use postgres::{Client, NoTls};
use process_rig::Signal;
use tasks_dev::Server;

use crate::rig::Rig;
use crate::service::wait_until;

/// More than the pool has connections.
const REQUESTS: usize = 20;

fn connect(server: &Server) -> Client {
    Client::connect(server.url(), NoTls).unwrap()
}

fn url_of_both(first: &Server, second: &Server) -> String {
    let first = first.url().strip_suffix("/postgres").unwrap();
    format!("{first},{}", second.url().split_once('@').unwrap().1)
}

#[test]
fn writes_get_503_from_a_former_primary_and_then_follow_the_new_one() {
    let rig = Rig::new();
    let standby = tasks_dev::standby(&rig.postgres).unwrap();
    let url = url_of_both(&rig.postgres, &standby);
    let mut rig = rig.with("DATABASE_URL", url).with("LEASE_MS", 2000);
    let service = rig.start();
    let http = rig.http.clone();
    let create = || http.create_task().send().unwrap().status().as_u16();
    assert_eq!([(); REQUESTS].map(|()| create()), [201; REQUESTS]);
    rig.wait_until_events_are_done();
    let count = |table| connect(&standby).query(&format!("SELECT FROM {table}"), &[]);
    wait_until("the standby has caught up", || {
        count("activity").is_ok_and(|rows| rows.len() == REQUESTS)
    });

    // It keeps its connections, and refuses their writes.
    rig.sql("ALTER SYSTEM SET default_transaction_read_only = on");
    rig.sql("SELECT pg_reload_conf()");
    service.wait_for_log("PostgreSQL is read-only");
    assert_eq!([(); REQUESTS].map(|()| create()), [503; REQUESTS]);

    connect(&standby).batch_execute("SELECT pg_promote()").unwrap();
    // A connection that has not been used since has one refusal to come.
    let mut created = 0;
    wait_until("writes work again", || {
        let status = create();
        assert!([201, 503].contains(&status), "{status}");
        created += usize::from(status == 201);
        created == REQUESTS
    });
    let _former_primary = std::mem::replace(&mut rig.postgres, standby);
    rig.wait_until_events_are_done();
    assert_eq!(rig.sql("SELECT FROM activity").len(), 2 * REQUESTS);
    assert_eq!(service.stop(Signal::TERM), Some(0));
}

#[test]
fn a_start_in_the_middle_of_a_failover_waits_for_its_end() {
    let rig = Rig::new();
    let standby = tasks_dev::standby(&rig.postgres).unwrap();
    let rig = rig.with("DATABASE_URL", standby.url());
    let service = rig.spawn();
    service.wait_for_log("cannot migrate yet: PostgreSQL is read-only");
    connect(&standby).batch_execute("SELECT pg_promote()").unwrap();
    service.wait_for_log("ready for /tasks");
    assert_eq!(rig.http.create_task().send().unwrap().status(), 201);
}
