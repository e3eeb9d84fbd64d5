//! The settings for serving a folder reach the files. What each does is tested in `ext::files`.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::options::options;
use crate::lifecycle::rig::Service;
use crate::support::assert_has;
use crate::support::client::{Client, Response};
use crate::support::folder::Folder;
use crate::support::process::{Process, lastcall};

pub(super) const FILE_SETTINGS: [&str; 9] = [
    "SPA",
    "NOT_FOUND_PAGE",
    "CLEAN_URLS",
    "LISTING",
    "PRECOMPRESSED",
    "IMMUTABLE",
    "MEDIA_TYPES",
    "OUTSIDE_LINKS",
    "SENDFILE",
];

/// Each file holds its own name.
fn site() -> Folder {
    let parent = Folder::new();
    fs::create_dir_all(parent.join("public/assets")).unwrap();
    let pages = ["index.html", "404.html", "about.html", "../outside.txt"];
    for name in
        pages.into_iter().chain(["assets/a.js", "assets/a.js.gz", "b.one", "c.two", "d.three"])
    {
        fs::write(parent.join("public").join(name), name).unwrap();
    }
    symlink("../outside.txt", parent.join("public/link")).unwrap();
    parent
}

fn serving(site: &Folder) -> Command {
    let mut command = lastcall();
    command.arg(site.join("public"));
    command
}

fn flag_of(name: &str) -> String {
    format!("--{}", name.to_lowercase().replace('_', "-"))
}

fn navigate(command: &mut Command, target: &str) -> Response {
    let (_server, address) = Process::serve(command);
    let headers = "Accept: text/html\r\nSec-Fetch-Mode: navigate\r\nAccept-Encoding: gzip";
    Client::connect(address).send(format!("GET {target} HTTP/1.0\r\n{headers}\r\n\r\n")).response()
}

#[test]
fn each_switch_is_off_until_its_flag_or_its_variable_turns_it_on() {
    let site = site();
    for (name, target, text) in [
        ("SPA", "/users/7", "index.html"),
        ("NOT_FOUND_PAGE", "/missing", "404.html"),
        ("CLEAN_URLS", "/about", "about.html"),
        ("LISTING", "/assets/", "a.js"),
        ("PRECOMPRESSED", "/assets/a.js", "a.js.gz"),
        ("OUTSIDE_LINKS", "/link", "outside.txt"),
    ] {
        let is_on = |command: &mut Command| navigate(command, target).text().contains(text);
        assert!(!is_on(&mut serving(&site)), "{name}");
        assert!(is_on(serving(&site).arg(flag_of(name))), "{name}");
        assert!(is_on(serving(&site).env(format!("LASTCALL_{name}"), "true")), "{name}");
        assert!(!is_on(serving(&site).env(name, "true")), "the bare {name}");
    }
}

#[test]
fn a_list_takes_commas_and_repeats_and_its_flags_replace_its_variable() {
    let (site, mut command) = (site(), lastcall());
    command
        .args(["--immutable", "*.one, *.two", "--immutable=*.three"])
        .env("LASTCALL_IMMUTABLE", "/assets/");
    command.args(["--media-types", "one=a/one, two = a/two,", "--media-types=three=a/three"]);
    let (_server, address) = Process::serve(command.env("LASTCALL_ROOT", site.join("public")));
    let mut client = Client::connect(address);
    for (target, media_type) in [("/b.one", "a/one"), ("/c.two", "a/two"), ("/d.three", "a/three")]
    {
        let response = client.get(target);
        assert_eq!(response.header("content-type"), Some(media_type));
        assert_has(response.header("cache-control").unwrap(), "immutable");
    }
    assert_eq!(client.get("/assets/a.js").header("cache-control"), Some("no-cache"));
}

#[test]
fn with_no_folder_each_is_an_error() {
    for name in FILE_SETTINGS {
        let variable = format!("LASTCALL_{name}");
        for command in [lastcall().args([&flag_of(name), "1"]), lastcall().env(variable, "1")] {
            assert_has(&Process::spawn(command).expect_exit(2), &format!("{name} needs a folder"));
        }
    }
}

#[test]
fn a_bad_value_is_an_error() {
    let site = site();
    for name in FILE_SETTINGS.into_iter().filter(|&name| name != "IMMUTABLE") {
        let (flag, variable) = (format!("{}=a=b", flag_of(name)), format!("LASTCALL_{name}"));
        for command in [serving(&site).arg(flag), serving(&site).env(variable, "a=b")] {
            assert_has(
                &Process::spawn(command).expect_exit(2),
                &format!("{name} cannot be \"a=b\""),
            );
        }
    }
}

#[test]
fn a_bare_variable_publishes_nothing_and_the_log_says_so() {
    let site = site();
    let mut command = lastcall();
    command.env("ROOT", site.join("public")).env("FAULTS", "1").env("LISTING", "its own");
    let (mut server, address) = Process::serve(&mut command);
    server.wait_for_all(&["use --root or LASTCALL_ROOT", "variable FAULTS", "variable LISTING"]);
    for target in ["/about.html", "/panic"] {
        assert_eq!(Client::connect(address).get(target).status, 404, "{target}");
    }
}

#[test]
fn metrics_are_only_at_the_status_address_which_a_probe_asks_and_a_restart_keeps() {
    let site = site();
    let mut service = Service::start(&site, serving(&site).args(["--status-listen", "0"]));
    let status = service.log.next_address();
    for _generation in 0..2 {
        assert_eq!(["/metrics", "/readyz"].map(|it| service.get(it).status), [404, 200]);
        assert_eq!(Client::connect(status).get("/about.html").status, 404);
        let metrics = Client::connect(status).get("/metrics");
        assert!(
            metrics.text().lines().any(|it| it.contains("requests_total") && it.ends_with(" 1"))
        );
        let mut probe = lastcall();
        probe.args(["probe", "/metrics"]).env("STATUS_LISTEN", status.to_string());
        Process::spawn(&mut probe).expect_exit(0);
        service.restart();
    }
    service.stop();
}

#[test]
fn a_cache_control_header_takes_the_place_of_the_files_own() {
    let site = site();
    let mut command = serving(&site);
    command.args(["-H", "cache-control: max-age=60", "--immutable", "/assets/"]);
    let (mut server, address) = Process::serve(&mut command);
    server.wait_for("IMMUTABLE has no effect");
    for target in ["/", "/assets/a.js", "/missing"] {
        let mut headers = Client::connect(address).get(target).headers;
        headers.retain(|(name, _)| name.eq_ignore_ascii_case("cache-control"));
        assert_eq!(headers, [("cache-control".into(), "max-age=60".into())], "{target}");
    }
}

#[test]
fn a_balancers_options_check_succeeds() {
    let site = site();
    let (_server, address) = Process::serve(&mut serving(&site));
    assert_eq!(
        ["/", "*", "/readyz"].map(|target| options(address, target).status),
        [204, 204, 200]
    );
}

#[test]
fn the_log_can_say_why_a_file_was_refused() {
    let site = site();
    let (mut server, address) =
        Process::serve(serving(&site).env("RUST_LOG", "info,lastcall::files=debug"));
    assert_eq!(Client::connect(address).get("/link").status, 404);
    assert_has(&server.wait_for("DEBUG"), "link");
}
