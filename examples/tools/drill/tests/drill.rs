//! The drill, run against the real servers of this repository.

use std::path::Path;
use std::process::Command;
use std::sync::Once;

use serde_json::Value;

const DRILL: &str = env!("CARGO_BIN_EXE_drill");
/// Requests that are in flight nearly all the time, so that the signal is sure to meet some.
const SLOW: &str = "--target=/slow?ms=300";
const NODE_SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers");

/// Where the servers are. Cargo builds only this package's binaries for its tests.
fn servers() -> &'static Path {
    static BUILD: Once = Once::new();
    let folder = Path::new(DRILL).parent().unwrap();
    BUILD.call_once(|| {
        let lastcall = ["--manifest-path=../../../Cargo.toml", "--bin=lastcall", "--features=tls"];
        let twins = ["--package=twin", "--no-default-features", "--features=axum,lossless"];
        for selection in [lastcall, twins] {
            let mut cargo = Command::new(env!("CARGO"));
            cargo.args(["build", "--quiet"]).args(selection).arg("--target-dir");
            cargo.arg(folder.parent().unwrap()).args(folder.ends_with("release").then_some("-r"));
            assert!(cargo.status().unwrap().success());
        }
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

    /// One shutdown of a server in `faulty.mjs`, reported as JSON.
    fn of_node(way: &str, options: &[&str]) -> Run {
        let script = format!("{NODE_SERVERS}/faulty.mjs");
        Run::of(&[options, &["--json", "--shutdowns=1", "--", "node", &script, way]].concat())
    }

    fn json(&self) -> Value {
        let json = serde_json::from_str::<Value>(&self.stdout);
        json.unwrap_or_else(|error| panic!("{error}: {self:?}"))["servers"][0].take()
    }

    /// Each cause with its count. Every page that one names must exist.
    fn failures(&self) -> Vec<(String, u64)> {
        let failure = |failure: &Value| {
            for page in failure["lessons"].as_array().unwrap() {
                let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
                assert!(checkout.join(page.as_str().unwrap()).is_file(), "{page}");
            }
            (failure["cause"].as_str().unwrap().to_owned(), failure["requests"].as_u64().unwrap())
        };
        self.json()["failures"].as_array().unwrap().iter().map(failure).collect()
    }

    #[track_caller]
    fn expect_only(&self, cause: &str, requests: u64) {
        assert_eq!(self.failures(), [(cause.to_owned(), requests)], "{self:?}");
        assert_eq!((self.code, &self.json()["verdict"]), (Some(1), &"failed".into()));
    }

    #[track_caller]
    fn expect_pass(&self) {
        assert_eq!((self.code, &self.json()["verdict"]), (Some(0), &"passed".into()), "{self:?}");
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
    let blocks = include_str!("../../../../docs/drill.md").split("```go\n").skip(1);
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
    assert!(run.code == Some(0) && run.stdout.contains("Check --target"), "{run:?}");
}

#[test]
fn a_server_that_does_not_exit_is_killed_and_fails() {
    let run = Run::of(&["./lastcall; sleep 600", "--patience-ms=5000", SLOW]);
    assert_eq!(run.code, Some(1), "{run:?}");
    assert_eq!(run.column("Exit codes"), ["hung x1"]);
    assert!(run.stdout.contains("Never exited: 0 requests"), "{run:?}");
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
    Run::of(&["--header=Accept"]).expect_error("needs a colon");
    Run::of(&["--header=Content-Length: 1"]).expect_error("frames the body itself");
    Run::of(&["--method=G T"]).expect_error("invalid HTTP method");
    Run::of(&["--body-file=missing"]).expect_error("cannot read missing");
    Run::of(&["--body-file=/dev/zero"]).expect_error("larger than 64 MiB");
    Run::of(&["--ready-interval-ms=5"]).expect_error("--ready-path");
    Run::of(&["--", "./no-such-server", "now"]).expect_error("cannot start");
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

#[test]
#[ignore = "needs node"]
fn each_fault_is_told_from_the_others() {
    Run::of_node("polite", &[]).expect_pass();
    Run::of_node("queue", &[]).expect_only("accept_queue_reset", 32);
    Run::of_node("idle", &[]).expect_only("idle_closed", 16);
    Run::of_node("cut", &[]).expect_only("cut_in_flight", 32);
    Run::of_node("truncate", &[]).expect_only("body_truncated", 32);
}

#[test]
#[ignore = "needs node"]
fn what_the_drills_own_kill_loses_is_blamed_on_the_hang() {
    let run = Run::of_node("deaf", &["--patience-ms=5000"]);
    run.expect_only("never_exited", run.json()["lost"].as_u64().unwrap());
}

#[test]
#[ignore = "needs node"]
fn a_loss_before_the_signal_is_not_blamed_on_the_shutdown() {
    let run = Run::of_node("crash", &["--method=POST"]);
    assert!(run.failures().iter().any(|(cause, _)| cause == "lost_before_signal"), "{run:?}");
}

/// Its closes cross the clients' requests, which at first looks like a cut.
#[test]
#[cfg(target_os = "linux")]
fn stock_hypers_losses_are_blamed_on_its_idle_connections_and_not_on_cuts() {
    let run = Run::of(&["./twin-hyper", "--json"]);
    let failures = run.failures();
    let count = |wanted| failures.iter().find(|(cause, _)| cause == wanted).map_or(0, |it| it.1);
    // A rare one does look like a cut.
    assert!(count("idle_closed") > 10 * count("cut_in_flight"), "{run:?}");
}

#[test]
fn the_text_names_the_cause_the_cure_and_the_lesson() {
    let run = Run::of(&["SHUTDOWN_TIMEOUT_MS=1 ./twin-hyper", "--shutdowns=3", SLOW]);
    for text in ["Cut in flight: ", "`lastcall run -- COMMAND`", "docs/lessons/03-in-flight.md"] {
        assert!(run.stdout.contains(text), "{text}: {run:?}");
    }
}

#[test]
#[ignore = "needs node"]
fn a_5xx_that_only_the_shutdown_brings_fails_unless_it_invites_a_retry() {
    Run::of_node("500", &[]).expect_only("server_error", 32);
    Run::of_node("503", &[]).expect_only("server_error", 32);
    Run::of_node("500-then-502", &[]).expect_only("server_error", 32);
    let run = Run::of_node("retry-after", &[]);
    run.expect_pass();
    assert_eq!(run.json()["error_statuses"], 32);
}

#[test]
#[ignore = "needs node"]
fn a_server_that_answers_5xx_all_along_neither_passes_nor_fails() {
    let run = Run::of_node("always-500", &[]);
    assert_eq!((run.code, run.failures()), (Some(2), vec![]), "{run:?}");
    assert_eq!(run.json()["verdict"], "inconclusive");
    assert!(run.json()["warning"].as_str().unwrap().contains("500 before the signal"));
}

#[test]
#[ignore = "needs node"]
fn the_method_the_headers_and_the_body_arrive() {
    let file = servers().join("drill-body.txt");
    std::fs::write(&file, "from a file").unwrap();
    for (expected, options) in [
        ("POST shop 7 {}", &["--body", "{}"][..]),
        ("PUT shop 7 from a file", &["-X", " put", "--body-file=drill-body.txt"]),
        ("DELETE shop 7 ", &["--method=delete"]),
    ] {
        let server = format!("EXPECTED='{expected}' node '{NODE_SERVERS}/faulty.mjs' picky");
        let usual = [&server, "--json", "--shutdowns=1", "-H", "host:shop", "-H", "X-Key : 7 "];
        let run = Run::of(&[&usual, options].concat());
        run.expect_pass();
        assert_eq!(run.json()["error_statuses"], 0, "{run:?}");
    }
}

#[test]
#[ignore = "needs npm"]
fn only_the_first_process_option_exposes_npm_start() {
    let npm = ["--json", "--shutdowns=1", "--", "npm", "start", "--prefix", NODE_SERVERS];
    Run::of(&npm).expect_pass();
    let run = Run::of(&[&["--first-process"], &npm[..]].concat());
    run.expect_only("left_behind", run.json()["lost"].as_u64().unwrap());
    Run::of_node("polite", &["--first-process"]).expect_pass();
}

#[test]
fn a_first_process_that_is_a_shell_must_exec() {
    let run = |script| Run::of(&[script, "--first-process", "--json", "--shutdowns=1", SLOW]);
    run("exec ./lastcall").expect_pass();
    let left = run("./lastcall; true");
    left.expect_only("left_behind", left.json()["lost"].as_u64().unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn behind_a_balancer_a_server_needs_a_drain_delay() {
    let run = |server| Run::of(&[server, "--ready-path=/readyz", "--json", "--shutdowns=1"]);
    let options = ["--ready-path=/readyz", "--ready-interval-ms=5000", "--json", "--shutdowns=1"];
    Run::of(&[&["./lastcall"], &options[..]].concat()).expect_only("refused_while_ready", 32);
    // The balancer has stopped sending by the time that the listener closes, so even hyper passes.
    for server in ["DRAIN_DELAY_MS=2000 ./lastcall", "DRAIN_DELAY_MS=2000 ./twin-hyper"] {
        let run = run(server);
        run.expect_pass();
        assert_eq!(run.json()["refused"], 0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_delay_is_no_use_if_the_path_never_flips() {
    let server = "DRAIN_DELAY_MS=300 ./lastcall";
    Run::of(&[server, "--ready-path=/livez", "--json", "--shutdowns=1"])
        .expect_only("refused_while_ready", 32);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs node"]
fn a_deploy_passes_only_if_no_request_is_lost_or_refused() {
    let plain = concat!(env!("CARGO_MANIFEST_DIR"), "/../../plain.mjs");
    let deploy = |script| {
        let server = ["./lastcall", "run", "--probation-ms=100", "--", "node", plain];
        Run::of(&[&["--json", "--shutdowns=1", "--deploy", script, "--"], &server[..]].concat())
    };
    let run = deploy("./lastcall deploy");
    run.expect_pass();
    assert_eq!(run.json()["refused"], 0);
    deploy("echo no such release; false").expect_error("failed:\nno such release");

    let stop = "--deploy=kill $(cat drill.pid)";
    Run::of(&["PID_FILE=drill.pid ./lastcall", stop, "--json", "--shutdowns=1"])
        .expect_only("refused_while_ready", 32);
}

#[test]
fn a_path_that_is_never_ready_is_named() {
    let run = Run::of(&["./lastcall", "--ready-path=/missing", "--patience-ms=3000"]);
    run.expect_error("/missing was not ready within 3s: it gave 404");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs node"]
fn the_cure_that_it_names_cures_a_server_with_no_shutdown_code() {
    assert_eq!(Run::of_node("plain", &["--body=order"]).code, Some(1));
    let script = format!("{NODE_SERVERS}/faulty.mjs");
    let cured = ["./lastcall", "run", "--", "node", &script, "plain"];
    let options = ["--body=order", "--first-process", "--json", "--shutdowns=2", "--"];
    Run::of(&[&options[..], &cured].concat()).expect_pass();
}
