//! What the server's threads do, as the kernel counts it.
//!
//! A busy machine can keep a thread from running, but not from wanting to: its timer still marks it
//! as ready. So these checks go by states and wake-ups, and never by CPU time.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use procfs::process::Process;

use crate::check::{Failure, GLANCE, Verdict, watch};
use crate::server::Server;

/// Longer than the tick of one second that is the usual stand-in for a wake-up.
const SOUND_SLEEP: Duration = Duration::from_millis(1_200);

#[derive(Clone, Copy, PartialEq)]
struct Thread {
    /// As `ps` shows it: `R` wants the CPU, `S` sleeps, `T` is stopped.
    state: char,
    /// How often it has left the CPU.
    switches: u64,
}

/// The threads of some processes at one moment, by their ids.
#[derive(PartialEq)]
pub struct Threads(BTreeMap<i32, Thread>);

impl Threads {
    pub fn of(processes: &[i32]) -> Threads {
        let tasks = processes.iter().filter_map(|&id| Process::new(id).ok()?.tasks().ok());
        let threads = tasks.flatten().flatten().filter_map(|task| {
            let status = task.status().ok()?;
            let state = status.state.chars().next().filter(|&state| state != 'Z')?;
            let switches = status.voluntary_ctxt_switches? + status.nonvoluntary_ctxt_switches?;
            Some((task.tid, Thread { state, switches }))
        });
        Threads(threads.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn are_all(&self, states: &[char]) -> bool {
        self.0.values().all(|thread| states.contains(&thread.state))
    }

    /// The ids of those that have started or run since.
    pub fn active_since(&self, before: &Threads) -> Vec<i32> {
        self.0.keys().copied().filter(|id| self.0.get(id) != before.0.get(id)).collect()
    }
}

/// Times a sleep that nothing breaks.
pub struct Nap {
    threads: Threads,
    began: Instant,
}

impl Nap {
    pub fn new() -> Nap {
        Nap { threads: Threads(BTreeMap::new()), began: Instant::now() }
    }

    /// How long these threads have certainly slept. Both ends of the time lie between two looks.
    pub fn length(&mut self, look: impl FnOnce() -> Threads) -> Duration {
        let (length, threads) = (self.began.elapsed(), look());
        if threads == self.threads && threads.are_all(&['S']) {
            return length;
        }
        *self = Nap { threads, began: Instant::now() };
        Duration::ZERO
    }
}

impl Server {
    /// Waits until it has dealt with all that it was sent, which a loop that spins never has.
    pub fn expect_rest(&self) -> Verdict {
        const LOOKS: usize = 5;
        /// A runtime's helper thread may be at work now and then.
        const LEAST_ASLEEP: usize = 4;
        /// Far more work than any check gives it, but little for a loop that spins.
        const WORK: Duration = Duration::from_secs(1);
        let is_asleep = |_: &usize| {
            thread::sleep(GLANCE);
            self.threads().are_all(&['S'])
        };
        watch(self.deadline(WORK), || {
            ((0..LOOKS).filter(is_asleep).count() >= LEAST_ASLEEP).then_some(())
        })
        .ok_or_else(|| Failure::new("a sleeping process", "one that uses the CPU all the time"))
    }

    /// Neither spins nor wakes now and then to look for work.
    pub fn expect_sound_sleep(&self) -> Verdict {
        let (id, mut nap) = (self.loop_thread()?, Nap::new());
        let look = || Threads(self.threads().0.into_iter().filter(|it| it.0 == id).collect());
        let bound = self.patience + SOUND_SLEEP;
        watch(self.deadline(bound), || (nap.length(look) >= SOUND_SLEEP).then_some(())).ok_or_else(
            || {
                let came = format!("a loop that kept waking for {bound:?}, with nothing to do");
                Failure::new(format!("a loop that sleeps for {SOUND_SLEEP:?} on end"), came)
            },
        )
    }

    /// The oldest of the threads that wake for the most clients. A runtime's other threads may
    /// tick, which is not the student's doing.
    fn loop_thread(&self) -> Verdict<i32> {
        const CLIENTS: usize = 3;
        let mut wakes = BTreeMap::<i32, usize>::new();
        self.expect_rest()?;
        for _ in 0..CLIENTS {
            let before = self.threads();
            self.round_trip()?;
            self.expect_rest()?;
            for id in self.threads().active_since(&before) {
                *wakes.entry(id).or_default() += 1;
            }
        }
        let busiest = wakes.into_iter().rev().max_by_key(|&(_, count)| count);
        busiest.map(|(id, _)| id).ok_or_else(|| Failure::new("a running server", "none"))
    }
}
