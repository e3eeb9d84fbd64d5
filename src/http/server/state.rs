//! What a server keeps: for each connection, for each one that has work, and for all together.

use std::cell::Cell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::SystemTime;

use super::recent_bodies::RecentBodies;
use super::record::RequestRecord;
use super::request_body::{StreamedUpload, Upload};
use crate::event_loop::{AbortReason, Domain, Loop, Timer, Watch};
use crate::http::outbox::Outbox;
use crate::http::request::Peer;
use crate::http::response::{OnUpgraded, Producer};
use crate::http::response_slot::ResponseSlot;
use crate::http::stream::OutgoingBody;
use crate::http::{ErrorRenderer, Extensions, Handler};
use crate::probe::Event;
use crate::proto::{
    self, BodyEncoding, CloseReason, DrainStage, HeadCache, KnownHost, Limits, State,
};
use crate::sockets::{Handshakes, InputBuffer, Transport, clear_for_reuse};
use crate::stream::OutputQueue;
use crate::stream::budget::{Budget, Charge, SharedCharge};
use crate::util::{Key, Moment};

/// Requests that are answered at once all use the same one. The rest are for those that wait.
const MAX_SPARE_WORKSPACES: usize = 64;

/// A connection that the server is working on right now, with all that this takes.
pub(super) struct ActiveConnection<'a> {
    pub lp: &'a mut Loop,
    pub shared: &'a mut Shared,
    pub key: Key,
    pub conn: &'a mut Connection,
    pub work: &'a mut Workspace,
}

impl ActiveConnection<'_> {
    pub fn state(&self) -> State {
        self.conn.protocol.state()
    }

    pub fn now(&self) -> Moment {
        self.lp.clock.cached()
    }

    /// Ends the request in progress, if there is one, with its completion record.
    pub fn complete(&mut self, cut_by: Option<CloseReason>) {
        self.work.record.complete(self.lp, &self.shared.outbox, self.conn.watch.slot(), cut_by);
    }
}

/// All that an idle connection costs.
pub(super) struct Connection {
    pub transport: Transport,
    /// Those that it has yet to get through.
    pub handshakes: Option<Box<Handshakes>>,
    pub protocol: proto::Connection,
    pub watch: Watch,
    pub work: Option<Box<Workspace>>,
    pub peer: Peer,
    /// What its requests see as `Request::connection`.
    pub extensions: Extensions,
    pub is_flush_queued: bool,
    /// A forced shutdown has given it a response, and waits a little for that to leave.
    pub has_last_answer: bool,
}

impl Connection {
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer.map(SocketAddr::from)
    }

    /// ` from 192.0.2.1:50412`, for the log, or nothing if it has no address.
    pub fn origin(&self) -> String {
        self.peer().map(|peer| format!(" from {peer}")).unwrap_or_default()
    }

    /// With TLS, input may have arrived that cannot be read until the rest of its record has.
    pub fn has_input(&self, work: &Workspace) -> bool {
        !work.input.is_empty() || self.transport.holds_input()
    }

    pub fn has_unsent(&self, work: &Workspace) -> bool {
        self.transport.has_unsent(&work.output)
    }

    /// `count` is `None` if the kernel took nothing.
    pub fn note_write(&mut self, count: Option<usize>, now: Moment) {
        match count {
            Some(count) => self.protocol.wrote(count),
            None => self.protocol.write_blocked(self.transport.queued(), now),
        }
    }

    pub fn note_last_answer(&mut self, lp: &Loop) {
        self.has_last_answer = true;
        lp.emit(Event::LastAnswer);
    }

    /// What it is busy with, for the log. `None` if it has no work.
    pub fn describe(&self, work: Option<&Workspace>) -> Option<String> {
        let doing = match self.protocol.state() {
            State::Handshaking => "shaking hands",
            State::Head => "receiving its head",
            State::Body | State::OpenBody => "receiving its body",
            State::Handling => "its handler is running",
            State::Responding | State::Sending => "sending its response",
            State::Streaming => "streaming its response",
            State::Delivering | State::Closing => "its response is on the way",
            State::New | State::Idle | State::Lingering | State::Closed => return None,
        };
        let from = self.origin();
        Some(match work.and_then(Workspace::request) {
            Some(request) => format!("{request}{from} ({doing})"),
            None => format!("a request{from} ({doing})"),
        })
    }
}

/// The buffers of a connection that has work. They go back to a pool when it has none.
#[derive(Default)]
pub(super) struct Workspace {
    pub input: InputBuffer,
    pub output: OutputQueue,
    pub record: RequestRecord,
    /// The request's body, when it does not come with the head.
    pub upload: Option<Upload>,
    /// Or the same, when the handler takes it as it arrives.
    pub streamed: Option<Box<StreamedUpload>>,
    /// Of the handler that has yet to answer, or to end a pushed body.
    pub slot: Option<Rc<ResponseSlot>>,
    pub download: Option<Download>,
    pub upgrade: Option<OnUpgraded>,
    /// When input last came.
    pub read_at: Moment,
    /// Only while the connection keeps the workspace between turns.
    pub charges: Option<Charges>,
}

impl Workspace {
    /// The request in progress, if there is one.
    pub fn request(&self) -> Option<&RequestRecord> {
        self.record.is_open.then_some(&self.record)
    }

    pub fn wait_for(&mut self, slot: Rc<ResponseSlot>) {
        slot.set_awaited();
        self.slot = Some(slot);
    }

    /// The response is over, one way or another. So is whatever the handler had open.
    #[inline(always)]
    pub fn end_streams(
        &mut self,
        lp: &mut Loop,
        protocol: &mut proto::Connection,
        why: AbortReason,
    ) {
        self.download = None;
        self.abandon_body_of_answered_request(protocol);
        if let Some(slot) = self.slot.take() {
            self.record.stop_waiting_for(lp, &slot, why);
        }
    }

    /// What closing its connection might free.
    pub fn held_bytes(&self) -> u64 {
        let Some(Charges { buffers, large_output }) = &self.charges else { return 0 };
        buffers.bytes()
            + large_output.as_ref().map_or(0, |charge| charge.bytes)
            + self.upload.as_ref().map_or(0, |upload| upload.charge.bytes())
            + self.pushed_body().map_or(0, OutgoingBody::held_bytes)
    }

    pub fn pushed_body(&self) -> Option<&OutgoingBody> {
        match &self.download {
            Some(Download { producer: Producer::Pushed(body), .. }) => Some(body),
            _ => None,
        }
    }

    pub fn is_unused(&self) -> bool {
        !self.record.is_open
            && self.input.is_empty()
            && self.output.is_empty()
            && self.upgrade.is_none()
    }
}

pub(super) struct Charges {
    pub buffers: Charge,
    pub large_output: Option<SharedCharge>,
}

/// A response body that is produced as the client reads it.
pub(super) struct Download {
    pub producer: Producer,
    pub encoding: BodyEncoding,
    pub domain: Domain,
    /// A clone of `Shared::stream_places`, if the body is pushed.
    pub _place: Option<Rc<()>>,
}

/// What all of a server's connections share.
pub(super) struct Shared {
    pub handler: Box<dyn Handler>,
    /// For a request that has met none on its way.
    pub error_renderer: Option<ErrorRenderer>,
    pub limits: Limits,
    pub shutdown: DrainStage,
    pub outbox: Rc<Outbox>,
    pub budget: Rc<Budget>,
    pub counts: Rc<ConnectionCounts>,
    /// Has one clone for each pushed body that is being sent, and so counts them.
    pub stream_places: Rc<()>,
    pub read_buffer: Vec<u8>,
    pub recent_bodies: RecentBodies,
    pub known_host: KnownHost,
    pub head_cache: HeadCache,
    pub spare_slot: Option<Rc<ResponseSlot>>,
    #[expect(clippy::vec_box, reason = "a connection takes the box, to stay small without it")]
    spare_workspaces: Vec<Box<Workspace>>,
}

impl Shared {
    pub fn new(limits: Limits, outbox: Rc<Outbox>, handler: Box<dyn Handler>) -> Shared {
        Shared {
            error_renderer: handler.error_renderer(),
            handler,
            limits,
            shutdown: DrainStage::NotBegun,
            budget: outbox.budget.clone(),
            outbox,
            counts: Rc::default(),
            stream_places: Rc::default(),
            read_buffer: Vec::new(),
            recent_bodies: RecentBodies::default(),
            known_host: KnownHost::default(),
            head_cache: HeadCache::default(),
            spare_slot: None,
            spare_workspaces: Vec::new(),
        }
    }

    pub fn is_draining(&self) -> bool {
        self.shutdown >= DrainStage::Draining
    }

    pub fn is_forced(&self) -> bool {
        self.shutdown == DrainStage::Forced
    }

    pub fn head_cache_at(&mut self, now: Moment) -> &mut HeadCache {
        if self.head_cache.needs_date(now) {
            self.head_cache.set_date(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), now);
        }
        &mut self.head_cache
    }

    pub fn take_workspace(&mut self) -> Box<Workspace> {
        self.spare_workspaces.pop().unwrap_or_default()
    }

    #[inline(always)]
    pub fn return_workspace(&mut self, mut work: Box<Workspace>) {
        work.charges = None;
        work.input.clear();
        clear_for_reuse(&mut work.output.buffer);
        if self.spare_workspaces.len() < MAX_SPARE_WORKSPACES {
            self.spare_workspaces.push(work);
        }
    }
}

/// How many connections are in each state. One that is not open yet, or any more, is `Closed`.
#[derive(Default)]
pub(super) struct ConnectionCounts([Cell<usize>; State::COUNT]);

impl ConnectionCounts {
    pub fn moved(&self, from: State, to: State) {
        let (from, to) = (&self.0[from as usize], &self.0[to as usize]);
        from.set(from.get().wrapping_sub(1));
        to.set(to.get().wrapping_add(1));
    }

    pub fn get(&self, state: State) -> usize {
        self.0[state as usize].get()
    }

    pub fn total(&self) -> usize {
        self.0[..State::Closed as usize].iter().map(Cell::get).sum()
    }
}

/// A forced shutdown's wait for its last answers to leave.
pub(super) struct LastAnswers {
    pub timer: Timer,
    pub steps: u32,
    pub steps_for_queues: u32,
    /// How many had been given when this step began.
    pub answered: usize,
}

#[test]
fn an_idle_connection_takes_under_256_bytes() {
    const IN_THE_SLAB_AND_THE_POLLER: usize = 64;
    assert!(size_of::<Connection>() + IN_THE_SLAB_AND_THE_POLLER < 256);
}
