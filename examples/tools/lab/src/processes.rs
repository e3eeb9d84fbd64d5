//! Every process that the student's command has started, as /proc shows them.
//!
//! The server may be behind a shell, `npm start` or `timeout`, and in another process group.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use process_rig::Signal;
use procfs::FromBufReadSI;
use procfs::net::{TcpNetEntries, TcpNetEntry};
use procfs::process::{FDTarget, Process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::check::watch;
use crate::deadline::Deadline;

const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// The grader's descendants. It runs one server at a time, so they are all that server's.
#[derive(Clone)]
pub struct Family {
    /// Children that we had before we started any, such as the `tee` of `lab > >(tee log)`.
    strangers: Vec<i32>,
    /// An interrupt takes this lock, and keeps it until the grader has died.
    interrupt: Arc<Mutex<()>>,
}

impl Family {
    /// Makes orphans our children, so that none gets away, and kills them all if we are stopped.
    pub fn adopt() -> Result<Family> {
        let children = Process::myself().and_then(|me| me.task_main_thread()?.children());
        children
            .context("the checks need Linux, with a /proc that lists each process's children")?;
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut family = Family { strangers: Vec::new(), interrupt: Arc::default() };
        family.strangers = family.members();

        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        let doomed = family.clone();
        thread::spawn(move || {
            for signal in signals.forever() {
                let _to_the_end = doomed.hold_interrupts();
                doomed.kill_members();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
        Ok(family)
    }

    /// Held while a command starts, so that an interrupt cannot miss it.
    pub fn hold_interrupts(&self) -> MutexGuard<'_, ()> {
        self.interrupt.lock().unwrap()
    }

    /// Those that are still running.
    pub fn members(&self) -> Vec<i32> {
        let mut found = vec![std::process::id() as i32];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(
                children_of(parent).filter(|id| !self.strangers.contains(id) && is_running(*id)),
            );
            next += 1;
        }
        found.split_off(1)
    }

    /// Ends a check's server. During an interrupt it never returns, so that the student is not
    /// told of a failure when it was the interrupt that killed the server.
    pub fn kill(&self) {
        let _killing = self.hold_interrupts();
        self.kill_members();
    }

    /// Goes round until none is left, since one may fork while the others die.
    fn kill_members(&self) {
        watch(Deadline::new(TIME_TO_DIE, &[]), || {
            let members = self.members();
            signal(&members, Signal::KILL);
            // The orphans of one that died during the look are ours by the next.
            (members.is_empty() && self.members().is_empty()).then_some(())
        });
    }

    /// Each process that listens on a TCP port, with its address.
    pub fn listeners(&self) -> Vec<(i32, SocketAddr)> {
        let sockets: Vec<_> = self.members().into_iter().map(|id| (id, sockets_of(id))).collect();
        if sockets.iter().all(|(_, inodes)| inodes.is_empty()) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for entry in ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(listening_in) {
            let owners = sockets.iter().filter(|(_, inodes)| inodes.contains(&entry.inode));
            found.extend(owners.map(|&(id, _)| (id, entry.local_address)));
        }
        found
    }
}

/// A process that has already ended is passed over. The check then finds that out in its own way.
pub fn signal(ids: &[i32], signal: Signal) {
    for &id in ids {
        let _ = signal.send_to(id as u32);
    }
}

/// A process whose first thread has ended looks like a zombie, while its other threads run on.
fn is_running(id: i32) -> bool {
    let stat = Process::new(id).and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.state != 'Z' || stat.num_threads > 1)
}

fn children_of(id: i32) -> impl Iterator<Item = i32> {
    let tasks =
        Process::new(id).and_then(|process| process.tasks()).into_iter().flatten().flatten();
    tasks.flat_map(|task| task.children().unwrap_or_default()).map(|id| id as i32)
}

/// The kernel lists listeners first, and the thousands of other sockets are slow to read.
fn listening_in(table: &str) -> Vec<TcpNetEntry> {
    let lines = File::open(table).into_iter().flat_map(|file| BufReader::new(file).lines());
    let is_wanted = |line: &String| matches!(line.split_whitespace().nth(3), Some("st" | "0A"));
    let text = lines.map_while(Result::ok).take_while(is_wanted).collect::<Vec<_>>().join("\n");
    let entries = TcpNetEntries::from_buf_read(text.as_bytes(), procfs::current_system_info());
    entries.map_or(Vec::new(), |entries| entries.0)
}

fn sockets_of(id: i32) -> HashSet<u64> {
    let descriptors = Process::new(id).and_then(|process| process.fd()).into_iter().flatten();
    let inode = |target| if let FDTarget::Socket(inode) = target { Some(inode) } else { None };
    descriptors.flatten().filter_map(|descriptor| inode(descriptor.target)).collect()
}
