//! The drill, run against the real servers of this workspace.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

const DRILL: &str = env!("CARGO_BIN_EXE_drill");
/// Requests that are in flight nearly all the time, so that the signal is sure to meet some.
const SLOW: &str = "--target=/slow?ms=300";

/// Where the servers are. Cargo builds only this package's binaries for its tests.
fn servers() -> &'static Path {
    static BUILD: Once = Once::new();
    let folder = Path::new(DRILL).parent().unwrap();
    BUILD.call_once(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "-p", "lastcall", "-p", "twin", "--no-default-features"]);
        cargo.args(["--features", "cli,tls,axum,lossless"]);
        cargo.arg("--target-dir");
        cargo.arg(folder.parent().unwrap()).args(folder.ends_with("release").then_some("-r"));
        assert!(cargo.status().unwrap().success());
    });
    folder
}

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(args: &[&str]) -> Run {
        let mut drill = Command::new(DRILL);
        // A loaded machine can hold a client back for longer than the default grace.
        drill.current_dir(servers()).env("IDLE_GRACE_MS", "3000");
        let output = drill.args(args).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn column(&self, heading: &str) -> Vec<&str> {
        let rows = self.stdout.lines().filter(|line| line.starts_with("| "));
        let mut rows = rows.map(|row| row.split('|').map(str::trim));
        let index = rows.next().and_then(|mut row| row.position(|cell| cell == heading));
        let index = index.unwrap_or_else(|| panic!("no {heading}: {self:?}"));
        rows.map(|mut row| row.nth(index).unwrap()).collect()
    }

    fn number(&self, heading: &str) -> f64 {
        self.column(heading)[0].trim_end_matches(" ms").parse().unwrap()
    }

    #[track_caller]
    fn expect_error(&self, text: &str) {
        assert!(self.code == Some(2) && self.stderr.contains(text), "{self:?}");
    }
}

#[test]
fn a_lossless_server_passes() {
    let run = Run::of(&["./lastcall", "--shutdowns=2", SLOW]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_eq!((run.number("Lost"), run.number("4xx/5xx")), (0.0, 0.0));
    assert_eq!(run.number("Refused"), 64.0, "every client goes on until it is refused");
    assert!(run.number("Answered") > 0.0);
    assert_eq!(run.column("Exit codes"), ["0 x2"]);
}

/// With no `/slow`, so that the signal meets a full accept queue and connections between requests.
#[cfg(target_os = "linux")]
#[track_caller]
fn expect_no_loss(server: &str) {
    let run = Run::of(&[server, "--shutdowns=3"]);
    assert_eq!(
        (run.code, run.number("Lost"), run.number("4xx/5xx")),
        (Some(0), 0.0, 0.0),
        "{run:?}"
    );
    assert_eq!(run.number("Refused"), 96.0, "every client goes on until it is refused");
    assert_eq!(run.column("Exit codes"), ["0 x3"]);
}

#[test]
#[cfg(target_os = "linux")]
fn hyper_with_the_technique_loses_nothing() {
    expect_no_loss("./twin-hyper-lossless");
}

#[test]
#[cfg(target_os = "linux")]
fn axum_with_the_technique_loses_nothing() {
    expect_no_loss("./twin-axum-lossless");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs go"]
fn go_with_the_technique_loses_nothing() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../twin/go/lossless.go");
    let mut go = Command::new("go");
    go.args(["build", "-o", "go-lossless", source]).current_dir(servers());
    assert!(go.status().unwrap().success());
    expect_no_loss("./go-lossless");
}

/// The manual's own checks read only Rust.
#[test]
fn the_manual_quotes_the_go_program() {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let source = words(include_str!("../../twin/go/lossless.go"));
    let blocks = include_str!("../../../../docs/lossless.md").split("```go\n").skip(1);
    let blocks: Vec<_> = blocks.map(|rest| words(rest.split("```").next().unwrap())).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        assert!(source.contains(&block), "not in lossless.go: {block}");
    }
}

#[test]
fn a_server_that_cuts_requests_short_fails() {
    let run = Run::of(&["SHUTDOWN_TIMEOUT_MS=1 ./twin-hyper", "--shutdowns=3", SLOW]);
    assert_eq!(run.code, Some(1), "{run:?}");
    assert!(run.number("Lost") > 0.0, "{run:?}");
    assert!(run.column("Exit codes")[0].contains("1 x"), "{run:?}");
}

#[test]
fn without_a_server_it_compares_lastcall_and_the_twins() {
    let run = Run::of(&["--shutdowns=1", SLOW]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_eq!(
        run.column("Server"),
        ["lastcall", "twin-hyper-lossless", "twin-hyper", "twin-axum"]
    );
    assert_eq!(run.column("4xx/5xx"), ["0"; 4]);
    assert_eq!(run.column("Exit codes"), ["0 x1"; 4]);
}

#[test]
fn a_server_is_signalled_and_awaited_behind_a_wrapper_that_dies() {
    let run = Run::of(&["sh -c 'DRAIN_DELAY_MS=400 ./lastcall; true'", "--shutdowns=1", SLOW]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_eq!(run.column("Exit codes"), ["143 x1"]);
    assert!(run.number("Longest") >= 400.0, "{run:?}");
}

#[test]
fn error_statuses_are_answers_but_are_shown() {
    let run = Run::of(&["./lastcall", "--shutdowns=1", "--target=/missing"]);
    assert!(run.number("Answered") > 0.0);
    assert_eq!(run.number("4xx/5xx"), run.number("Answered"));
}

#[test]
fn a_server_that_does_not_exit_is_killed_and_fails() {
    let run = Run::of(&["./lastcall; sleep 600", "--patience-ms=5000", SLOW]);
    assert_eq!(run.code, Some(1), "{run:?}");
    assert_eq!(run.column("Exit codes"), ["hung x1"]);
}

#[test]
fn a_command_that_does_not_start_is_quoted() {
    Run::of(&["./no-such-server"]).expect_error("ended before it listened (exit status: 127)");
    Run::of(&["echo no database >&2; exit 3"]).expect_error("Its output:\nno database");
}

#[test]
fn a_command_that_never_listens_is_asked_about_its_port() {
    Run::of(&["sleep 600", "--patience-ms=100"]).expect_error("does the server read PORT?");
}

#[test]
fn bad_options_are_named() {
    Run::of(&["--target=health"]).expect_error("must start with /");
    Run::of(&["--shutdowns=0"]).expect_error("--shutdowns");
}

#[test]
#[ignore = "needs openssl"]
fn over_tls_a_lossless_server_passes_and_one_that_is_killed_fails() {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE \
        -keyout drill.key -out drill.pem";
    let made = Command::new("openssl").args(request.split(' ')).current_dir(servers()).output();
    assert!(made.unwrap().status.success());
    let server = "TLS_CERT=drill.pem TLS_KEY=drill.key ./lastcall";
    let run = Run::of(&[server, "--ca-cert=drill.pem", "--shutdowns=2", SLOW]);
    assert_eq!((run.code, run.number("4xx/5xx")), (Some(0), 0.0), "{run:?}");
    assert!(run.number("Answered") > 0.0);

    let killed = format!("trap 'kill -KILL $!' TERM; {server} & wait");
    let run = Run::of(&[&killed, "--ca-cert=drill.pem", "--shutdowns=2", SLOW]);
    assert!(run.code == Some(1) && run.number("Lost") > 0.0, "{run:?}");
}
