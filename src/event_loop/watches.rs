//! Watches: what the loop keeps for each socket. That is whose it is, its mio token, its one
//! deadline, and whether it has work left over from the last turn.

use std::collections::{BTreeSet, VecDeque};
use std::{io, mem};

use mio::{Interest, Token};

use super::{Handle, Loop, Ready};
use crate::moment::Moment;
use crate::slab::{Key, Slab};
use crate::trace::Phase;

/// A token is a slot's index with as much of its generation as fits above it, so that a late
/// event for a closed socket does not reach the next one in that slot.
const INDEX_BITS: u32 = usize::BITS / 4 * 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Watch(Key);

impl Watch {
    /// No other open socket of this loop has the same.
    pub fn slot(self) -> u32 {
        self.0.index
    }

    pub fn token(self) -> Token {
        Token((self.0.generation as usize) << INDEX_BITS | self.0.index as usize)
    }
}

struct Entry {
    owner: Handle,
    part: u32,
    deadline: Moment,
    is_unfinished: bool,
}

#[derive(Default)]
pub(super) struct Watches {
    entries: Slab<Entry>,
    /// By time, then by slot index.
    deadlines: BTreeSet<(Moment, u32)>,
    unfinished: VecDeque<Watch>,
}

impl Watches {
    pub fn next_deadline(&self) -> Moment {
        self.deadlines.first().map_or(Moment::NEVER, |&(deadline, _)| deadline)
    }

    pub fn any_unfinished(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn count_unfinished(&self) -> usize {
        self.unfinished.len()
    }

    fn find(&self, token: Token) -> Option<Watch> {
        let index = token.0 & ((1 << INDEX_BITS) - 1);
        self.entries.key_at(index as u32).map(Watch).filter(|watch| watch.token() == token)
    }

    #[inline(never)]
    fn set_deadline(&mut self, watch: Watch, deadline: Moment) {
        let Some(entry) = self.entries.get_mut(watch.0) else { return };
        self.deadlines.remove(&(entry.deadline, watch.0.index));
        self.deadlines.insert((deadline, watch.0.index));
        entry.deadline = deadline;
    }

    fn pop_due(&mut self, now: Moment) -> Option<(Handle, u32)> {
        if self.next_deadline() > now {
            return None;
        }
        let (_, index) = self.deadlines.pop_first()?;
        let entry = self.entries.get_mut(self.entries.key_at(index)?)?;
        entry.deadline = Moment::NEVER;
        Some((entry.owner, entry.part))
    }
}

impl Loop {
    /// A watch with no socket behind it yet.
    pub(crate) fn add_watch(&mut self, owner: Handle, part: u32) -> Watch {
        let entry = Entry { owner, part, deadline: Moment::NEVER, is_unfinished: false };
        Watch(self.watches.entries.insert(entry))
    }

    pub(crate) fn watch(
        &mut self,
        socket: &mut (impl mio::event::Source + ?Sized),
        interest: Interest,
        (owner, part): (Handle, u32),
    ) -> io::Result<Watch> {
        let watch = self.add_watch(owner, part);
        let registered = self.registry().register(socket, watch.token(), interest);
        registered.map(|()| watch).inspect_err(|_| self.unwatch(watch))
    }

    /// Does not deregister. Closing a descriptor does that, unless it has a duplicate.
    pub(crate) fn unwatch(&mut self, watch: Watch) {
        if let Some(entry) = self.watches.entries.remove(watch.0) {
            self.watches.deadlines.remove(&(entry.deadline, watch.0.index));
        }
    }

    /// Makes sure that the owner's `on_deadline` is called no later than `deadline`.
    ///
    /// It may be called sooner, and must then ask again. Every request moves its connection's
    /// deadline later, and leaving the old one in place makes that a single comparison.
    #[inline(always)]
    pub(crate) fn wake_by(&mut self, watch: Watch, deadline: Moment) {
        if self.watches.entries.get(watch.0).is_some_and(|entry| deadline < entry.deadline) {
            self.watches.set_deadline(watch, deadline);
        }
    }

    /// Calls the owner's `on_ready` again next turn. Events are edge-triggered: a socket that
    /// stops before `WouldBlock`, to give others their turn, would never get another.
    pub(crate) fn resume_next_turn(&mut self, watch: Watch) {
        let Some(entry) = self.watches.entries.get_mut(watch.0) else { return };
        // Only once, or a busy source would gain a further share of the turn with every event.
        if !mem::replace(&mut entry.is_unfinished, true) {
            self.watches.unfinished.push_back(watch);
        }
    }

    pub(super) fn dispatch_event(&mut self, token: Token, ready: Ready) {
        if let Some(watch) = self.watches.find(token) {
            self.dispatch_ready(watch, ready);
        }
    }

    pub(super) fn resume_unfinished(&mut self, count: usize) {
        for _ in 0..count {
            let Some(watch) = self.watches.unfinished.pop_front() else { break };
            let Some(entry) = self.watches.entries.get_mut(watch.0) else { continue };
            entry.is_unfinished = false;
            self.dispatch_ready(watch, Ready::default());
        }
    }

    #[inline(always)]
    pub(super) fn dispatch_ready(&mut self, watch: Watch, ready: Ready) {
        if let Some(&Entry { owner, part, .. }) = self.watches.entries.get(watch.0) {
            self.dispatch(owner, |source, lp| source.on_ready(lp, part, ready));
        }
    }

    pub(super) fn run_deadlines(&mut self, now: Moment) {
        // Bounded, in case an owner asks again for a time that has passed.
        for _ in 0..self.watches.deadlines.len() {
            let Some((owner, part)) = self.watches.pop_due(now) else { break };
            self.record_phase(Phase::Timers);
            self.dispatch(owner, |source, lp| source.on_deadline(lp, part));
        }
    }
}
