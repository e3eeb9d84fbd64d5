//! A real, headless Chromium. The page does the work in a script, and tells the test by
//! `console.log`, so no driver is needed.

use std::process::Command;

use super::after;
use super::folder::Folder;
use super::process::Process;

const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    // Puts the page's console in the log.
    "--enable-logging=stderr",
    // The tests' certificates are self-signed.
    "--ignore-certificate-errors",
    // It is to reach nothing but loopback.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
];

/// Dropping it ends the browser, and prints its log if the test is failing.
pub struct Browser {
    process: Process,
    _profile: Folder,
}

impl Browser {
    /// Starts the `chromium` on the `PATH` at `url`, with no cookies and an empty cache.
    pub fn open(url: &str) -> Browser {
        let profile = Folder::new();
        let mut command = Command::new("chromium");
        command.args(flags(&profile));
        // It is killed, so it cannot tidy up after itself.
        command.env("TMPDIR", &profile.0);
        Browser { process: Process::spawn(command.arg(url)), _profile: profile }
    }

    /// Waits for the next one-line `console.log` that begins with `start`, and returns the rest of it.
    #[track_caller]
    pub fn wait_for(&mut self, start: &str) -> String {
        let start = format!("] \"{start}");
        let line = self.process.wait_for(&start);
        after(&line, &start).rsplit_once("\", source: ").expect("a message of one line").0.into()
    }
}

pub fn flags(profile: &Folder) -> Vec<String> {
    let usual = FLAGS.into_iter().chain(is_root().then_some("--no-sandbox")).map(String::from);
    usual.chain([format!("--user-data-dir={}", profile.0.display())]).collect()
}

fn is_root() -> bool {
    super::process::output_of(Command::new("id").arg("-u")).stdout == b"0\n"
}
