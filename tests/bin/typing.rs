//! The command line as people type it.

use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::support::client::{Client, post};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall, output_of};
use crate::support::{after, assert_has};

/// Holds a folder for each of `names`, with an index page that says `found`.
fn folders(names: &[&str]) -> Folder {
    let parent = Folder::new();
    for name in names {
        fs::create_dir_all(parent.join(name)).unwrap();
        fs::write(parent.join(name).join("index.html"), "found").unwrap();
    }
    parent
}

fn typed(folder: &Folder, line: &str) -> Command {
    let mut command = lastcall();
    command.current_dir(&folder.0).args(line.split_whitespace());
    command
}

/// The page at `/`, and the whole log.
fn visit(command: &mut Command) -> (String, String) {
    let (server, address) = Process::serve(command);
    let page = Client::connect(address).get("/").text().to_owned();
    server.signal("TERM");
    (page, server.expect_exit(0))
}

#[test]
fn a_folder_needs_no_flag_whatever_it_is_called() {
    let parent = folders(&[".", "public", "probe", "-x", "--help"]);
    for line in
        [".", "public", "./probe", "-- probe", "-- -x", "-- --help", "--root=-x", "public --"]
    {
        assert_eq!(visit(&mut typed(&parent, line)).0, "found", "{line}");
    }
    assert_eq!(visit(typed(&parent, "public").env("LASTCALL_ROOT", "missing")).0, "found");
}

#[test]
fn a_folders_name_need_not_be_utf8() {
    let parent = folders(&["public"]);
    let name = OsStr::from_bytes(b"caf\xe9");
    fs::rename(parent.join("public"), parent.0.join(name)).unwrap();
    let command = || typed(&parent, "");
    let attached = OsStr::from_bytes(b"--root=caf\xe9");
    for command in
        [command().arg(name), command().arg(attached), command().env("LASTCALL_ROOT", name)]
    {
        assert_eq!(visit(command).0, "found");
    }
}

#[test]
fn a_switch_takes_the_next_word_only_if_that_says_on_or_off() {
    let parent = folders(&["public"]);
    for (line, logs_requests) in [
        ("--access-log public", true),
        ("public --access-log", true),
        ("--access-log --watchdog public", true),
        ("--access-log TRUE --watchdog true public", true),
        ("--access-log 0 public", false),
        ("--access-log --access-log=off public", false),
    ] {
        let (page, log) = visit(&mut typed(&parent, line));
        assert_eq!((&*page, log.contains("GET /")), ("found", logs_requests), "{line}: {log}");
    }
}

#[test]
fn the_port_and_the_host_have_short_flags() {
    for port in [&["-p", "0"][..], &["-p0"], &["-p=0"]] {
        let mut command = lastcall();
        command.env("PORT", "bad").args(port).args(["--host", "127.0.0.2"]);
        assert_eq!(Process::serve(&mut command).1.ip().to_string(), "127.0.0.2");
    }
}

#[test]
fn flags_and_variables_take_units() {
    let mut command = lastcall();
    command.env("MAX_BODY_BYTES", "1k").args(["--shutdown-timeout-ms", "1.5min"]);
    let (server, address) = Process::serve(&mut command);
    let status =
        |size| Client::connect(address).send(post("/echo", &"x".repeat(size))).response().status;
    assert_eq!([status(1024), status(1025)], [200, 413]);
    server.signal("TERM");
    assert_has(&server.expect_exit(0), "within 90000 ms");
}

#[test]
fn a_flag_is_never_a_value_unless_it_is_attached() {
    let folder = Folder::new();
    for next in ["--help", "--faults", "-p", "--"] {
        let log = Process::spawn(typed(&folder, "--pid-file").arg(next)).expect_exit(2);
        assert_has(&log, "--pid-file needs a value");
        assert_has(&log, &format!("write --pid-file={next}"));
    }
    let _server = Process::serve(&mut typed(&folder, "--pid-file=--help"));
    assert!(folder.join("--help").exists());
}

#[test]
fn a_mistake_gets_one_line_that_says_what_to_type() {
    let parent = folders(&["a", "b"]);
    for (line, advice) in [
        ("--drain-dealy-ms 5", "did you mean --drain-delay-ms?"),
        ("--prot=1", "did you mean --port?"),
        ("-port 1", "did you mean --port?"),
        ("--hots x", "did you mean --host?"),
        ("--hlep", "did you mean --help?"),
        ("--shutdown-timeout 5s", "did you mean --shutdown-timeout-ms?"),
        ("--max-body 1k", "did you mean --max-body-bytes?"),
        ("--bind 0.0.0.0", "did you mean --host?"),
        ("--colour", "see lastcall --help"),
        ("--gzip", "did you mean --precompressed?"),
        ("--cors", "did you mean --header 'Access-Control-Allow-Origin: *'?"),
        ("8080", "write -p 8080"),
        ("a 8080", "write -p 8080"),
        ("8080 a", "write -p 8080"),
        ("pubilc", "cannot serve pubilc"),
        ("--watchdog maybe", "WATCHDOG cannot be \"maybe\""),
        ("--listen 0 --host 127.0.0.2", "leave out --host and --port"),
        ("-p 0 --listen 0", "leave out --host and --port"),
        ("a b", "give one folder"),
        ("a --root b", "give one folder"),
        ("probe /a /b", "give one path or URL"),
    ] {
        let log = Process::spawn(&mut typed(&parent, line)).expect_exit(2);
        assert_has(&log, advice);
        assert_eq!(log.lines().count(), 1, "{log}");
    }
}

#[test]
fn the_probe_takes_the_same_habits() {
    let (_server, address) = Process::serve(&mut lastcall());
    let port = address.port();
    for flags in ["--watchdog /livez -p ", "--listen :", "--listen *:"] {
        let line = format!("probe {flags}{port}");
        assert_has(&Process::spawn(lastcall().args(line.split(' '))).expect_exit(0), "200");
    }
}

#[test]
fn a_host_variable_gets_a_hint_unless_the_address_was_chosen() {
    let hints = |arguments: &[&str]| {
        let log = visit(lastcall().env("HOST", "0.0.0.0").args(arguments)).1;
        assert_has(&log, "listening on http://127.0.0.1:");
        log.contains("use --host or LISTEN_HOST")
    };
    assert_eq!(
        [hints(&[]), hints(&["--host", "127.0.0.1"]), hints(&["--listen", "0"])],
        [true, false, false]
    );
}

#[test]
fn a_number_may_have_a_plus_sign() {
    let mut config = lastcall::Config::default();
    config.set("DRAIN_DELAY_MS", "+500").unwrap();
    config.set("MAX_BODY_BYTES", "+1k").unwrap();
    assert_eq!((config.drain_delay.as_millis(), config.limits.max_body_bytes), (500, 1024));
}

#[test]
fn help_opens_with_examples_and_then_the_everyday_settings() {
    let help = String::from_utf8(output_of(lastcall().arg("--help")).stdout).unwrap();
    assert!(help.starts_with("Examples:\n  lastcall . "), "{help}");
    assert!(after(&help, "Everyday:\n").starts_with("  -p, --port, PORT"), "{help}");
    assert_has(after(&help, "Everyday:\n"), "Timeouts and limits:\n");
}

#[test]
fn the_start_up_line_names_the_folder_and_a_url_that_a_browser_opens() {
    let parent = folders(&["public"]);
    for (listen, host) in [("127.0.0.1:0", "127.0.0.1"), (":0", "localhost"), ("*:0", "localhost")]
    {
        let (mut server, address) = Process::serve(typed(&parent, "public --listen").arg(listen));
        let line = server.wait_for("serving ");
        assert!(line.ends_with(&format!("/public at http://{host}:{}/", address.port())), "{line}");
    }
}

#[test]
fn a_failed_start_says_only_what_failed_and_what_to_do() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let in_use = format!("-p {}", taken.local_addr().unwrap().port());
    let folder = Folder::new();
    for (line, code, advice) in [
        (&*in_use, 1, "choose another port"),
        ("--listen unix:missing/socket", 1, "a folder that exists"),
        ("--pid-file missing/pid", 1, "cannot write PID_FILE"),
        ("--proxy-protocol", 2, "TRUSTED_PROXIES must say"),
    ] {
        let log = Process::spawn(typed(&folder, line).arg(".").env("HOST", "a")).expect_exit(code);
        assert_has(&log, advice);
        assert_eq!(log.lines().count(), 1, "{log}");
    }
}
