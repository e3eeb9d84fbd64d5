//! What is reported on the way out of a real process.

use std::net::TcpListener;
use std::process::Command;
use std::thread::sleep;

use crate::ext::report::collector::Collector;
use crate::support::client::{Client, get};
use crate::support::faults::app;
use crate::support::folder::Folder;
use crate::support::process::{Process, example, lastcall, program};
use crate::support::{assert_has, ms};

/// With deadlines beyond the tests' patience, a process that ends has not waited for one.
fn unhurried<'a>(command: &'a mut Command, dsn: &str) -> &'a mut Command {
    let deadlines = [("SHUTDOWN_TIMEOUT_MS", "600000"), ("FATAL_TIMEOUT_MS", "600000")];
    command.envs(deadlines).env("SENTRY_DSN", dsn)
}

#[test]
fn a_collector_that_takes_500_ms_has_the_report_before_the_worker_exits_1() {
    let collector = Collector::start();
    let mut worker = Process::spawn(unhurried(&mut example("worker"), &collector.dsn()));
    let report = collector.next();
    assert_eq!(report.level, "fatal");
    worker.wait_for("closed the queue");
    sleep(ms(500));
    assert_has(&report.answer(200, ""), "the queue is corrupt");
    let log = worker.expect_exit(1);
    for part in ["sent invoice 2", "a report was delivered", "closed the error reporter"] {
        assert_has(&log, part);
    }
    assert!(!log.contains("invoice 4"), "{log}");
}

#[test]
fn a_panic_in_a_handler_is_answered_and_reported() {
    let collector = Collector::start();
    let (server, address) =
        Process::serve(unhurried(lastcall().env("LASTCALL_FAULTS", "1"), &collector.dsn()));
    assert_eq!(Client::connect(address).get("/panic").status, 500);
    assert_has(&collector.accept(), "panic: ");
    assert_has(&server.expect_exit(1), "a report was delivered");
}

#[test]
fn a_panic_that_fails_only_its_request_is_reported_with_its_id_and_the_exit_is_clean() {
    let collector = Collector::start();
    let mut app = program(env!("CARGO_BIN_EXE_test-app"));
    let (mut server, address) = Process::serve(unhurried(app.arg("tolerant"), &collector.dsn()));
    let mut client = Client::connect(address);
    let failed = client.get("/bug?secret");
    let id = failed.header("x-request-id").unwrap();
    assert_eq!((failed.status, client.get("/readyz").status), (500, 200));
    server.wait_for(&format!("failed [{id}]"));
    let report = collector.next();
    assert_eq!(report.level, "error");
    assert_eq!(report.answer(200, ""), format!("GET /bug [{id}]: panic: on purpose"));
    server.signal("TERM");
    server.expect_exit(0);
}

#[test]
fn a_collector_that_is_down_does_not_hold_the_exit() {
    // A connected socket keeps its port from others, and refuses whoever dials it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = Client::connect(listener.local_addr().unwrap());
    let dsn =
        format!("http://the-key:the-secret@{}/1", taken.stream.get_ref().local_addr().unwrap());
    let log = Process::spawn(unhurried(&mut example("worker"), &dsn)).expect_exit(1);
    assert_has(&log, "a report was lost");
    assert!(!log.contains("the-key") && !log.contains("the-secret"), "{log}");
}

#[test]
fn a_collector_that_hangs_holds_the_exit_only_until_the_deadline() {
    let collector = Collector::start();
    let mut worker = example("worker");
    worker.env("SENTRY_DSN", collector.dsn()).env("FATAL_TIMEOUT_MS", "2000");
    assert_has(&Process::spawn(&mut worker).expect_exit(1), "the error reporter did not close");
}

#[test]
fn of_three_resources_the_failed_and_the_hung_are_reported_and_the_third_closes() {
    let collector = Collector::start();
    let mut app = program(env!("CARGO_BIN_EXE_test-app"));
    app.arg("resources").env("SENTRY_DSN", collector.dsn()).env("SHUTDOWN_TIMEOUT_MS", "5000");
    let (mut server, _) = Process::serve(&mut app);
    server.signal("TERM");
    assert_eq!(collector.accept(), "the cache failed to close: disk full");
    server.wait_for("closed the journal");
    server.wait_for("closing the error reporter");
    assert_has(&collector.accept(), "the pool did not close within");
    // The pool's timer is still there, and is given up on in time to say so.
    assert_has(&collector.accept(), "still holds the loop");
    server.expect_exit(1);
}

#[test]
fn a_forced_exit_is_reported() {
    let collector = Collector::start();
    let mut command = lastcall();
    command.envs([("SHUTDOWN_TIMEOUT_MS", "4000"), ("DEADLINE_MS", "0")]);
    let (server, address) = Process::serve(command.env("SENTRY_DSN", collector.dsn()));
    let mut client = Client::connect(address);
    client.send(get("/slow?ms=600000"));
    server.signal("TERM");
    assert_eq!(client.response().status, 504);
    drop(client);
    assert_eq!(collector.accept(), "forced exit: requests cut short: 1");
    server.expect_exit(1);
}

#[test]
fn no_log_line_report_or_trace_has_a_query() {
    let (collector, folder) = (Collector::start(), Folder::new());
    let mut command = lastcall();
    command.envs([("SHUTDOWN_TIMEOUT_MS", "4000"), ("DEADLINE_MS", "0"), ("RUST_LOG", "trace")]);
    command.env("SENTRY_DSN", collector.dsn()).env("TRACE_FILE", folder.join("trace"));
    let (mut server, address) = Process::serve(&mut command);
    let mut client = Client::connect(address);
    assert_eq!(client.get("/nothing?token=hunter2").status, 404);
    client.send(get("http://a/slow?ms=600000&token=hunter2"));
    // Each answer shows that the loop has had a turn for what was sent before.
    assert_eq!(Client::connect(address).get("/").status, 200);
    server.signal("USR1");
    server.wait_for("GET /slow from");
    server.signal("TERM");
    assert_eq!(client.response().status, 504);
    drop(client);
    let (report, log) = (collector.accept(), server.expect_exit(1));
    let trace = std::fs::read_to_string(folder.join("trace")).unwrap();
    assert_has(&log, "waiting for: GET /slow from");
    assert_has(&trace, "GET /nothing");
    for text in [report, log, trace] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}

#[test]
fn a_clean_shutdown_reports_nothing_and_waits_for_nothing() {
    let collector = Collector::start();
    let (server, _) = Process::serve(unhurried(&mut lastcall(), &collector.dsn()));
    server.signal("TERM");
    assert!(!server.expect_exit(0).contains("reporter"));
    assert!(collector.reports.try_recv().is_err());
}

#[test]
fn a_bad_dsn_exits_2_and_is_not_quoted() {
    let without_tls = ("https://the-key:the-secret@127.0.0.1/1", "`tls` feature");
    let cases = [
        ("the-key:the-secret@127.0.0.1/1", "no scheme"),
        ("ftp://the-key:the-secret@127.0.0.1/1", "http://"),
        ("http://:the-secret@127.0.0.1/1", "no key"),
        ("http://the-key:the-secret@127.0.0.1/", "no project"),
        ("http://the-key:the-secret@127.0.0.1:99999/1", "port"),
    ];
    for (dsn, cause) in cases.into_iter().chain((!cfg!(feature = "tls")).then_some(without_tls)) {
        let log = Process::spawn(lastcall().env("SENTRY_DSN", dsn)).expect_exit(2);
        assert_has(&log, "SENTRY_DSN");
        assert_has(&log, cause);
        assert!(!log.contains("the-key") && !log.contains("the-secret"), "{log}");
    }
}

#[test]
fn a_panic_during_start_up_is_reported() {
    let collector = Collector::start();
    let process = Process::spawn(unhurried(app().arg("panicking-start"), &collector.dsn()));
    assert_has(&collector.accept(), "panic: the schema is too new");
    assert_has(&process.expect_exit(1), "a report was delivered");
}
