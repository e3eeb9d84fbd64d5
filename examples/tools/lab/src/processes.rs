//! Every process that the student's command has started, as /proc shows them.
//!
//! The server may be behind a shell, `npm start` or `timeout`, and in another process group.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use process_rig::Signal;
use procfs::net::TcpState;
use procfs::process::{FDTarget, Process, Stat};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::check::watch;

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
        Process::myself().context("the checks need Linux, with /proc")?;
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
        let all = procfs::process::all_processes().into_iter().flatten();
        let mut all: Vec<Stat> = all.filter_map(|process| process.ok()?.stat().ok()).collect();
        all.retain(|stat| !is_dead(stat) && !self.strangers.contains(&stat.pid));
        let mut found = vec![std::process::id() as i32];
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            found.extend(all.iter().filter(|stat| stat.ppid == parent).map(|stat| stat.pid));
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
        watch(TIME_TO_DIE, || {
            let members = self.members();
            signal(&members, Signal::KILL);
            members.is_empty().then_some(())
        });
    }

    /// Each process that listens on a TCP port, with its address.
    pub fn listeners(&self) -> Vec<(i32, SocketAddr)> {
        let sockets: Vec<_> = self.members().into_iter().map(|id| (id, sockets_of(id))).collect();
        if sockets.iter().all(|(_, inodes)| inodes.is_empty()) {
            return Vec::new();
        }
        let table = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
        let mut found = Vec::new();
        for entry in table.filter(|entry| entry.state == TcpState::Listen) {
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
fn is_dead(stat: &Stat) -> bool {
    stat.state == 'Z' && stat.num_threads <= 1
}

fn sockets_of(id: i32) -> HashSet<u64> {
    let descriptors = Process::new(id).and_then(|process| process.fd()).into_iter().flatten();
    let inode = |target| if let FDTarget::Socket(inode) = target { Some(inode) } else { None };
    descriptors.flatten().filter_map(|descriptor| inode(descriptor.target)).collect()
}
