//! What the kernel knows about a process and about the machine.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

/// The time that each of some processes has run, in user and kernel mode together, by their ids.
#[derive(Debug)]
pub struct CpuTime(BTreeMap<u32, Duration>);

impl CpuTime {
    /// A process that has ended took its time with it, so that is an error and not a low figure.
    pub fn since(&self, earlier: &CpuTime) -> Result<Duration> {
        let none_ended = earlier.0.keys().all(|pid| self.0.contains_key(pid));
        ensure!(none_ended, "one of the server's processes ended while it was measured");
        Ok(self.total() - earlier.total())
    }

    pub fn total(&self) -> Duration {
        self.0.values().sum()
    }
}

/// Of every process in a process group, as nginx serves from a child process.
pub fn cpu_time_of_group(group: u32) -> Result<CpuTime> {
    let mut times = BTreeMap::new();
    for pid in members_of(group)? {
        // Unlike the ticks in `stat` this is exact, and it keeps the time of threads that end.
        let clock = clock_getcpuclockid(Pid::from_raw(pid.try_into()?))?;
        times.insert(pid, clock.now()?.into());
    }
    ensure!(!times.is_empty(), "process group {group} is empty");
    Ok(CpuTime(times))
}

pub fn members_of(group: u32) -> Result<Vec<u32>> {
    Ok(ids_in("/proc")?.into_iter().filter(|&pid| group_of(pid) == Some(group)).collect())
}

/// `None` if the process has ended.
fn group_of(pid: u32) -> Option<u32> {
    let stat = read(&format!("/proc/{pid}/stat")).ok()?;
    // `pid (name) state parent group ...`, where the name may hold any character.
    stat.rsplit_once(')')?.1.split_whitespace().nth(2)?.parse().ok()
}

fn ids_in(folder: &str) -> Result<Vec<u32>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {folder}"))?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// The bytes of one kind of memory, such as `Rss`. The figures in `status` are estimates, which
/// can lag by many pages.
pub fn memory(pid: u32, kind: &str) -> Result<u64> {
    let text = read(&format!("/proc/{pid}/smaps_rollup"))?;
    let kib = field(&text, kind).and_then(first_number);
    Ok(1024 * kib.with_context(|| format!("smaps_rollup has no {kind}"))?)
}

pub fn read(path: &str) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}

/// The value in the first line of the form `name: value`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

pub fn first_number(text: &str) -> Option<u64> {
    text.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{self, Command, Stdio};

    use process_rig::Child;

    use super::*;

    #[test]
    fn a_group_is_a_server_and_its_workers_and_nothing_else() {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sleep 60 & echo $!; wait"]).stdout(Stdio::piped());
        let mut server = Child::spawn(&mut shell).unwrap();
        let line = BufReader::new(server.stdout().take().unwrap()).lines().next().unwrap();
        let worker: u32 = line.unwrap().parse().unwrap();
        let CpuTime(times) = cpu_time_of_group(server.id()).unwrap();
        assert!(times.contains_key(&server.id()) && times.contains_key(&worker), "{times:?}");
        assert!(!times.contains_key(&process::id()), "{times:?}");
    }

    #[test]
    fn a_new_process_counts_and_a_lost_one_is_an_error() {
        let time = |processes: &[(u32, u64)]| {
            CpuTime(processes.iter().map(|&(id, secs)| (id, Duration::from_secs(secs))).collect())
        };
        let before = time(&[(1, 1), (2, 1)]);
        assert_eq!(time(&[(1, 1), (2, 3), (3, 4)]).since(&before).unwrap().as_secs(), 6);
        assert!(time(&[(1, 9)]).since(&before).is_err());
    }

    #[test]
    fn a_field_is_found_by_its_whole_name() {
        let text = "model\t\t: 1\nmodel name\t: AMD EPYC\nRss:     2344 kB\n";
        assert_eq!(field(text, "model name"), Some("AMD EPYC"));
        assert_eq!(field(text, "Rss").and_then(first_number), Some(2344));
        assert_eq!(field(text, "name"), None);
    }
}
