//! The only two calls into the application's handler.

use std::rc::Rc;

use super::state::Shared;
use crate::event_loop::Loop;
use crate::http::response_slot::ResponseSlot;
use crate::http::stream::BodyReader;
use crate::http::{Handler, HttpError, Plan, Request, Responder};
use crate::util::Key;

/// How a handler's call ended.
pub(super) struct Call {
    pub slot: Rc<ResponseSlot>,
    /// `None` after a panic.
    pub result: Option<Result<(), HttpError>>,
}

impl Call {
    pub fn has_succeeded(&self) -> bool {
        matches!(self.result, Some(Ok(())))
    }
}

impl Shared {
    pub fn plan(&mut self, lp: &mut Loop, request: &Request) -> Plan {
        if self.is_forced() {
            return Plan::buffer();
        }
        match self.run_handler(lp, |handler, lp| handler.plan(lp, request)) {
            Outcome::Returned(plan) => plan,
            Outcome::DeclaredFatal(_) => Plan::refuse(HttpError::new(500, FATAL_ERROR)),
            Outcome::Panicked => Plan::refuse(HttpError::new(500, "the handler panicked")),
        }
    }

    /// `None` if the plan refuses the request, or no handler may run any more.
    #[inline(always)]
    pub fn call(
        &mut self,
        lp: &mut Loop,
        request: &Request,
        plan: &Plan,
        connection: Key,
        streamed_body: Option<&BodyReader>,
    ) -> Option<Call> {
        if plan.refusal().is_some() || self.is_forced() {
            return None;
        }
        let slot = ResponseSlot::new(self.spare_slot.take(), &self.outbox, connection);
        streamed_body.inspect(|&body| slot.set_request_body(body.clone()));
        if let headers @ [_, ..] = plan.headers() {
            slot.response.borrow_mut().add_defaults(headers);
        }
        let res = Responder::new(&slot);
        let result = match self.run_handler(lp, |handler, lp| handler.call(lp, request, res)) {
            Outcome::Returned(result) => Some(result),
            // An answer already given stands, as it does after a panic.
            Outcome::DeclaredFatal(result) if slot.is_answered() => Some(result),
            Outcome::DeclaredFatal(_) => Some(Err(HttpError::new(500, FATAL_ERROR))),
            Outcome::Panicked => None,
        };
        Some(Call { slot, result })
    }

    #[inline(always)]
    fn run_handler<T>(
        &mut self,
        lp: &mut Loop,
        code: impl FnOnce(&mut dyn Handler, &mut Loop) -> T,
    ) -> Outcome<T> {
        let fatals = lp.unannounced_fatals();
        match lp.protect(|lp| code(&mut *self.handler, lp)) {
            Some(value) if lp.unannounced_fatals() > fatals => Outcome::DeclaredFatal(value),
            Some(value) => Outcome::Returned(value),
            None => Outcome::Panicked,
        }
    }
}

enum Outcome<T> {
    Returned(T),
    /// It returned, but had called `Loop::fatal`.
    DeclaredFatal(T),
    Panicked,
}

const FATAL_ERROR: &str = "the handler met a fatal error";
