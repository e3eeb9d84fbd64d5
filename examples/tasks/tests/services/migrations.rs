//! Starting on the data that an earlier version has left.

use reqwest::Method;

use crate::rig::{Rig, STREAM};

const AT_VERSION_2: &str = concat!(
    include_str!("../../migrations/001_tasks.sql"),
    include_str!("../../migrations/002_events.sql"),
    r#"CREATE TABLE schema_migrations (version integer PRIMARY KEY);
       INSERT INTO schema_migrations VALUES (1), (2);
       INSERT INTO tasks (title, done) VALUES ('a', false), ('b', true);
       INSERT INTO idempotency_keys (key, request, response, task_id)
           VALUES ('old', '{"title":"a","done":false}', '{"id":1}', 1);
       INSERT INTO outbox (task_id, change, traceparent, due_at)
           VALUES (1, 'created', '', now()), (2, 'created', '', 'infinity');"#
);

#[test]
fn a_database_and_a_stream_from_version_2_open_whole() {
    let rig = Rig::new();
    rig.connect().batch_execute(AT_VERSION_2).unwrap();
    // The second event is never due again, so only this entry can give it its effect.
    let entry = r#"{"id":2,"task_id":2,"change":"created","traceparent":""}"#;
    rig.ask_redis::<String>(&redis::Cmd::xadd(STREAM, "*", &[("event", entry)]));
    let _service = rig.start();

    let list = rig.http.request(Method::GET, "/tasks").send().unwrap().text().unwrap();
    assert!(list.contains(r#""a","done":false"#) && list.contains(r#""b","done":true"#), "{list}");
    let replayed = rig.http.create_task().header("Idempotency-Key", "old").send().unwrap();
    assert_eq!(replayed.text().unwrap(), "{\"id\":1}\n");
    // As a process of that version does, which is still running during the deploy.
    rig.sql("INSERT INTO outbox (task_id, change, traceparent) VALUES (1, 'updated', '')");
    rig.wait_until_events_are_done();
    let effects = rig.sql("SELECT event_id FROM activity ORDER BY 1");
    assert_eq!(Vec::from_iter(effects.iter().map(|row| row.get::<_, i64>(0))), [1, 2, 3]);
}
