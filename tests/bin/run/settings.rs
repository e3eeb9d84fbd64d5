//! The command line of `run`, what the application inherits, and our other settings in this mode.

use std::fs;

use super::{APP, READY, Running, run, run_script};
use crate::support::assert_has;
use crate::support::client::{Client, get, post};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, output_of};

#[test]
fn the_command_needs_no_dashes_and_keeps_its_own_flags() {
    let script = r#"echo "got $*"; exec env -u PORT "$APP" "$1""#;
    for ours in [&[][..], &["--"], &["--access-log"], &["-p", "0", "--"]] {
        let (folder, its) = (Folder::new(), ["{port}", "--help", "--", "{port}:{port}"]);
        let running =
            Running::start(run(&folder).args(ours).args(["sh", "-c", script, "sh"]).args(its));
        assert_eq!(running.get("/").status, 200);
        let log = running.stop();
        let port = crate::support::number(&log, "PORT=");
        assert_has(&log, &format!("got {port} --help -- {port}:{port}"));
    }
}

#[test]
fn bad_usage_exits_2_and_says_why() {
    let folder = Folder::new();
    for (words, cause) in [
        ("run", "run needs the command of a server"),
        ("run -p 0 --", "run needs the command of a server"),
        ("run --spa true", "run needs the command of a server"),
        ("run --root . app", "ROOT does not go with run"),
        ("run --ready-path health app", "READY_PATH cannot be \"health\": it takes a path"),
        ("run --status-listen a=b app", "STATUS_LISTEN cannot be \"a=b\": it takes addresses"),
        ("--ready-path /health", "READY_PATH needs an application"),
    ] {
        let process = Process::spawn(lastcall().current_dir(&folder.0).args(words.split(' ')));
        assert_has(&process.expect_exit(2), cause);
    }
}

#[test]
fn a_folder_named_run_is_still_served() {
    let folder = Folder::new();
    fs::create_dir(folder.join("run")).unwrap();
    fs::write(folder.join("run/page"), "a file").unwrap();
    for words in ["./run", "run", "run -p 0", "-- run"] {
        let mut command = lastcall();
        command.current_dir(&folder.0).env("READY_PATH", "for another program");
        let (_server, address) = Process::serve(command.args(words.split(' ')));
        assert_eq!(Client::connect(address).get("/page").text(), "a file");
    }
}

#[test]
fn the_application_gets_its_variables_and_none_that_would_mislead_it() {
    let folder = Folder::new();
    let mut command = run_script(&folder, r#"env | sed 's/^/has /'; exec "$APP""#);
    let ours = [
        ("LISTEN", "0"),
        ("PID_FILE", "pid"),
        ("LASTCALL_MAX_HEAD_BYTES", "9k"),
        ("LISTEN_FDS", "1"),
        ("LISTEN_PID", "1"),
        ("NOTIFY_SOCKET", "nobody"),
    ];
    let its = [
        ("ROOT", "/no/such/folder"),
        ("LOG_FORMAT", "pretty"),
        ("SENTRY_DSN", "its own"),
        ("TRUSTED_PROXIES", "*"),
        ("MAX_CONNECTIONS", "many"),
        ("DATABASE", "main"),
    ];
    let log = Running::start(command.envs(ours).envs(its)).stop();
    assert_has(&log, "LOG_FORMAT to the application: for our own settings");
    its.iter().for_each(|(name, value)| assert_has(&log, &format!("has {name}={value}")));
    ours.iter().for_each(|(name, _)| assert!(!log.contains(&format!("has {name}=")), "{log}"));
}

#[test]
fn every_path_is_the_applications_and_the_probes_have_their_own_address() {
    let folder = Folder::new();
    folder.flag("stuck");
    let mut running = Running::early(run(&folder).args(["--status-listen", "0", APP]));
    let status = running.log.next_address();
    let probe = || output_of(lastcall().env("STATUS_LISTEN", status.to_string()).arg("probe"));
    assert_has(&String::from_utf8_lossy(&probe().stderr), "the application is starting");
    fs::remove_file(folder.join("stuck")).unwrap();
    running.log.wait_for(READY);
    assert!(probe().status.success());
    for path in ["/readyz", "/livez", "/metrics"] {
        assert_eq!(running.get(path).text(), format!("the app's {path}"));
    }
    let metrics = Client::connect(status).get("/metrics");
    assert!(
        metrics.text().lines().any(|it| it.contains("requests_total") && it.ends_with(" 3")),
        "{}",
        metrics.text()
    );
    running.stop();
}

#[test]
fn the_deadline_and_the_body_limit_are_off_unless_set() {
    let (folder, body) = (Folder::new(), "x".repeat(9 << 20));
    let running = Running::start(run(&folder).arg(APP));
    assert_eq!(
        Client::connect(running.address).send(post("/echo", &body)).response().body.len(),
        body.len()
    );
    assert_eq!(running.get("/slow?ms=5100").status, 200);
    assert!(!running.stop().contains("MAX_BODY_BYTES"));

    let running = Running::start(
        run(&folder).env("LASTCALL_MAX_BODY_BYTES", "4").args(["--deadline-ms=50", APP]),
    );
    assert_eq!(
        Client::connect(running.address).send(post("/echo", "five!")).response().status,
        413
    );
    assert_eq!(running.get("/held").status, 504);
    running.stop();
}

#[test]
fn the_proxy_protocol_headers_the_access_log_and_the_trace_work() {
    let folder = Folder::new();
    let mut command = run(&folder);
    command.args(["--proxy-protocol", "--trusted-proxies=127.0.0.1", "--access-log"]);
    let running = Running::start(command.args(["--trace-file=trace", "-H", "X-Ours: 1", APP]));
    let request = get("/header/x-forwarded-for");
    let response = Client::connect(running.address)
        .send(format!("PROXY TCP4 192.0.2.7 192.0.2.1 5000 80\r\n{request}"))
        .response();
    assert_eq!((response.text(), response.header("x-ours")), ("192.0.2.7", Some("1")));
    let log = running.stop();
    assert!(
        log.lines().any(|it| it.contains("192.0.2.7:5000") && it.contains("/header/")),
        "{log}"
    );
    let trace = fs::read_to_string(folder.join("trace")).unwrap();
    ["/header/x-forwarded-for", "the application"].iter().for_each(|it| assert_has(&trace, it));
}
