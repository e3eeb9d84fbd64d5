//! Runs each test in a process of its own. The `#[test]` of `tests/isolate` calls this first.
//!
//! From its fork to its exec, a child holds a copy of every descriptor of its parent. If tests
//! shared a process, a socket that one closed while another started a child would stay open: no FIN
//! would be sent, and a listener would go on listening.

use std::env;
use std::process::Command;

/// With this, a test has the process to itself already. It is also the way to use a debugger.
pub const ONE_AT_A_TIME: &str = "--test-threads=1";

/// Starts this program again for one test, and fails if that does. `false` means: run it here.
pub fn ran_in_a_child(module: &str, function: &str) -> bool {
    if env::args().any(|argument| argument == ONE_AT_A_TIME) {
        return false;
    }
    let path = format!("{module}::{function}");
    let (_crate, name) = path.split_once("::").unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([name, "--exact", "--include-ignored", "--nocapture", ONE_AT_A_TIME]);
    let output = child.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    print!("{stdout}{stderr}");
    // A name that matched no test would also end with success.
    let has_passed = output.status.success() && stdout.contains("ok. 1 passed");
    assert!(has_passed, "the test's process failed, with {}", output.status);
    true
}
