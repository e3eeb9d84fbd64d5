//! Runs each row of "The order of callbacks" in docs/from-node.md on Node and on lastcall.

use std::collections::BTreeSet;
use std::process::Command;

use lessons::stage::PATIENCE;
use process_rig::Process;

const PAGE: &str = include_str!("../../../docs/from-node.md");
/// More than one, to notice an order that only holds by luck.
const RUNS: usize = 3;

struct Row {
    case: &'static str,
    /// Every order that the page allows.
    node: Vec<&'static str>,
    lastcall: &'static str,
}

fn rows() -> Vec<Row> {
    let section = PAGE.split("\n## ").find(|it| it.starts_with("The order of callbacks")).unwrap();
    let code = |cell: &'static str| cell.trim().trim_matches('`');
    let row = |line: &'static str| match line.split('|').collect::<Vec<_>>()[..] {
        ["", case, _, node, lastcall, ""] => Row {
            case: code(case),
            node: node.split(" or ").map(code).collect(),
            lastcall: code(lastcall),
        },
        _ => panic!("a row must have four cells: {line}"),
    };
    section.lines().filter(|line| line.starts_with("| `")).map(row).collect()
}

fn on_node(case: &str) -> String {
    words("node", &[concat!(env!("CARGO_MANIFEST_DIR"), "/order/cases.cjs"), case])
}

fn on_lastcall(case: &str) -> String {
    words(env!("CARGO_BIN_EXE_order"), &[case])
}

/// All that the program prints, but for the stack traces of the cases that fail on purpose.
fn words(program: &str, arguments: &[&str]) -> String {
    let process = Process::spawn(Command::new(program).args(arguments)).unwrap();
    let exit = process.wait(PATIENCE).unwrap_or_else(|| panic!("{arguments:?} did not end"));
    let mut lines = process.log.lines();
    if process.log.text().contains("on purpose") {
        let is_plain = |letter: char| letter.is_ascii_lowercase();
        lines.retain(|line| !line.is_empty() && line.chars().all(is_plain));
    } else {
        assert!(matches!(exit.status.code(), Some(0 | 2)), "{arguments:?}: {lines:#?}");
    }
    lines.join(" ")
}

#[test]
fn node_runs_callbacks_as_the_page_says() {
    for Row { case, node, .. } in rows() {
        for order in (0..RUNS).map(|_| on_node(case)) {
            assert!(node.contains(&&*order), "{case}: Node gave {order:?}, the page {node:?}");
        }
    }
}

#[test]
fn lastcall_runs_callbacks_as_the_page_says() {
    for Row { case, lastcall, .. } in rows() {
        (0..RUNS).for_each(|_| assert_eq!(on_lastcall(case), lastcall, "{case}"));
    }
}

#[test]
fn the_page_and_both_programs_have_the_same_cases() {
    let on_the_page: BTreeSet<_> = rows().iter().map(|row| row.case).collect();
    for usage in [on_node("help"), on_lastcall("help")] {
        let (_, names) = usage.split_once(": ").unwrap();
        assert_eq!(names.split(", ").collect::<BTreeSet<_>>(), on_the_page);
    }
}
