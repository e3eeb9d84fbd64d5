//! What the clients and the application saw. Times count from the start of the scenario.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt::Arguments;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::{Ending, Loop, Server};

use crate::scenario::{Scenario, Trigger};
use crate::story;
use crate::wire::Response;

#[derive(Default)]
pub struct Record {
    pub clients: Vec<ClientRecord>,
    pub requests: Vec<RequestRecord>,
    pub resources: Vec<ResourceRecord>,
    pub closing_order: Vec<usize>,
    /// A handler's panic is here as `Fatal`.
    pub triggers: Vec<(Duration, Trigger)>,
    pub shutdown_heard_at: Option<Duration>,
    pub drain_heard_at: Option<Duration>,
    /// When the application let go of each responder, guard and upgraded socket, if it did.
    pub work: Vec<Option<Duration>>,
    /// The last time that a response ended short because its source had failed.
    pub body_failed_at: Option<Duration>,
    pub most_buffered: u64,
    pub most_allocated: u64,
    pub ended_at: Duration,
    pub exit_code: u8,
    /// Those that were plain on the spot.
    pub faults: Vec<String>,
}

#[derive(Default)]
pub struct ClientRecord {
    pub connected_at: Option<Duration>,
    pub refused_at: Option<Duration>,
    pub half_closed_at: Option<Duration>,
    pub hung_up_at: Option<Duration>,
    /// When the server sent FIN or closed, even if there was still something to read.
    pub closed_at: Option<Duration>,
    /// When a write failed because the server had closed, and how long it had been silent by then.
    pub reset: Option<(Duration, Duration)>,
    /// When a byte last moved, either way.
    pub last_active_at: Duration,
    /// The longest that it left input waiting, without reading enough for the server to notice.
    pub longest_lag: Duration,
    pub received: Vec<u8>,
    pub responses: Vec<Response>,
}

#[derive(Default)]
pub struct RequestRecord {
    pub begun_at: Option<Duration>,
    pub head_sent_at: Option<Duration>,
    pub sent_at: Option<Duration>,
    pub runs: u32,
    /// When the handler had its whole body, which is when its deadline starts.
    pub whole_at: Option<Duration>,
    pub answered_at: Option<Duration>,
    pub was_aborted: bool,
    /// Of the response's body.
    pub written: usize,
    pub is_all_written: bool,
    pub endings: Vec<Ending>,
}

#[derive(Default)]
pub struct ResourceRecord {
    pub opened_at: Option<Duration>,
    pub asked_at: Option<Duration>,
}

/// What every part of a running scenario shares.
pub struct World {
    pub scenario: Scenario,
    pub server: Cell<Option<Server>>,
    pub most_buffered: Cell<u64>,
    record: RefCell<Record>,
    start: Instant,
    /// For destructors, which have no loop to ask.
    last_seen_time: Cell<Duration>,
}

impl World {
    pub fn new(lp: &Loop, scenario: &Scenario) -> Rc<World> {
        let mut record = Record::default();
        record.clients.resize_with(scenario.clients.len(), Default::default);
        record.requests.resize_with(scenario.requests.len(), Default::default);
        record.resources.resize_with(scenario.resources.len(), Default::default);
        Rc::new(World {
            scenario: scenario.clone(),
            server: Cell::new(None),
            most_buffered: Cell::new(0),
            record: RefCell::new(record),
            start: lp.now(),
            last_seen_time: Cell::default(),
        })
    }

    /// Every callback asks the time, so this is also where memory is sampled.
    pub fn now(&self, lp: &Loop) -> Duration {
        let buffered = self.server.get().map_or(0, |server| server.buffered_bytes(lp));
        self.most_buffered.set(self.most_buffered.get().max(buffered));
        self.last_seen_time.set(lp.now() - self.start);
        self.last_seen_time.get()
    }

    pub fn tell(&self, lp: &Loop, what: Arguments) -> Duration {
        let now = self.now(lp);
        story::tell(now, what);
        now
    }

    pub fn record(&self) -> RefMut<'_, Record> {
        self.record.borrow_mut()
    }

    pub fn request(&self, id: usize) -> RefMut<'_, RequestRecord> {
        RefMut::map(self.record(), |record| &mut record.requests[id])
    }

    pub fn client(&self, index: usize) -> RefMut<'_, ClientRecord> {
        RefMut::map(self.record(), |record| &mut record.clients[index])
    }

    /// A panic here would only be one more fatal error for the server to survive.
    pub fn fault(&self, what: String) {
        self.record().faults.push(what);
    }

    pub fn begin_work(self: &Rc<Self>) -> Work {
        let work = &mut self.record().work;
        work.push(None);
        Work { world: self.clone(), index: work.len() - 1 }
    }
}

/// Lasts until it is dropped.
pub struct Work {
    world: Rc<World>,
    index: usize,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.world.record().work[self.index] = Some(self.world.last_seen_time.get());
    }
}

/// A timer for the world outside the process, which must not keep the loop alive.
pub fn outside(lp: &mut Loop, delay: Duration, callback: impl FnOnce(&mut Loop) + 'static) {
    let timer = lp.set_timeout(delay, callback);
    lp.unref(timer);
}
