//! The grader, run on the starters, on each stage's solution, and on servers with one fault each.

#![cfg(target_os = "linux")]

mod wrong_python;
mod wrong_rust;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use process_rig::Signal;
use serde_json::Value;
use tempfile::TempDir;

const LAB: &str = env!("CARGO_BIN_EXE_lab");
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../..");

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output));
    String::from_utf8(output.stdout).unwrap()
}

fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

fn start(starter: &str, folder: &Path) -> Command {
    let mut command = Command::new(format!("{ROOT}/examples/lab/start"));
    command.arg(starter).arg(folder);
    command
}

/// The copies share a target folder, where Cargo tells them apart only by their names.
fn rust_starter(name: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut start("rust", folder.path()));
    let manifest = folder.path().join("Cargo.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("my-server", name))
        .unwrap();
    folder
}

fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("lab")
}

/// Builds every program inside a copy of the starter, outside this workspace, as a student would.
fn program(name: &str) -> String {
    static BUILT: OnceLock<()> = OnceLock::new();
    BUILT.get_or_init(|| {
        let folder = rust_starter("solutions");
        let bin = folder.path().join("src/bin");
        fs::create_dir(&bin).unwrap();
        let derive = format!("{ROOT}/examples/lab/solutions/derive");
        let solution = |stage: u8| succeed(Command::new(&derive).arg(stage.to_string()));
        for stage in 1..=9 {
            let source = solution(stage);
            fs::write(
                bin.join(format!("stage{stage}.rs")),
                format!("#![deny(warnings)]\n{source}"),
            )
            .unwrap();
        }
        for &(name, stage, right, wrong) in wrong_rust::FAULTS {
            assert_eq!(solution(stage).matches(right).count(), 1, "{name}");
            fs::write(bin.join(format!("{name}.rs")), solution(stage).replace(right, wrong))
                .unwrap();
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet"]).current_dir(&folder).env("CARGO_INCREMENTAL", "0");
        succeed(cargo.env("CARGO_TARGET_DIR", target_dir()));
    });
    format!("'{}'", target_dir().join("debug").join(name).display())
}

/// The grader's exit code, and all that it printed.
fn grade(args: &[&str]) -> (i32, String) {
    let mut lab = Command::new(LAB);
    let output = lab.args(args).env("CARGO_TARGET_DIR", target_dir()).output().unwrap();
    (output.status.code().unwrap(), text(&output))
}

/// The report at the start of `text`. What the grader wrote to stderr comes after it.
fn json(text: &str) -> Value {
    serde_json::Deserializer::from_str(text).into_iter().next().unwrap().unwrap()
}

/// The grader stops at the first failure, so all before it have passed.
#[track_caller]
fn expect_failure(args: &[&str], parts: &[&str]) {
    let (code, text) = grade(args);
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(code == 1 && parts.iter().all(|part| words.contains(part)), "{parts:?} in:\n{text}");
}

/// Runs one stage only. A wrong server may fail other checks too, so none stops the run.
#[track_caller]
fn expect_caught(server: &str, stage: u8, parts: &[&str]) {
    expect_failure(&[&format!("--stage={stage}"), "--all", "--patience-ms=2500", server], parts);
}

#[track_caller]
fn expect_success(args: &[&str]) {
    let (code, text) = grade(args);
    assert_eq!(code, 0, "{text}");
}

macro_rules! solutions {
    ($($name:ident fails $next:literal at $check:literal,)*) => {
        mod passes_its_stage_and_fails_the_next {
            $(#[test]
            fn $name() {
                let parts = [concat!("FAIL ", $check), concat!("first failure is in stage ", $next)];
                super::expect_failure(&[&super::program(stringify!($name))], &parts);
            })*
        }
    };
}

solutions! {
    stage1 fails 2 at "a silent client holds nobody up",
    stage2 fails 3 at "a head may come in pieces",
    stage3 fails 4 at "/slow answers after its time",
    stage4 fails 5 at "SIGTERM ends it with code 0",
    stage5 fails 6 at "a half-sent request is answered",
    stage6 fails 7 at "a handshake under way is not reset",
    stage7 fails 8 at "the deadline ends it with code 1",
    stage8 fails 9 at "every client is answered or refused",
}

#[test]
fn mini_passes_every_check_and_the_json_says_so() {
    let (code, text) = grade(&["--json", &program("stage9")]);
    let report = json(&text);
    assert_eq!((code, &report["passed"]), (0, &Value::Bool(true)), "{text}");
    assert_eq!((report["score"].as_u64(), report["max_score"].as_u64()), (Some(38), Some(38)));
}

#[test]
fn every_check_has_a_wrong_server() {
    let report = json(&grade(&["--json", "false"]).1);
    for stage in report["stages"].as_array().unwrap() {
        for check in stage["checks"].as_array().unwrap() {
            let name = check["name"].as_str().unwrap();
            assert!([wrong_rust::CHECKS, wrong_python::CHECKS].concat().contains(&name), "{name}");
        }
    }
}

#[test]
#[ignore = "needs python3"]
fn python_passes_every_check() {
    expect_success(&[&format!("python3 '{ROOT}/examples/lab/solutions/server.py'")]);
}

#[test]
#[ignore = "needs node"]
fn node_passes_all_but_the_last_stage() {
    let server = format!("node '{ROOT}/examples/lab/solutions/server.mjs'");
    expect_failure(
        &[&server],
        &["37 of 38 checks passed", "Node has no way", "first failure is in stage 9"],
    );
}

/// What a student sees first: a starter that runs, and a failure that says all four things.
fn expect_first_failure(folder: TempDir) {
    let header = format!("` in {} Stage 1", folder.path().canonicalize().unwrap().display());
    let parts = [
        &header,
        r#"Sent "GET / HTTP/1.1\r\n"#,
        "Expected a response with status 200",
        "Came silence for 500ms",
        "Think about Your server sent nothing",
        "| listening on http://127.0.0.1:",
        "docs/lab/1-answer.md If that stage passed before",
    ];
    expect_failure(&["--patience-ms=500", "--dir", folder.path().to_str().unwrap()], &parts);
}

#[test]
fn the_rust_starter_runs_and_fails_stage_1() {
    expect_first_failure(rust_starter("untouched"));
}

#[test]
#[ignore = "needs node"]
fn the_node_starter_runs_and_fails_stage_1() {
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut start("Node", folder.path()));
    expect_first_failure(folder);
}

#[test]
#[ignore = "needs python3"]
fn the_python_starter_runs_and_fails_stage_1() {
    let folder = tempfile::tempdir().unwrap();
    succeed(&mut start("python", folder.path()));
    expect_first_failure(folder);
}

#[test]
fn a_students_work_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let work = folder.path().join("server.mjs");
    fs::write(&work, "mine").unwrap();
    for starter in ["node", "rust"] {
        let output = start(starter, folder.path()).output().unwrap();
        assert!(!output.status.success() && text(&output).contains("is not empty"));
        assert!(text(&output).contains(&format!("make lab STARTER={starter} DIR=")));
    }
    assert_eq!(fs::read_to_string(work).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_compile_error_is_quoted_once_and_scores_nothing() {
    let folder = rust_starter("broken");
    fs::write(folder.path().join("src/main.rs"), "fn main() { oops }").unwrap();
    let (code, text) = grade(&["--json", "--dir", folder.path().to_str().unwrap()]);
    let report = json(&text);
    let checks = &report["stages"][0]["checks"];
    assert_eq!((code, report["score"].as_u64()), (1, Some(0)));
    assert!(checks[0]["failure"]["output"].as_str().unwrap().contains("oops"), "{text}");
    assert_eq!(checks[1]["result"], "not run");
}

#[test]
fn a_server_that_does_not_come_up_is_told_why() {
    expect_failure(&["./no-such-server"], &["ended with exit code 127", "no-such-server"]);
    expect_failure(&["sleep 600", "--start-ms=100"], &["none within 100ms"]);
    let deaf = format!("PORT=0 {}", program("stage1"));
    expect_failure(&[&deaf, "--patience-ms=100"], &["the port in PORT", "Came one on 127.0.0.1:"]);
    let (code, text) = grade(&["--dir=no-such-folder"]);
    assert!(code == 2 && text.contains("run `make lab` first"), "{text}");
}

#[test]
fn death_by_the_graders_signal_is_not_called_a_crash() {
    let parts = ["Came death by SIGTERM", "Think about What does a signal do"];
    expect_failure(&["--stage=5", &program("stage4")], &parts);
}

#[test]
fn signals_and_exit_codes_get_past_wrappers() {
    let server = program("stage9");
    expect_success(&["--stage=8", &format!("true && sh -c \"{server}; exit \\$?\"")]);
    expect_success(&["--stage=5", &format!("timeout 600 {server}")]);
}

/// A command that leaves its process group and its parent, and the file that gets its id.
fn runaway(folder: &Path) -> (String, impl Fn() -> bool) {
    let file = folder.join("ids");
    let command = format!("(setsid sleep 600 & echo $! >> '{}')", file.display());
    let is_running = |id: &str| {
        let stat = procfs::process::Process::new(id.parse().unwrap()).and_then(|it| it.stat());
        stat.is_ok_and(|stat| stat.state != 'Z')
    };
    (command, move || fs::read_to_string(&file).unwrap().lines().any(is_running))
}

#[test]
fn nothing_is_left_running() {
    let folder = tempfile::tempdir().unwrap();
    let (runaway, any_is_left) = runaway(folder.path());
    expect_success(&["--stage=1", &format!("{runaway}; {}", program("stage1"))]);
    assert!(!any_is_left());
}

#[test]
fn ctrl_c_leaves_nothing_running_and_fails_no_check() {
    /// Two of the grader's threads race to see the server die, so one round proves little.
    const ROUNDS: usize = 40;
    let folder = tempfile::tempdir().unwrap();
    let (runaway, any_is_left) = runaway(folder.path());
    // The shell's parent is the grader.
    let script = format!("{runaway}; kill -INT $PPID; sleep 600");
    for _ in 0..ROUNDS {
        let output = Command::new(LAB).arg(&script).output().unwrap();
        assert_eq!(output.status.signal(), Some(Signal::INT.0), "{}", text(&output));
        assert!(!text(&output).contains("FAIL"), "{}", text(&output));
        assert!(!any_is_left());
    }
}
