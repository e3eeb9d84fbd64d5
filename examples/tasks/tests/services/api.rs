//! The routes, their errors, and starting up.

use process_rig::Signal;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::rig::{Rig, STREAM};
use crate::service::{Service, wait_until};

fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    if status >= 400 {
        assert_eq!(response.headers()["content-type"], "application/problem+json");
    }
    (status, serde_json::from_str(&response.text().unwrap()).unwrap_or_default())
}

fn call(rig: &Rig, line: &str, body: &str) -> (u16, Value) {
    let (method, target) = line.split_once(' ').unwrap();
    send(rig.http.request(method.parse().unwrap(), target).body(body.to_owned()))
}

fn post(rig: &Rig, key: &str, body: &'static str) -> RequestBuilder {
    rig.http.request(Method::POST, "/tasks").header("Idempotency-Key", key).body(body)
}

#[test]
fn tasks_are_created_read_paged_changed_and_deleted() {
    let rig = Rig::new();
    let _service = rig.start();
    let title = "'); DROP TABLE tasks; -- \"naïve\" 🦀";
    let (status, first) = call(&rig, "POST /tasks", &json!({ "title": title }).to_string());
    assert_eq!((status, &first["title"], &first["done"]), (201, &json!(title), &json!(false)));
    assert_eq!(call(&rig, "GET /tasks/1", ""), (200, first.clone()));
    let (_, second) = call(&rig, "POST /tasks", "\u{feff} {\"done\": true, \"title\": \"b\"}\r\n");
    let (_, third) = call(&rig, "POST /tasks", r#"{"title": "c"}"#);

    let page = json!({ "tasks": [first, second], "next": "/tasks?after=2&limit=2" });
    assert_eq!(call(&rig, "GET /tasks?limit=2", ""), (200, page));
    let last = json!({ "tasks": [third], "next": null });
    assert_eq!(call(&rig, "GET /tasks?after=2&limit=1", ""), (200, last));

    let (status, changed) = call(&rig, "PATCH /tasks/2", r#"{"title": "B"}"#);
    assert_eq!((status, &changed["title"], &changed["done"]), (200, &json!("B"), &json!(true)));
    assert_eq!(call(&rig, "PATCH /tasks/2", "{}"), (200, changed));
    assert_eq!(call(&rig, "DELETE /tasks/2", "").0, 204);
    for line in ["GET /tasks/2", "PATCH /tasks/2", "DELETE /tasks/2", "GET /nowhere"] {
        assert_eq!(call(&rig, line, "{}").0, 404, "{line}");
    }

    // Neither a stray entry nor a repeated event has an effect, or blocks the stream.
    let repeat = json!({ "id": 1, "task_id": 1, "change": "created", "traceparent": "" });
    for event in ["not JSON".into(), repeat.to_string()] {
        rig.ask_redis::<String>(&redis::Cmd::xadd(STREAM, "*", &[("event", event)]));
    }
    rig.wait_until_events_are_done();
    let rows = rig.sql("SELECT change FROM activity ORDER BY event_id");
    let changes: Vec<&str> = rows.iter().map(|row| row.get(0)).collect();
    assert_eq!(changes, ["created", "created", "created", "updated", "deleted"]);
}

#[test]
fn errors_name_the_field() {
    let rig = Rig::new();
    let _service = rig.start();
    let too_long = json!({ "title": "x".repeat(501) }).to_string();
    for (line, body, status, field) in [
        ("POST /tasks", "{}", 422, Some("title")),
        ("POST /tasks", r#"{"title": 1}"#, 422, Some("title")),
        ("POST /tasks", r#"{"title": " "}"#, 422, Some("title")),
        ("POST /tasks", r#"{"title": "a\u0000"}"#, 422, Some("title")),
        ("POST /tasks", &too_long, 422, Some("title")),
        ("POST /tasks", r#"{"title": "a", "done": "yes"}"#, 422, Some("done")),
        ("POST /tasks", r#"{"titel": "a"}"#, 422, Some("titel")),
        ("PATCH /tasks/1", r#"{"done": null}"#, 422, Some("done")),
        ("POST /tasks", r#"{"title": "a"} x"#, 400, None),
        ("POST /tasks", r#"{"title": "#, 400, None),
        ("POST /tasks", r#"["a"]"#, 400, None),
        ("GET /tasks/one", "", 400, Some("id")),
        ("GET /tasks?limit=201", "", 400, Some("limit")),
        ("GET /tasks?after=-1", "", 400, Some("after")),
    ] {
        let (found, problem) = call(&rig, line, body);
        assert_eq!((found, problem["field"].as_str()), (status, field), "{line} {body}: {problem}");
    }
    for key in ["\"\"", "\"open", &"k".repeat(256)] {
        let (status, problem) = send(post(&rig, key, r#"{"title": "a"}"#));
        assert_eq!((status, &problem["field"]), (400, &json!("Idempotency-Key")), "{key}");
    }
    assert!(rig.sql("SELECT FROM tasks").is_empty());
}

#[test]
fn a_key_makes_one_task_even_across_a_kill() {
    const BODY: &str = r#"{"title": "a"}"#;
    let rig = Rig::new();
    let service = rig.start();

    let mut connection = rig.connect();
    connection.batch_execute("BEGIN; LOCK tasks").unwrap();
    let request = post(&rig, "k", BODY);
    let first = std::thread::spawn(|| send(request));
    let waiting = "SELECT FROM pg_locks WHERE NOT granted";
    wait_until("the first request waits", || !rig.sql(waiting).is_empty());
    assert_eq!(send(post(&rig, "k", BODY)).0, 409);
    drop(connection);
    let first = first.join().unwrap();
    assert_eq!(first.0, 201);

    service.stop(Signal::KILL);
    let service = rig.start();
    assert_eq!(send(post(&rig, "\"k\"", r#"{ "done":false,"title":"a" }"#)), first);
    assert_eq!(send(post(&rig, "k", r#"{"title": "b"}"#)).0, 422);
    assert_eq!(rig.sql("SELECT FROM tasks").len(), 1);

    rig.sql("UPDATE idempotency_keys SET created_at = now() - interval '25 hours'");
    service.stop(Signal::KILL);
    let _service = rig.start();
    wait_until("the old key is swept", || rig.sql("SELECT FROM idempotency_keys").is_empty());
}

#[test]
fn postgres_ends_a_slow_statement_itself() {
    let rig = Rig::new().with("DEADLINE_MS", 1500);
    let service = rig.start();
    let mut connection = rig.connect();
    connection.batch_execute("BEGIN; LOCK tasks").unwrap();
    wait_until("statement_timeout ends a request", || {
        rig.http.request(Method::GET, "/tasks").send().unwrap();
        service.log().contains("statement timeout")
    });
}

#[test]
fn it_starts_without_postgres_and_becomes_ready_with_it() {
    let mut rig = Rig::new();
    rig.postgres.stop();
    let service = rig.spawn();
    service.wait_for_log("cannot migrate yet");
    let readiness = |rig: &Rig| rig.http.request(Method::GET, "/readyz").send().unwrap().status();
    assert_eq!(readiness(&rig), 503);
    assert_eq!(call(&rig, "GET /tasks", "").0, 503);

    rig.postgres.restart().unwrap();
    service.wait_for_log("ready for /tasks");
    assert_eq!(readiness(&rig), 200);
    assert_eq!(call(&rig, "GET /tasks", "").0, 200);
}

#[test]
fn a_bad_url_is_named_but_not_shown() {
    let service = Service::spawn(&[("DATABASE_URL", "mysql://me:secret@127.0.0.1".into())]);
    assert_eq!(service.exit_code(), Some(2));
    let log = service.log();
    assert!(log.contains("DATABASE_URL") && !log.contains("secret"));
}
