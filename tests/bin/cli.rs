//! The binary's flags, variables and exit codes, and what the package promises of itself.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::process::Command;

use super::folder::FILE_SETTINGS;
use super::run::RUN_SETTINGS;
use crate::support::assert_has;
use crate::support::client::{Client, post};
use crate::support::process::{Process, lastcall, output_of};

fn output(command: &mut Command) -> String {
    let output = output_of(command);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The variable and the default of each setting, from lines like `-p, --port, PORT [default: 3800]`.
fn settings_in_help() -> Vec<(String, String)> {
    let help = output(lastcall().arg("--help"));
    let help = help.replace(" [switch]", "");
    let lines = help.lines().filter_map(|line| line.strip_prefix("  -")?.rsplit_once(", "));
    let lines = lines.filter(|(_, rest)| !rest.starts_with('-'));
    let settings = lines.map(|(_, rest)| rest.split_once(" [default: ").unwrap_or((rest, "")));
    settings.map(|(name, default)| (name.into(), default.trim_end_matches(']').into())).collect()
}

#[test]
fn help_and_version_go_to_stdout_whatever_the_environment_holds() {
    let version = format!("lastcall {}\n", env!("CARGO_PKG_VERSION"));
    for (flag, text) in
        [("-h", "Usage"), ("--help", "Usage"), ("-V", &version), ("--version", &version)]
    {
        assert_has(&output(lastcall().arg(flag).env("PORT", "bad")), text);
    }
}

#[test]
fn the_manual_has_every_setting_with_the_default_that_help_gives() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/settings.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let settings = settings_in_help();
    assert!(settings.len() > lastcall::Config::settings().len(), "{settings:?}");
    for (name, default) in settings {
        let row = manual.lines().find(|row| row.starts_with(&format!("| `{name}` |")));
        let cell = row.and_then(|row| row.split('|').nth(2));
        assert_eq!(cell.map(|cell| cell.trim_matches([' ', '`'])), Some(&*default), "{name}");
    }
}

#[test]
fn a_bad_value_for_any_setting_exits_2_and_names_it() {
    // A DSN is secret, so its errors are worded and tested apart. Any text is a path.
    let apart = ["SENTRY_DSN", "TRACE_FILE", "PID_FILE", "TLS_CERT", "TLS_KEY"];
    let groups = [&apart[..], &FILE_SETTINGS[..], RUN_SETTINGS];
    let is_apart = |name: &str| groups.iter().any(|group| group.contains(&name));
    for (variable, _) in settings_in_help() {
        let name = variable.trim_start_matches("LASTCALL_");
        if is_apart(name) {
            continue;
        }
        let flag = format!("--{}", name.to_lowercase().replace('_', "-"));
        for command in [
            lastcall().env(&variable, "a=b"),
            lastcall().env(format!("LASTCALL_{name}"), "a=b"),
            lastcall().args([&flag, "a=b"]),
        ] {
            let log = Process::spawn(command).expect_exit(2);
            assert_has(&log, &format!("{name} cannot be \"a=b\": it takes "));
        }
    }
}

#[test]
fn bad_usage_exits_2_and_says_why() {
    for (argument, cause) in [
        ("--prot=1", "there is no option \"--prot\""),
        ("serve", "cannot serve serve"),
        ("--port", "--port needs a value"),
        ("--rust-log=warning", "RUST_LOG cannot be \"warning\": it takes a level such as info"),
        ("--drain-delay-ms=8000", "DRAIN_DELAY_MS cannot be \"8000\""),
    ] {
        assert_has(&Process::spawn(lastcall().arg(argument)).expect_exit(2), cause);
    }
}

#[test]
fn a_port_in_use_exits_1_and_names_the_address_once() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    for filter in [" INFO, ", "lastcall::lifecycle", "another_program=debug"] {
        let mut command = lastcall();
        command.env("PORT", address.port().to_string()).env("RUST_LOG", filter);
        let log = Process::spawn(&mut command).expect_exit(1);
        assert_eq!(log.matches(&format!("cannot listen on {address}")).count(), 1, "{log}");
    }
}

#[test]
fn a_flag_beats_a_variable_and_an_empty_variable_is_absent() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = lastcall();
    command.env("LISTEN", taken.local_addr().unwrap().to_string()).env("PORT", "bad");
    command.env("MAX_BODY_BYTES", "1").env("DEADLINE_MS", "");
    let (_server, address) = Process::serve(command.args(["--port", "0", "--MAX_BODY_BYTES=4"]));
    let status = |body| Client::connect(address).send(post("/echo", body)).response().status;
    assert_eq!((status("four"), status("five!")), (200, 413));
}

#[test]
fn each_address_gets_a_start_up_line_with_the_time_and_the_pid() {
    let (mut server, first) = Process::serve(lastcall().env("LISTEN", "127.0.0.1:0, 0"));
    let line = server.wait_for("listening on");
    assert!(!line.contains(&format!("{first} ")), "{line}");
    assert_has(&line, &format!("(pid {})", server.id()));
    assert_has(&line.replace(|c: char| c.is_ascii_digit(), "0"), "00:00:00.000Z INFO");
}

#[test]
fn the_default_dependency_tree_is_ten_crates() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    let tree = output(cargo.args("tree --offline -p lastcall -e normal --prefix none".split(' ')));
    let crates: BTreeSet<_> = tree.lines().skip(1).map(|it| it.trim_end_matches(" (*)")).collect();
    assert_eq!(crates.len(), 10, "{crates:#?}");
}
