//! What all of a server's connections share.

use std::fmt::{self, Write};
use std::rc::Rc;

use super::Outbox;
use super::connection::Workspace;
use super::outbox::Observer;
use super::recent_bodies::RecentBodies;
use crate::http::ticket::Ticket;
use crate::http::{Handler, HttpError, Plan, Request, Responder};
use crate::moment::Moment;
use crate::proto::{KnownHost, Opening, Refusal, Shutdown};
use crate::sys::watchdog::{Activity, doing};
use crate::{Limits, Loop};

/// Requests that are answered at once all share one. The rest are for those that wait.
const MAX_SPARE_WORKSPACES: usize = 64;

pub(super) struct Service {
    pub limits: Limits,
    pub shutdown: Shutdown,
    pub outbox: Rc<Outbox>,
    pub observers: Vec<Observer>,
    pub read_buffer: Vec<u8>,
    pub recent_bodies: RecentBodies,
    pub known_host: KnownHost,
    pub opening: Opening,
    /// The requests that a forced shutdown has given up on.
    pub cut_short: usize,
    handler: Box<dyn Handler>,
    buffered_bytes: u64,
    #[expect(clippy::vec_box, reason = "a connection takes the box, to stay small without it")]
    spare_workspaces: Vec<Box<Workspace>>,
    spare_ticket: Option<Rc<Ticket>>,
}

/// How a handler's call returned. `result` is `None` after a panic.
pub(super) struct Call {
    pub ticket: Rc<Ticket>,
    pub result: Option<Result<(), HttpError>>,
    pub began: Moment,
}

/// How the watchdog names a handler that does not return.
impl Activity for Request<'_> {
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 200;
        f.write_str("the handler of ")?;
        let line = self.method().chars().chain([' ']).chain(self.target().chars());
        line.take(MAX_SHOWN).try_for_each(|letter| f.write_char(letter))
    }
}

#[cold]
fn fatal_error() -> HttpError {
    HttpError::new(500, "the handler met a fatal error")
}

/// An answer already given stands, as it does after a panic.
#[cold]
#[inline(never)]
fn result_after_fatal_error(
    result: Result<(), HttpError>,
    ticket: &Ticket,
) -> Result<(), HttpError> {
    if ticket.is_answered() { result } else { Err(fatal_error()) }
}

impl Service {
    pub fn new(limits: Limits, outbox: Rc<Outbox>, handler: Box<dyn Handler>) -> Service {
        Service {
            limits,
            shutdown: Shutdown::NotBegun,
            outbox,
            observers: Vec::new(),
            read_buffer: Vec::new(),
            recent_bodies: RecentBodies::default(),
            known_host: KnownHost::default(),
            opening: Opening::default(),
            cut_short: 0,
            handler,
            buffered_bytes: 0,
            spare_workspaces: Vec::new(),
            spare_ticket: None,
        }
    }

    #[inline(always)]
    pub fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        if self.shutdown == Shutdown::Forced {
            return Plan::buffer();
        }
        let plan = lp.protect(|lp| {
            lp.clear_fatal_note();
            let plan = doing(head, || self.handler.plan(lp, head));
            if lp.is_fatal_noted() { Plan::refuse(fatal_error()) } else { plan }
        });
        plan.unwrap_or_else(|| Plan::refuse(HttpError::new(500, "the handler panicked")))
    }

    /// `None` if no handler may run any more.
    #[inline(always)]
    pub fn call(&mut self, lp: &mut Loop, request: &Request) -> Option<Call> {
        if self.shutdown == Shutdown::Forced {
            return None;
        }
        let began = lp.moment();
        let ticket = self.spare_ticket.take().unwrap_or_else(|| Ticket::new(&self.outbox));
        let result = lp.protect(|lp| {
            lp.clear_fatal_note();
            let res = Responder::new(&ticket);
            let result = doing(request, || self.handler.call(lp, request, res));
            if lp.is_fatal_noted() { result_after_fatal_error(result, &ticket) } else { result }
        });
        // However long that took must not come out of the next request's time.
        lp.refresh_clock();
        Some(Call { ticket, result, began })
    }

    /// The one that the next call will use.
    pub fn next_ticket(&mut self) -> &Ticket {
        self.spare_ticket.get_or_insert_with(|| Ticket::new(&self.outbox))
    }

    #[inline(always)]
    pub fn return_ticket(&mut self, ticket: Rc<Ticket>) {
        self.spare_ticket = Ticket::recycle(ticket);
    }

    #[inline]
    pub fn take_workspace(&mut self) -> Box<Workspace> {
        self.spare_workspaces.pop().unwrap_or_default()
    }

    #[inline(always)]
    pub fn return_workspace(&mut self, mut workspace: Box<Workspace>) {
        workspace.clear();
        if self.spare_workspaces.len() < MAX_SPARE_WORKSPACES {
            self.spare_workspaces.push(workspace);
        }
    }

    /// Whether `bytes` more of request bodies would fit the budget.
    pub fn check_room(&self, bytes: u64) -> Result<(), Refusal> {
        let fits = self.buffered_bytes.saturating_add(bytes) <= self.limits.max_buffered_bytes;
        fits.then_some(()).ok_or(Refusal::BuffersFull)
    }

    /// Bytes count when they arrive, not when a head promises them, or a few silent clients could
    /// claim the whole budget.
    pub fn reserve(&mut self, bytes: u64) -> Result<(), Refusal> {
        self.check_room(bytes).inspect(|()| self.buffered_bytes += bytes)
    }

    #[inline]
    pub fn release(&mut self, bytes: u64) {
        self.buffered_bytes -= bytes;
    }
}
