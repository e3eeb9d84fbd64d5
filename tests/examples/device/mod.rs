//! The admin service in `examples/device`, over HTTPS, with a real browser and with curl.

mod webdriver;

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use webdriver::Page;

use crate::ext::tls::authority::{Authority, serve_https};
use crate::support::process::{Process, example, output_of};
use crate::support::pty::Pty;
use crate::support::{assert_has, uninterrupted};

const PASSWORD: &str = "sésame & co";
const IMAGE_BYTES: u64 = 200_000_000;

/// It stops after six of ten blocks, until the test writes to the FIFO `go-on`.
const UPDATER: &str = r#"#!/bin/sh -e
for block in 1 2 3 4 5 6 7 8 9 10; do
  [ $block != 7 ] || cat go-on
  head -c 20000000 >>flash
  echo "wrote block $block"
done
"#;

fn device(ca: &Authority) -> Command {
    let mut command = ca.configure(example("device"));
    command.current_dir(&ca.0.0).env("PATH", std::env::var_os("PATH").unwrap());
    command.env("ADMIN_PASSWORD", PASSWORD).env("FLASH", "flash");
    command.env("UPDATER", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/device/updater.sh"));
    command
}

fn log_in(address: SocketAddr) -> Page {
    let page = Page::open(&format!("https://localhost:{}/", address.port()));
    page.submit("#login", "password", PASSWORD);
    page
}

fn run(ca: &Authority, program: &str, arguments: &[&str]) {
    let output = output_of(Command::new(program).args(arguments).current_dir(&ca.0.0));
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "needs chromium, chromedriver and openssl"]
fn a_browsers_upload_is_installed_whole_though_sigterm_comes_in_the_middle() {
    let (ca, name) = (Authority::new(), "v2 \"final\"; <b>é.bin");
    let mut random = File::open("/dev/urandom").unwrap().take(IMAGE_BYTES);
    io::copy(&mut random, &mut File::create(ca.path(name)).unwrap()).unwrap();
    ca.write("updater", UPDATER);
    fs::set_permissions(ca.path("updater"), Permissions::from_mode(0o755)).unwrap();
    run(&ca, "mkfifo", &["go-on"]);
    let settings = [("UPDATER", "./updater"), ("SHUTDOWN_TIMEOUT_MS", "300")];
    let (mut server, address) = serve_https(device(&ca).envs(settings));
    let page = log_in(address);
    page.submit("#network", "hostname", "kitchen");
    page.wait_for_text("#status", "saved");
    let before = server.peak_kib();

    page.submit("#firmware", "image", ca.path(name).to_str().unwrap());
    page.wait_for_text("#progress", &format!("installing {name}\n"));
    page.wait_for_text("#progress", "wrote block 6");
    server.signal("TERM");
    // The third report comes after the usual deadline, and after the watchdog's second too.
    (0..3).for_each(|_| _ = server.wait_for("waiting for: critical section"));
    let growth = server.peak_kib() - before;
    ca.write("go-on", "");

    page.wait_for_text("#progress", "wrote block 10\nthe update is done\n");
    page.wait_for_text("#status", "uploaded");
    assert_has(&server.expect_exit(0), "\"POST /api/firmware\" 202");
    run(&ca, "cmp", &[name, "flash"]);
    assert!(growth < 2048, "the upload grew the process by {growth} KiB");
}

#[test]
#[ignore = "needs chromium, chromedriver and openssl"]
fn the_page_shows_errors_and_talks_to_the_serial_port() {
    let ca = Authority::new();
    // On a thread of its own, since a thread that has opened one starts no child.
    let Pty { port, device: mut cable } = std::thread::spawn(Pty::open).join().unwrap();
    let path = fs::read_link(format!("/proc/self/fd/{}", port.as_raw_fd())).unwrap();
    let (server, address) = serve_https(device(&ca).env("SERIAL_PORT", path));
    let page = log_in(address);
    page.submit("#network", "address", "192.168.1.300");
    page.wait_for_text("#status", "address: invalid IPv4 address");

    cable.write_all("prêt\n".as_bytes()).unwrap();
    page.submit("#serial", "line", "AT");
    page.wait_for_text("#console", "prêt");
    server.signal("TERM");
    server.expect_exit(0);
    let mut heard = [0; 16];
    let count = uninterrupted(|| cable.read(&mut heard)).unwrap();
    assert_eq!(&heard[..count], b"AT\r");
}

#[test]
#[ignore = "needs curl and openssl"]
fn the_api_refuses_in_json_and_an_upload_that_is_cut_is_never_installed() {
    let ca = Authority::new();
    let (mut server, address) = serve_https(&mut device(&ca));
    let curl = |path: &str, arguments: &[&str]| {
        let mut curl = ca.curl();
        curl.current_dir(&ca.0.0).args(["-b", "jar", "-c", "jar"]).args(arguments);
        curl.arg(format!("https://localhost:{}/api/{path}", address.port()));
        curl
    };
    let refusal = |path: &str, arguments: &[&str]| {
        let page: Value =
            serde_json::from_slice(&output_of(&mut curl(path, arguments)).stdout).unwrap();
        assert!(page["id"].is_string(), "{page}");
        page["error"].as_str().unwrap().to_owned()
    };
    ca.write("image", vec![7; 5_000_000]);
    assert_eq!(refusal("firmware", &["-F", "image=@image"]), "log in first");
    let password = format!("password={PASSWORD}");
    assert_eq!(output_of(&mut curl("login", &["--data-urlencode", &password])).stdout, b"");
    assert_has(&refusal("network", &["-H", "Origin: https://localhost:1"]), "own page");
    assert_has(&refusal("firmware", &[]), "allows only POST");
    assert_eq!(refusal("firmware", &["-F", "note=none"]), "choose an image");

    let mut progress = Process::spawn(&mut curl("firmware/progress", &["-N", "-i"]));
    progress.wait_for("200 OK");
    let slow =
        Process::spawn(&mut curl("firmware", &["-F", "image=@image", "--limit-rate", "100k"]));
    progress.wait_for("installing image");
    assert_eq!(refusal("firmware", &["-F", "image=@image"]), "an update is running");
    drop(slow);
    progress.wait_for("the update failed");
    server.wait_for("cut:client_left");
    assert!(!ca.path("flash").exists());

    assert_eq!(output_of(&mut curl("firmware", &["-F", "image=@image"])).stdout, b"");
    progress.wait_for("the update is done");
    run(&ca, "cmp", &["image", "flash"]);
    output_of(&mut curl("logout", &["-d", ""]));
    assert_eq!(refusal("network", &[]), "log in first");
    assert_eq!(refusal("login", &["-d", "password=guess"]), "that is not the password");
    server.signal("TERM");
    server.expect_exit(0);
}
