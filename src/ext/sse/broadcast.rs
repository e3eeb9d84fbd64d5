//! The same events to many clients, each at its own pace through one shared log.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use super::{Event, EventStream, StreamOptions, last_event_id};
use crate::http::stream::KeepOpen;
use crate::util::{Key, Slab};
use crate::{AbortController, AbortReason, AbortSignal, CallbackQueue, Loop, Request, Responder};

/// The bounds of a [`Broadcast`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BroadcastLimits {
    /// How much of the latest events, as they are on the wire, is kept for subscribers that are
    /// slow or reconnect. The very latest is kept whatever its size. 1 MiB by default.
    pub max_replay_bytes: u64,
    /// For each subscriber's stream.
    pub stream: StreamOptions,
}

impl Default for BroadcastLimits {
    fn default() -> BroadcastLimits {
        BroadcastLimits { max_replay_bytes: 1 << 20, stream: StreamOptions::default() }
    }
}

/// Sends each event to every subscriber. Clones are the same broadcast, and dropping the last one
/// ends the streams.
///
/// A slow subscriber delays nobody: it catches up from the events that are kept, as does one that
/// reconnects. One that needs an event which is no longer kept, or brings an id from another
/// broadcast or process, gets an event named `gap`, and then new events only. That is its cue to
/// load the present state afresh.
///
/// One copy of each event is kept for all. A subscriber's own queue holds at most 64 KiB and one event,
/// and one that reads nothing for the write timeout is disconnected.
#[derive(Clone)]
pub struct Broadcast(Rc<RefCell<Hub>>);

/// Never borrowed while application code runs.
struct Hub {
    log: Log,
    options: StreamOptions,
    subscribers: Slab<Subscriber>,
    keep_open: KeepOpen,
}

struct Subscriber {
    stream: EventStream,
    /// The number of the last event that it was sent, if the log knows of it.
    seen: Option<u64>,
    is_waiting: bool,
    callbacks: CallbackQueue,
    /// Keeps its stream open, until the work has ended and it has been sent the last event.
    hold: Option<AbortController>,
}

impl Subscriber {
    fn update_hold(&mut self, is_working: bool, is_behind: bool) {
        if is_working && self.hold.is_none() {
            let hold = self.hold.insert(AbortController::with_queue(&self.callbacks));
            self.stream.keep_open_until(&hold.signal());
        } else if let Some(hold) = self.hold.take_if(|_| !is_working && !is_behind) {
            hold.abort(AbortReason::Cancelled);
        }
    }
}

struct Log {
    /// Starts every id. Numbers alone would repeat after a restart.
    prefix: String,
    /// The number of the newest event. The first is 1.
    latest: u64,
    /// Shared, so that a large event is in memory once however many subscribers it has.
    kept: VecDeque<Rc<Vec<u8>>>,
    bytes: usize,
    most_bytes: u64,
}

impl Log {
    fn latest_id(&self) -> String {
        format!("{}{}", self.prefix, self.latest)
    }

    fn number_of(&self, id: &str) -> Option<u64> {
        id.strip_prefix(&self.prefix)?.parse().ok()
    }

    fn push(&mut self, mut event: Event) {
        self.latest += 1;
        event.id = Some(self.latest_id());
        let text = event.to_string();
        self.bytes += text.len();
        while self.bytes as u64 > self.most_bytes {
            let Some(oldest) = self.kept.pop_front() else { break };
            self.bytes -= oldest.len();
        }
        self.kept.push_back(Rc::new(text.as_bytes().to_vec()));
    }

    /// The event that follows number `seen`, if it is kept.
    fn after(&self, seen: u64) -> Option<&Rc<Vec<u8>>> {
        let forgotten = self.latest - self.kept.len() as u64;
        let place = usize::try_from(seen.checked_sub(forgotten)?).ok()?;
        self.kept.get(place)
    }

    fn catch_up(&self, subscriber: &mut Subscriber) {
        let Subscriber { stream, seen, .. } = subscriber;
        while *seen != Some(self.latest) && stream.is_writable() {
            let (_, sent) = match seen.and_then(|seen| Some((self.after(seen)?, seen + 1))) {
                Some((text, number)) => (stream.send_shared(text), number),
                None => (stream.send_text(&self.gap()), self.latest),
            };
            *seen = Some(sent);
        }
    }

    fn gap(&self) -> String {
        format!("id: {}\nevent: gap\ndata: some events were missed\n\n", self.latest_id())
    }
}

impl Broadcast {
    /// A broadcast with no subscribers.
    pub fn new(limits: BroadcastLimits) -> Broadcast {
        let log = Log {
            prefix: format!("{:x}-", RandomState::new().hash_one(())),
            latest: 0,
            kept: VecDeque::new(),
            bytes: 0,
            most_bytes: limits.max_replay_bytes,
        };
        let (subscribers, keep_open) = Default::default();
        let hub = Hub { log, options: limits.stream, subscribers, keep_open };
        Broadcast(Rc::new(RefCell::new(hub)))
    }

    /// Answers `res` with the events after the request's `Last-Event-ID`, or from now on if it has
    /// none.
    pub fn subscribe(&self, lp: &mut Loop, req: &Request, res: Responder) {
        self.add_subscriber(lp, req, res);
    }

    /// Like [`subscribe`](Self::subscribe), but ends that stream when `signal` fires, as at the end of
    /// a login.
    pub fn subscribe_until(
        &self,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
        signal: &AbortSignal,
    ) {
        let stream = self.add_subscriber(lp, req, res);
        let (signal, ended) = (signal.clone(), stream.signal());
        let listener = signal.on_abort(move |_, _| stream.end());
        ended.on_abort(move |_, _| signal.remove_listener(listener));
    }

    fn add_subscriber(&self, lp: &mut Loop, req: &Request, res: Responder) -> EventStream {
        let mut hub = self.0.borrow_mut();
        let stream = EventStream::open(lp, res, &hub.options);
        let seen = match last_event_id(req) {
            Some(id) => hub.log.number_of(id),
            None => {
                // So that it can resume even if it is cut off before its first event.
                let _ = stream.send_text(&format!("id: {}\n\n", hub.log.latest_id()));
                Some(hub.log.latest)
            }
        };
        let (ended, opened) = (stream.signal(), stream.clone());
        let callbacks = lp.callback_queue().clone();
        let subscriber = Subscriber { stream, seen, is_waiting: false, callbacks, hold: None };
        let key = hub.subscribers.insert(subscriber);
        self.feed(&mut hub, key);
        let weak = Rc::downgrade(&self.0);
        ended.on_abort(move |_, _| {
            drop(weak.upgrade().and_then(|hub| hub.borrow_mut().subscribers.remove(key)));
        });
        opened
    }

    /// Sends `event` to every subscriber, with the broadcast's own id in place of any that it has.
    pub fn send(&self, event: Event) {
        self.0.borrow_mut().log.push(event);
        self.feed_all();
    }

    /// Keeps every stream, present or future, open through a shutdown's drain until `signal` has
    /// fired and the stream has every event. See
    /// [`BodyWriter::keep_open_until`](crate::BodyWriter::keep_open_until).
    pub fn keep_open_until(&self, signal: &AbortSignal) {
        self.0.borrow().keep_open.until(signal);
        self.feed_all();
        let weak = Rc::downgrade(&self.0);
        signal.on_abort(move |_, _| {
            weak.upgrade().into_iter().for_each(|it| Broadcast(it).feed_all())
        });
    }

    /// How many streams are open.
    pub fn subscribers(&self) -> usize {
        self.0.borrow().subscribers.len()
    }

    fn feed_all(&self) {
        let mut hub = self.0.borrow_mut();
        for key in hub.subscribers.keys() {
            self.feed(&mut hub, key);
        }
    }

    /// Sends a subscriber as much as it has room for, and comes back when it has more.
    fn feed(&self, hub: &mut Hub, key: Key) {
        let Some(subscriber) = hub.subscribers.get_mut(key) else { return };
        hub.log.catch_up(subscriber);
        let is_behind = subscriber.seen != Some(hub.log.latest);
        subscriber.update_hold(hub.keep_open.awaited().is_some(), is_behind);
        if is_behind && !subscriber.is_waiting && !subscriber.stream.is_closed() {
            subscriber.is_waiting = true;
            let weak = Rc::downgrade(&self.0);
            subscriber.stream.on_writable(move |_, _| {
                weak.upgrade().into_iter().for_each(|hub| Broadcast(hub).resume(key));
            });
        }
    }

    fn resume(&self, key: Key) {
        let mut hub = self.0.borrow_mut();
        if let Some(subscriber) = hub.subscribers.get_mut(key) {
            subscriber.is_waiting = false;
        }
        self.feed(&mut hub, key);
    }
}

impl fmt::Debug for Broadcast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broadcast").field("subscribers", &self.subscribers()).finish()
    }
}
