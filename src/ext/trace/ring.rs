//! The bound on a trace, and what survives it.
//!
//! A plain ring would lose the signal to a few milliseconds of traffic, and with it the fact that
//! an idle connection or an old timer is there at all. So a full one thins its older half instead.

use std::mem;

const MAX_RECORDS: usize = 65_536;
const OLDER_HALF: usize = MAX_RECORDS / 2;

/// How many of each kind outlive a thinning; the newest do. Signals are counted apart so that a
/// storm of them cannot push out the steps.
const MAX_OLD_MILESTONES: usize = 1024;
const MAX_OLD_SIGNALS: usize = 1024;
/// Enough for the default limit on connections.
const MAX_OLD_STATES: usize = 20_000;

const _: () = assert!(MAX_OLD_MILESTONES + MAX_OLD_SIGNALS + MAX_OLD_STATES < OLDER_HALF);

/// What a record is about, which decides whether it is kept once it is old.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// A turn, a phase, a call or a request. Never kept.
    Traffic,
    /// Kept if it is the latest word on something that is still open.
    State {
        subject: u32,
        is_last: bool,
    },
    Signal,
    /// A listener, a resource, or a step of the shutdown.
    Milestone,
}

pub(super) struct Record {
    pub at: u64,
    pub kind: Kind,
    pub members: String,
}

impl Record {
    pub fn to_line(&self) -> String {
        format!("{{\"at\":{}{}}}\n", self.at, self.members)
    }
}

#[derive(Default)]
pub(super) struct Ring {
    pub records: Vec<Record>,
    pub dropped: u64,
    /// Nothing that happened after this time has been dropped.
    pub whole_from: u64,
}

impl Ring {
    pub fn push(&mut self, record: Record) {
        if self.records.len() == MAX_RECORDS {
            self.thin();
        }
        self.records.push(record);
    }

    fn thin(&mut self) {
        let older = &mut self.records[..OLDER_HALF];
        self.whole_from = older[OLDER_HALF - 1].at;
        let (mut milestones, mut signals, mut states) =
            (MAX_OLD_MILESTONES, MAX_OLD_SIGNALS, MAX_OLD_STATES);
        let mut seen = Vec::new();
        for record in older.iter_mut().rev() {
            let room = match record.kind {
                Kind::Milestone => &mut milestones,
                Kind::Signal => &mut signals,
                Kind::State { subject, is_last } if see_first(&mut seen, subject) && !is_last => {
                    &mut states
                }
                Kind::State { .. } | Kind::Traffic => &mut 0,
            };
            match room.checked_sub(1) {
                Some(left) => *room = left,
                None => record.members.clear(),
            }
        }
        self.records.retain(|record| !record.members.is_empty());
        self.dropped += (MAX_RECORDS - self.records.len()) as u64;
    }
}

/// Notes `subject`, and says whether that is news.
fn see_first(seen: &mut Vec<bool>, subject: u32) -> bool {
    let subject = subject as usize;
    if seen.len() <= subject {
        seen.resize(subject + 1, false);
    }
    !mem::replace(&mut seen[subject], true)
}
