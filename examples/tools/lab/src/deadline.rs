//! A time limit that a busy machine does not use up.

use std::time::{Duration, Instant};

use procfs::process::Process;

/// However busy the machine is, a wait ends after this many times its limit.
const MOST_STRETCH: u32 = 10;

/// Leaves out the time that the server, or the grader, spends waiting for a CPU.
pub struct Deadline {
    bound: Duration,
    began: Instant,
    /// Each process, and how long it had waited when the time began.
    processes: Vec<(i32, Duration)>,
}

impl Deadline {
    pub fn new(bound: Duration, server: &[i32]) -> Deadline {
        let ids = server.iter().copied().chain([std::process::id() as i32]);
        let processes = ids.map(|id| (id, time_in_line(id))).collect();
        Deadline { bound, began: Instant::now(), processes }
    }

    /// `None` once it has passed. More may be left after this time, so ask again.
    pub fn left(&self) -> Option<Duration> {
        let elapsed = self.began.elapsed();
        let left = |bound: Duration| bound.checked_sub(elapsed).filter(|left| !left.is_zero());
        left(self.bound).or_else(|| {
            let lost =
                self.processes.iter().map(|&(id, then)| time_in_line(id).saturating_sub(then));
            left((self.bound + lost.sum()).min(self.bound * MOST_STRETCH))
        })
    }
}

/// How long a process's first thread has been ready to run, but not running.
fn time_in_line(id: i32) -> Duration {
    let stat = Process::new(id).and_then(|process| process.schedstat());
    Duration::from_nanos(stat.map_or(0, |stat| stat.run_delay))
}
