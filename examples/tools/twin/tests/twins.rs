//! Each twin, started and asked for its routes. The drill's tests cover their shutdowns under load.

mod checks;

use std::process::Command;

use checks::Subject;

const FULL: &str = env!("CARGO_BIN_EXE_twin-hyper-full");
const APP: &str = env!("CARGO_BIN_EXE_twin-hyper-app");

#[test]
fn each_hello_greets() {
    for program in [
        env!("CARGO_BIN_EXE_twin-hyper-hello"),
        env!("CARGO_BIN_EXE_twin-hyper-full-hello"),
        env!("CARGO_BIN_EXE_twin-axum-hello"),
    ] {
        let subject = Subject::start(&mut Command::new(program));
        assert_eq!(subject.get("/hello/world"), (200, "hello, world\n".into()));
        assert_eq!(subject.get("/missing").0, 404);
        subject.stop();
    }
}

#[test]
fn plain_hyper_has_the_demo_routes() {
    for program in [env!("CARGO_BIN_EXE_twin-hyper"), env!("CARGO_BIN_EXE_twin-hyper-lossless")] {
        let subject = Subject::start(Command::new(program).env("PIPELINE_FLUSH", "1"));
        subject.check_demo_routes();
        subject.stop();
    }
}

#[test]
fn axum_has_the_extra_routes_too() {
    for program in [env!("CARGO_BIN_EXE_twin-axum"), env!("CARGO_BIN_EXE_twin-axum-lossless")] {
        let subject = Subject::start(&mut Command::new(program));
        subject.check_demo_routes();
        subject.check_extra_routes();
        subject.stop();
    }
}

#[test]
fn full_hyper_has_events_too() {
    let subject = Subject::start(&mut Command::new(FULL));
    subject.check_demo_routes();
    subject.check_extra_routes();
    subject.check_events_and_stop();
}

#[test]
fn full_hyper_bounds_a_handler_and_a_head() {
    let subject = Subject::start(Command::new(FULL).env("DEADLINE_MS", "10"));
    assert_eq!(subject.get("/slow?ms=600000").0, 504);
    let subject = Subject::start(Command::new(FULL).env("HEADERS_TIMEOUT_MS", "2000"));
    assert_eq!(subject.until_closed("GET / HTTP/1.1\r\n"), "");
}

#[test]
fn the_app_has_websockets_too_on_one_thread_or_two() {
    for threads in ["1", "2"] {
        let subject = Subject::start(Command::new(APP).env("THREADS", threads));
        subject.check_demo_routes();
        subject.check_extra_routes();
        subject.check_websocket();
        subject.check_events_and_stop();
    }
}

#[test]
#[ignore = "needs openssl"]
fn the_app_speaks_tls() {
    checks::check_tls(APP);
}
