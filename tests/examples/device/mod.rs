//! The admin service in `examples/device`, over HTTPS, with a real browser and with curl.

mod firmware;
mod sessions;
mod webdriver;

use std::fs::{self, Permissions};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use webdriver::Page;

use crate::ext::tls::authority::{Authority, serve_https};
use crate::support::process::{Process, example, output_of};

const PASSWORD: &str = "sésame & co";

fn configure(ca: &Authority, command: Command) -> Command {
    let mut command = ca.configure(command);
    command.current_dir(&ca.0.0).env("PATH", std::env::var_os("PATH").unwrap());
    command.env("ADMIN_PASSWORD", PASSWORD).env("FLASH", "flash");
    command.env("UPDATER", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/device/updater.sh"));
    command
}

struct Device {
    server: Process,
    address: SocketAddr,
    ca: Authority,
}

impl Device {
    fn start(change: impl FnOnce(&Authority, &mut Command)) -> Device {
        let ca = Authority::new();
        let mut command = configure(&ca, example("device"));
        change(&ca, &mut command);
        let (server, address) = serve_https(&mut command);
        Device { server, address, ca }
    }

    /// The script can wait for the test with `cat go-on`, which is a FIFO.
    fn with_updater(script: &str) -> Device {
        Device::start(|ca, command| {
            ca.write("updater", format!("#!/bin/sh -e\n{script}"));
            fs::set_permissions(ca.path("updater"), Permissions::from_mode(0o755)).unwrap();
            run(ca, "mkfifo", &["go-on"]);
            command.env("UPDATER", "./updater").env("SHUTDOWN_TIMEOUT_MS", "300");
        })
    }

    fn url(&self, path: &str) -> String {
        format!("https://localhost:{}/{path}", self.address.port())
    }

    fn browse(&self) -> Page {
        let page = Page::open(&self.url(""));
        page.submit("#login", "password", PASSWORD);
        page
    }

    fn curl(&self, path: &str, arguments: &[&str]) -> Command {
        let mut curl = self.ca.curl();
        curl.current_dir(&self.ca.0.0).args(["-b", "jar"]).args(arguments);
        curl.arg(self.url(&format!("api/{path}")));
        curl
    }

    #[track_caller]
    fn expect_ok(&self, path: &str, arguments: &[&str]) {
        let output = output_of(self.curl(path, arguments).arg("--fail-with-body"));
        assert!(output.status.success(), "{output:?}");
    }

    fn log_in(&self) {
        self.expect_ok(
            "login",
            &["-c", "jar", "--data-urlencode", &format!("password={PASSWORD}")],
        );
    }

    fn refusal(&self, path: &str, arguments: &[&str]) -> String {
        let output = output_of(&mut self.curl(path, arguments));
        let page: Value = serde_json::from_slice(&output.stdout).expect("an error in JSON");
        assert!(page["id"].is_string(), "{page}");
        page["error"].as_str().unwrap().to_owned()
    }

    fn watch_progress(&self) -> Process {
        let mut progress = Process::spawn(&mut self.curl("firmware/progress", &["-N", "-i"]));
        progress.wait_for("200 OK");
        progress
    }
}

fn run(ca: &Authority, program: &str, arguments: &[&str]) {
    let output = output_of(Command::new(program).args(arguments).current_dir(&ca.0.0));
    assert!(output.status.success(), "{output:?}");
}
