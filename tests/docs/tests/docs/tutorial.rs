//! Does the tutorial as a reader would, block by block, in an empty folder beside the checkout.
//!
//! | A block of | Is |
//! |---|---|
//! | `rust`, `toml` | A whole file, named in the comment on its first line |
//! | `sh` | Commands that must succeed. `cargo run` is left running |
//! | `console` | Commands after `$`, each with all that it prints |
//! | `text` | Lines that the running service logs, in order. `^C` is a Ctrl-C, and the exit code must be 0 |

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use process_rig::{Process, Signal};

use crate::page::{Block, Page};
use crate::root;

pub const PAGE: &str = "docs/tutorial.md";

/// Long enough to build lastcall on a busy machine.
const BUILD_TIMEOUT: Duration = Duration::from_secs(600);
const LOG_TIMEOUT: Duration = Duration::from_secs(30);

#[test]
#[ignore = "needs curl"]
fn the_tutorial_works_from_an_empty_folder() {
    let folder = tempfile::tempdir().unwrap();
    symlink(root(), folder.path().join("lastcall")).unwrap();
    let mut reader = Reader { folder: folder.path().to_owned(), ..Reader::default() };
    for block in Page::read(PAGE).blocks {
        // Shown if the test fails, when the last one is the block at fault.
        println!("at {}", block.place());
        reader.follow(&block);
    }
    reader.check_answer();
    assert!(reader.service.is_none(), "the page leaves the service running");
    assert!(reader.passed_tests > 0, "the page ran no test");
}

#[derive(Default)]
struct Reader {
    folder: PathBuf,
    service: Option<Service>,
    /// The latest `console` command and what it should print. If a log follows that has lines
    /// before its Ctrl-C, the command goes on running, so that the signal finds it in flight.
    pending: Option<(Process, String)>,
    passed_tests: usize,
}

struct Service {
    process: Process,
    address: SocketAddr,
    next_log_line: usize,
}

impl Reader {
    fn follow(&mut self, block: &Block) {
        if block.language != "text" || block.text.starts_with("^C") {
            self.check_answer();
        }
        match &*block.language {
            "rust" | "toml" => self.write_file(&block.text),
            "sh" => block.text.lines().for_each(|line| self.run(line)),
            "console" => {
                format!("\n{}", block.text).split("\n$ ").skip(1).for_each(|it| self.ask(it))
            }
            "text" => self.watch_log(&block.text),
            other => panic!("the test cannot follow a block of `{other}`"),
        }
    }

    fn write_file(&self, text: &str) {
        let name = text.lines().next().unwrap().trim_start_matches(['/', '#', ' ']);
        let is_a_name = name.ends_with(".rs") || name == "Cargo.toml";
        assert!(is_a_name, "the first line must name the file, as in `// src/main.rs`");
        fs::write(self.folder.join(name), text).unwrap();
        if name == "Cargo.toml" {
            // So that a new release of a dependency cannot fail this test.
            fs::copy(root().join("Cargo.lock"), self.folder.join("Cargo.lock")).unwrap();
        }
    }

    fn run(&mut self, line: &str) {
        if let Some(folder) = line.strip_prefix("cd ") {
            self.folder.push(folder);
        } else if line.ends_with("cargo run") {
            assert!(self.service.is_none(), "the page has not stopped the last service");
            let process = self.spawn(&format!("exec env PORT=0 {line}"));
            let address = process.log.wait_for_address(BUILD_TIMEOUT).unwrap();
            assert_no_warning(&process.log.text());
            self.service = Some(Service { process, address, next_log_line: 0 });
        } else {
            let process = self.spawn(line);
            let exit = process.wait(BUILD_TIMEOUT).expect("the command did not end");
            let output = process.log.text();
            assert!(exit.status.success(), "`{line}` failed:\n{output}");
            assert_no_warning(&output);
            self.passed_tests += output.matches(" ... ok").count();
        }
    }

    fn ask(&mut self, exchange: &str) {
        self.check_answer();
        let (command, answer) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let mut command = command.replace("curl ", "curl --silent --noproxy '*' ");
        if command.contains("localhost:3800") {
            let service = self.service.as_ref().expect("the service is not running");
            command = command.replace("localhost:3800", &service.address.to_string());
        }
        self.pending = Some((self.spawn(&command), answer.to_owned()));
    }

    fn check_answer(&mut self) {
        let Some((process, answer)) = self.pending.take() else { return };
        process.wait(LOG_TIMEOUT).expect("the command did not end");
        assert_eq!(timeless_lines(&process.log.text()), timeless_lines(&answer));
    }

    fn watch_log(&mut self, text: &str) {
        let service = self.service.as_mut().expect("the service is not running");
        for line in text.lines() {
            match line {
                "^C" => service.process.child.signal_group(Signal::INT).unwrap(),
                _ => service.wait_for(line),
            }
        }
        if text.contains("^C") {
            let exit = service.process.wait(LOG_TIMEOUT).expect("the service did not end");
            assert!(exit.status.success(), "{}:\n{}", exit.status, service.process.log.text());
            self.service = None;
        }
    }

    fn spawn(&self, line: &str) -> Process {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&self.folder);
        shell
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("RUST_LOG")
            .env("CARGO_TERM_COLOR", "never");
        Process::spawn(&mut shell).unwrap()
    }
}

impl Service {
    /// Waits for a line like `line`. Its numbers may differ, as ports, pids and times do.
    fn wait_for(&mut self, line: &str) {
        let words = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
        let log = &self.process.log;
        loop {
            let next = log.wait_from(self.next_log_line, "", LOG_TIMEOUT);
            let (number, next) = next.unwrap_or_else(|_| panic!("no `{line}` in:\n{}", log.text()));
            self.next_log_line = number + 1;
            if words(&next).contains(&words(line)) {
                return;
            }
        }
    }
}

/// The `Date` header that `curl -i` shows is never the page's.
fn timeless_lines(text: &str) -> Vec<&str> {
    text.trim_end()
        .lines()
        .map(|line| if line.starts_with("Date: ") { "Date:" } else { line })
        .collect()
}

/// A newcomer cannot tell a harmless warning from a mistake of their own.
fn assert_no_warning(output: &str) {
    assert!(!output.contains("--> src/") && !output.contains("--> tests/"), "{output}");
}
