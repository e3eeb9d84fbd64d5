//! `lastcall --root`.

use std::fs;
use std::process::Command;

use super::sending::get_range;
use super::site::{Site, pattern};
use crate::http::rig::FLOOD_BYTES;
use crate::support::assert_has;
use crate::support::client::{Client, Response, get};
use crate::support::process::{Process, lastcall, lastcall_under};

#[test]
fn a_root_replaces_the_demo_routes_and_keeps_the_probes() {
    let site = Site::with(&["index.html", "readyz"]);
    let (_server, address) = Process::serve(lastcall().current_dir(&site.root).arg("--root=."));
    let mut client = Client::connect(address);
    for (target, text) in [("/", "index.html"), ("/readyz", "ready"), ("/livez", "alive")] {
        assert_eq!(client.get(target).text(), text);
    }
    assert_eq!(client.get("/slow").status, 404);
}

#[test]
fn the_debug_log_says_why_a_file_is_refused() {
    let site = Site::with(&["../secret", ".env", "bare/a"]);
    site.link("out", "../secret");
    site.link("env", ".env");
    let settings = [("RUST_LOG", "info,lastcall::files=debug")];
    let (mut server, address) =
        Process::serve(lastcall().envs(settings).env("LASTCALL_ROOT", &site.root));
    let mut client = Client::connect(address);
    for (target, why) in [
        ("/out", "\"out\" is not served: a symlink leads outside the root"),
        ("/env", "a symlink leads to a dotfile"),
        ("/.env", "starts with a dot"),
        ("/bare/", "no folder with an index.html"),
    ] {
        assert_eq!(client.get(target).status, 404);
        server.wait_for(why);
    }
}

#[test]
fn a_root_that_is_a_file_exits_2() {
    let site = Site::with(&["file"]);
    let log =
        Process::spawn(lastcall().env("LASTCALL_ROOT", site.root.join("file"))).expect_exit(2);
    assert_has(&log, "it takes the path of a folder");
}

#[test]
fn browsers_that_outnumber_the_descriptors_all_get_their_files() {
    let site = Site::with(&["large"]);
    site.open("large").set_len(1 << 30).unwrap();
    let mut command = lastcall_under(&["sh", "-c", r#"ulimit -n 128 && exec "$0" "$@""#]);
    let (_server, address) = Process::serve(command.arg(&site.root).env("IDLE_GRACE_MS", "250"));
    let visit = |request: String, status| {
        let mut client = Client::connect(address);
        let head = Response::read_head(&mut client.send(request).stream).unwrap();
        assert_eq!(head.status, status);
        client
    };
    let _idle = Vec::from_iter((0..150).map(|_| visit(get_range("/large", "0-9"), 206)));
    // As many as it has places for, each of which keeps its file open.
    let _busy = Vec::from_iter((0..32).map(|_| visit(get("/large"), 200)));
}

#[test]
fn with_no_descriptor_left_the_answer_is_503() {
    const DESCRIPTORS: usize = 64;
    let site = Site::with(&["small", "large"]);
    site.open("large").set_len(1 << 30).unwrap();
    let (server, address) = Process::serve(lastcall().arg(&site.root));
    server.limit_descriptors(DESCRIPTORS);
    // Each download that nobody reads keeps its file open.
    let mut clients = Vec::from_iter((0..DESCRIPTORS / 2).map(|_| Client::connect(address)));
    clients.iter_mut().for_each(|client| assert_eq!(client.get("/livez").status, 200));
    let refusal = clients
        .iter_mut()
        .map(|client| Response::read_head(&mut client.send(get("/large")).stream).unwrap())
        .find(|head| head.status != 200)
        .expect("a refusal");
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, Some("1")));
}

#[test]
fn a_listing_is_whole_or_503_as_descriptors_run_out() {
    let site = Site::with(&["report.txt"]);
    let (server, address) = Process::serve(lastcall().arg(&site.root).arg("--listing"));
    server.limit_descriptors(32);
    // Each client that stays takes one more descriptor.
    let mut clients = Vec::new();
    loop {
        let mut client = Client::connect(address);
        let page = client.get("/");
        if page.status == 503 {
            break;
        }
        assert_has(page.text(), "report.txt");
        clients.push(client);
    }
    assert!(!clients.is_empty());
}

#[test]
#[ignore = "needs curl"]
fn curl_resumes_a_cut_download_and_the_bytes_match() {
    let (site, contents) = (Site::with(&[]), pattern(FLOOD_BYTES));
    site.write("image.iso", &contents);
    let copy = site.root.with_file_name("copy.iso");
    let curl = |address| {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--noproxy", "*", "--fail", "--verbose", "--no-progress-meter"]);
        curl.args(["--continue-at", "-", "--output"]).arg(&copy);
        curl.arg(format!("http://{address}/image.iso"));
        curl
    };

    let (server, address) = Process::serve(lastcall().env("LASTCALL_ROOT", &site.root));
    let mut first = Process::spawn(curl(address).args(["--limit-rate", "2M"]));
    first.wait_for("bytes data]");
    drop(server);
    let (code, log) = first.wait();
    let kept = fs::metadata(&copy).unwrap().len() as usize;
    assert!(code != Some(0) && (1..FLOOD_BYTES).contains(&kept), "{kept} bytes after:\n{log}");

    let (_server, address) = Process::serve(lastcall().env("LASTCALL_ROOT", &site.root));
    let log = Process::spawn(&mut curl(address)).expect_exit(0);
    assert_has(&log, &format!("Content-Range: bytes {kept}-"));
    assert!(fs::read(&copy).unwrap() == contents);
}
