//! What the kernel knows about a process and about the machine.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

/// The time that the process's main thread has run, in user and kernel mode together. Unlike the
/// ticks in `stat`, it is exact.
pub fn cpu_time(pid: u32) -> Result<Duration> {
    let text = read(&format!("/proc/{pid}/schedstat"))?;
    first_number(&text).map(Duration::from_nanos).context("schedstat has no run time")
}

/// Resident bytes. The figure in `status` is an estimate, which can lag by many pages.
pub fn resident_bytes(pid: u32) -> Result<u64> {
    let text = read(&format!("/proc/{pid}/smaps_rollup"))?;
    let kib = field(&text, "Rss").and_then(first_number).context("smaps_rollup has no Rss")?;
    Ok(kib * 1024)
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
    use super::*;

    #[test]
    fn a_field_is_found_by_its_whole_name() {
        let text = "model\t\t: 1\nmodel name\t: AMD EPYC\nRss:     2344 kB\n";
        assert_eq!(field(text, "model name"), Some("AMD EPYC"));
        assert_eq!(field(text, "Rss").and_then(first_number), Some(2344));
        assert_eq!(field(text, "name"), None);
    }

    #[test]
    fn the_run_time_comes_first_in_schedstat() {
        assert_eq!(first_number("81250331 2681177 14\n"), Some(81_250_331));
        assert_eq!(first_number(""), None);
    }
}
