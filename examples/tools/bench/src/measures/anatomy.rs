//! What a request is made of: instructions, allocations and system calls. They are counted, so
//! unlike times they hardly depend on what else the machine does.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::CLOSING;
use crate::contender::Contender;
use crate::procfs::{field, first_number};
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;
use crate::server::Launch;
use crate::tools::{STRACE, VALGRIND};
use crate::workload::Workload;
use crate::wrk;

const SHORT_RUN: u64 = 1_000;
const LONG_RUN: u64 = 11_000;
/// strace stops the server twice for each call, so its runs are shorter.
const LONG_TRACED_RUN: u64 = 4_000;
/// Fewer calls a request than this come from where the two runs happened to end, and count as none.
const STRAY_CALLS: f64 = 0.05;

/// The C library's functions that Rust's allocator calls.
const ALLOCATORS: [&str; 4] = ["malloc", "calloc", "realloc", "posix_memalign"];
const READS: [&str; 4] = ["read", "readv", "recvfrom", "recvmsg"];
const WRITES: [&str; 4] = ["write", "writev", "sendto", "sendmsg"];

pub fn instructions(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let profile = |name: &str, workload: &Workload| {
        let file = rig.scratch(&format!("callgrind.{}.{name}", contender.name()));
        let output = format!("--callgrind-out-file={}", file.display());
        let tool = [VALGRIND.program, "--tool=callgrind", "--compress-strings=no", &output];
        let launch = rig.launch(contender).under(&tool);
        per_request(&launch, workload, LONG_RUN, &file, counts_in_profile)
    };
    let [plain, allocations] = profile("plain", &Workload::plain())?;
    let [browser, browser_allocations] = profile("browser", &Workload::from_a_browser())?;
    Ok(vec![
        Table::Anatomy.reading("Instructions", plain, Unit::Count),
        Table::Anatomy.reading("Instructions, browser's head", browser, Unit::Count),
        calls("Allocations", allocations),
        calls("Allocations, browser's head", browser_allocations),
    ])
}

/// By strace, because under valgrind reading the clock becomes a system call too.
pub fn system_calls(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let trace = |name: &str, workload: &Workload| {
        let file = rig.scratch(&format!("strace.{}.{name}", contender.name()));
        let tool = [STRACE.program, "-f", "-c", "-U", "name,calls", "-o", &file.to_string_lossy()];
        let launch = rig.launch(contender).under(&tool);
        per_request(&launch, workload, LONG_TRACED_RUN, &file, counts_in_trace)
    };
    let [all, reads, writes] = trace("plain", &Workload::plain())?;
    let mut readings = vec![
        calls("System calls", all),
        calls("System calls that read", reads),
        calls("System calls that write", writes),
    ];
    if contender == Contender::Lastcall || CLOSING.contains(&contender) {
        let [all, ..] = trace("close", &Workload::one_per_connection())?;
        readings.push(calls("System calls, one per connection", all));
    }
    Ok(readings)
}

fn calls(label: &str, count: f64) -> Reading {
    Table::Anatomy.reading(label, if count < STRAY_CALLS { 0.0 } else { count }, Unit::Calls)
}

/// Starting, connecting and exiting cost the same in a long run as in a short one, and cancel out.
fn per_request<const N: usize>(
    launch: &Launch,
    workload: &Workload,
    long_run: u64,
    report: &Path,
    counts_in: fn(&str) -> Result<[u64; N]>,
) -> Result<[f64; N]> {
    let whole_life = |requests| {
        let server = launch.start()?;
        server.exchange(workload)?;
        wrk::check(launch.rig, &server, workload, requests)?;
        server.stop()?;
        counts_in(&fs::read_to_string(report)?)
    };
    let (short, long) = (whole_life(SHORT_RUN)?, whole_life(long_run)?);
    Ok(std::array::from_fn(|i| (long[i] as f64 - short[i] as f64) / (long_run - SHORT_RUN) as f64))
}

/// Instructions and allocations. A line `cfn=` names a function, and the next counts calls to it.
fn counts_in_profile(profile: &str) -> Result<[u64; 2]> {
    let total = field(profile, "totals").and_then(first_number);
    let allocations = |(line, next): (&str, &str)| {
        line.strip_prefix("cfn=").filter(|function| ALLOCATORS.contains(function))?;
        first_number(next.strip_prefix("calls=")?)
    };
    let allocations = profile.lines().zip(profile.lines().skip(1)).filter_map(allocations).sum();
    // Every program allocates as it starts, so none means that they went uncounted.
    ensure!(allocations > 0, "callgrind saw no call to malloc");
    Ok([total.context("callgrind wrote no total")?, allocations])
}

/// All calls, those that read and those that write. Each line has a name and a count.
fn counts_in_trace(summary: &str) -> Result<[u64; 3]> {
    let sum = |names: &[&str]| -> u64 {
        let lines = summary.lines().filter_map(|line| line.split_once(' '));
        lines.filter(|(name, _)| names.contains(name)).filter_map(|(_, n)| first_number(n)).sum()
    };
    ensure!(sum(&["total"]) > 0, "strace wrote no total");
    Ok([sum(&["total"]), sum(&READS), sum(&WRITES)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finished_profile_gives_instructions_and_calls_to_the_allocator() {
        let body = "events: Ir\nsummary: 1200\n\nfn=main\n0 1000\ncfn=malloc\ncalls=7 0\n0 150\n\
                    cfn=free\ncalls=7 0\n0 30\ncfn=realloc\ncalls=2 0\n0 20\n";
        assert_eq!(counts_in_profile(&format!("{body}\ntotals: 1200\n")).unwrap(), [1200, 9]);
        assert!(counts_in_profile(body).is_err());
        assert!(counts_in_profile("fn=main\n0 1200\n\ntotals: 1200\n").is_err());
    }

    #[test]
    fn a_trace_gives_all_calls_and_the_reads_and_writes() {
        let summary = "syscall     calls\n------ ----\nrecvfrom  100\nread  5\nwritev  90\n\
                       readlink  1\n------ ----\ntotal  196\n";
        assert_eq!(counts_in_trace(summary).unwrap(), [196, 105, 90]);
        assert!(counts_in_trace("").is_err());
    }
}
