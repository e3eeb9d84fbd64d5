//! The sockets that the loop watches: which are ready, in what order, and each one's deadline.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use mio::event::{Event, Source};
use mio::{Events, Interest, Poll, Registry, Token, Waker};

use super::Ready;
use super::clock::Clock;
use super::timers::Agenda;
use crate::util::{Key, Moment, Slab};

const EVENTS_PER_POLL: usize = 256;

/// A turn shorter than this is not held against the next one, which saves a poll before sleeping.
const NEGLIGIBLE: Duration = Duration::from_millis(1);

pub(super) const SIGNAL_TOKEN: Token = Token(usize::MAX);
const WAKER_TOKEN: Token = Token(usize::MAX - 1);

/// A token is a slot's index with as much of its generation as fits above it, so that a late
/// event for a closed socket does not reach the next one in that slot.
const INDEX_BITS: u32 = usize::BITS / 4 * 3;

/// The id of one watched socket.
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

/// The key of a source's handle, and that source's own number for the socket.
pub(crate) type Owner = (Key, u32);

pub(crate) struct Entry {
    /// Who gets its events and its deadline.
    pub owner: Owner,
    deadline: Moment,
    /// `Some` while it is in the ready queue.
    ready: Option<Ready>,
}

#[derive(Default)]
struct Watches {
    entries: Slab<Entry>,
    /// First in, first out, each with the earliest time that it can have become ready.
    ready: VecDeque<(Watch, Moment)>,
}

impl Watches {
    fn find(&self, token: Token) -> Option<Watch> {
        let slot = token.0 & ((1 << INDEX_BITS) - 1);
        self.entries.key_at(slot as u32).map(Watch).filter(|watch| watch.token() == token)
    }

    /// One that is queued already keeps its one place, so a busy socket gets no extra turns.
    #[inline(always)]
    fn mark_ready(&mut self, watch: Watch, ready: Ready, since: Moment) {
        let Some(entry) = self.entries.get_mut(watch.0) else { return };
        if let Some(queued) = &mut entry.ready {
            return queued.add(ready);
        }
        entry.ready = Some(ready);
        self.ready.push_back((watch, since));
    }
}

pub(crate) struct Poller {
    poll: Poll,
    events: Events,
    watches: Watches,
    /// Each watch's number there is its slot.
    deadlines: Agenda,
    /// mio allows one waker per poll, so a wake resumes every watch that listens for one.
    waker: Option<Arc<Waker>>,
    wakeable: Vec<Watch>,
    last_poll: Moment,
    waiting_since: Moment,
}

/// For sources.
impl Poller {
    pub fn registry(&self) -> &Registry {
        self.poll.registry()
    }

    pub fn watch(
        &mut self,
        socket: &mut (impl Source + ?Sized),
        interest: Interest,
        owner: Owner,
    ) -> io::Result<Watch> {
        let watch = self.add_watch(owner);
        let registered = self.registry().register(socket, watch.token(), interest);
        registered.map(|()| watch).inspect_err(|_| self.unwatch(watch))
    }

    /// A watch with no socket behind it yet.
    pub fn add_watch(&mut self, owner: Owner) -> Watch {
        Watch(self.watches.entries.insert(Entry { owner, deadline: Moment::NEVER, ready: None }))
    }

    pub fn waker(&mut self) -> io::Result<Arc<Waker>> {
        if let Some(waker) = &self.waker {
            return Ok(waker.clone());
        }
        let waker = Arc::new(Waker::new(self.registry(), WAKER_TOKEN)?);
        Ok(self.waker.insert(waker).clone())
    }

    /// A watch that any thread can resume with the waker.
    pub fn watch_waker(&mut self, owner: Owner) -> Watch {
        let watch = self.add_watch(owner);
        self.wakeable.retain(|earlier| self.watches.entries.get(earlier.0).is_some());
        self.wakeable.push(watch);
        watch
    }

    pub fn entry(&mut self, watch: Watch) -> Option<&mut Entry> {
        self.watches.entries.get_mut(watch.0)
    }

    /// Does not deregister. Closing a descriptor does that, unless it has a duplicate.
    pub fn unwatch(&mut self, watch: Watch) {
        if let Some(entry) = self.watches.entries.remove(watch.0) {
            self.deadlines.remove(&(entry.deadline, watch.slot().into()));
        }
    }

    /// Makes sure that the owner's `on_deadline` is called no later than `deadline`.
    ///
    /// It may be called sooner, and must then ask again. Every request moves its connection's
    /// deadline later, and leaving the old one in place makes that a single comparison.
    pub fn wake_by(&mut self, watch: Watch, deadline: Moment) {
        if self.watches.entries.get(watch.0).is_some_and(|entry| deadline < entry.deadline) {
            self.set_deadline(watch, deadline);
        }
    }

    #[cold]
    fn set_deadline(&mut self, watch: Watch, deadline: Moment) {
        let Some(entry) = self.watches.entries.get_mut(watch.0) else { return };
        let number = watch.slot().into();
        self.deadlines.remove(&(mem::replace(&mut entry.deadline, deadline), number));
        self.deadlines.insert((deadline, number), watch.0);
    }

    /// Has the owner's `on_ready` called again, after the others that are ready. Events are
    /// edge-triggered: a socket that stops before `WouldBlock` would never get another.
    pub fn resume(&mut self, watch: Watch) {
        self.watches.mark_ready(watch, Ready::default(), self.last_poll);
    }

    /// The earliest that the input now being handled can have come.
    pub fn waiting_since(&self) -> Moment {
        self.waiting_since
    }
}

/// For the loop.
impl Poller {
    pub(super) fn new() -> io::Result<Poller> {
        Ok(Poller {
            poll: Poll::new()?,
            events: Events::with_capacity(EVENTS_PER_POLL),
            watches: Watches::default(),
            deadlines: Agenda::new(),
            waker: None,
            wakeable: Vec::new(),
            // Starting up is not running late.
            last_poll: Moment::NEVER,
            waiting_since: Moment::NEVER,
        })
    }

    /// Sleeps until something is ready, and queues all that is. Says whether a signal came.
    pub(super) fn poll(
        &mut self,
        timeout: Option<Duration>,
        clock: &mut Clock,
    ) -> io::Result<bool> {
        // After a long turn, input may have waited since the last poll. This poll must then not
        // sleep, or there would be no telling that input from what came during the sleep.
        let is_late = clock.read().since(self.last_poll) >= NEGLIGIBLE;
        let timeout = if is_late { Some(Duration::ZERO) } else { timeout };
        let jump = timeout.filter(|_| clock.is_manual());
        self.wait(jump.map_or(timeout, |_| Some(Duration::ZERO)))?;
        if let Some(sleep) = jump.filter(|_| self.events.is_empty()) {
            clock.jump(sleep);
        }
        let previous_poll = mem::replace(&mut self.last_poll, clock.read());
        self.waiting_since = if is_late { previous_poll } else { self.last_poll };

        let mut is_signalled = self.queue_events();
        // A full batch may have left more in the kernel, up to one event for each watch.
        for _ in 0..self.watches.entries.len() / EVENTS_PER_POLL {
            if self.events.iter().count() < EVENTS_PER_POLL {
                break;
            }
            self.wait(Some(Duration::ZERO))?;
            is_signalled |= self.queue_events();
        }
        Ok(is_signalled)
    }

    /// Says whether one of the events was the self-pipe's.
    #[inline(always)]
    fn queue_events(&mut self) -> bool {
        let (watches, since) = (&mut self.watches, self.waiting_since);
        let mut is_signalled = false;
        for event in &self.events {
            match event.token() {
                SIGNAL_TOKEN => is_signalled = true,
                WAKER_TOKEN => self
                    .wakeable
                    .iter()
                    .for_each(|&it| watches.mark_ready(it, Ready::default(), since)),
                token => {
                    if let Some(watch) = watches.find(token) {
                        watches.mark_ready(watch, readiness(event), since);
                    }
                }
            }
        }
        is_signalled
    }

    fn wait(&mut self, mut timeout: Option<Duration>) -> io::Result<()> {
        loop {
            match self.poll.poll(&mut self.events, timeout) {
                // A signal cut the wait short. Look again before any timer runs: after a SIGSTOP,
                // say, both input and timeouts are waiting, and the input must win.
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {
                    timeout = Some(Duration::ZERO);
                }
                result => return result,
            }
        }
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.watches.ready.is_empty()
    }

    pub(super) fn count_ready(&self) -> usize {
        self.watches.ready.len()
    }

    /// `None` if the next in the queue has been unwatched since it joined.
    pub(super) fn next_ready(&mut self) -> Option<(Owner, Ready)> {
        let (watch, since) = self.watches.ready.pop_front()?;
        let entry = self.entry(watch)?;
        let next = (entry.owner, entry.ready.take()?);
        self.waiting_since = since;
        Some(next)
    }

    pub(super) fn found_events(&self) -> bool {
        !self.events.is_empty()
    }

    pub(super) fn next_deadline(&self) -> Moment {
        self.deadlines.first_key_value().map_or(Moment::NEVER, |(&(deadline, _), _)| deadline)
    }

    pub(super) fn count_deadlines(&self) -> usize {
        self.deadlines.len()
    }

    pub(super) fn next_due(&mut self, now: Moment) -> Option<Owner> {
        if self.next_deadline() > now {
            return None;
        }
        let (_, watch) = self.deadlines.pop_first()?;
        let entry = self.watches.entries.get_mut(watch)?;
        entry.deadline = Moment::NEVER;
        Some(entry.owner)
    }
}

fn readiness(event: &Event) -> Ready {
    let hung_up = event.is_read_closed() || event.is_error();
    Ready {
        readable: event.is_readable() || hung_up,
        writable: event.is_writable() || event.is_write_closed() || event.is_error(),
        hung_up,
        priority: event.is_priority(),
    }
}
