//! Telling a balancer whether to send requests here.

use std::borrow::Cow;

use super::sequence::Stage;
use super::{Lifecycle, ShutdownReason};
use crate::{AbortReason, Loop, Request, Responder};

/// Keeps the process not ready until it is dropped. See [`Lifecycle::hold_readiness`].
#[derive(Debug)]
#[must_use = "readiness is held back only until this is dropped"]
pub struct ReadinessHold {
    lifecycle: Lifecycle,
    why: Cow<'static, str>,
}

impl Drop for ReadinessHold {
    fn drop(&mut self) {
        let mut holds = self.lifecycle.0.readiness_holds.borrow_mut();
        if let Some(ours) = holds.iter().position(|why| *why == self.why) {
            holds.remove(ours);
        }
        drop(holds);
        self.lifecycle.note_readiness();
    }
}

impl Lifecycle {
    /// A handler for `/readyz`: 200 `ready`, 503 `draining` once the shutdown has begun, or 503
    /// with the reason while readiness is [held back](Self::hold_readiness).
    pub fn readiness(&self) -> impl FnMut(&mut Loop, &Request, Responder) + use<> {
        let lifecycle = self.clone();
        move |_, _, res| {
            if lifecycle.is_ready() {
                res.text("ready");
            } else if lifecycle.shutdown_reason().is_some() {
                res.status(503).text("draining");
            } else {
                let reasons = lifecycle.0.readiness_holds.borrow().join(", ");
                res.status(503).text(format!("not ready: {reasons}"));
            }
        }
    }

    /// Whether no shutdown has begun and nothing holds readiness back. A
    /// [handover](ShutdownReason::Handover) does not count, as the address goes on being served.
    pub fn is_ready(&self) -> bool {
        self.shutdown_reason().is_none_or(|reason| reason == ShutdownReason::Handover)
            && self.0.readiness_holds.borrow().is_empty()
    }

    /// Reports not ready until the hold is dropped: while a cache warms up, say. Requests that
    /// come anyway are still served. A hold taken during start-up also delays systemd's `READY`,
    /// and the handover of a [hot restart](Self::enable_hot_restart).
    pub fn hold_readiness(&self, why: impl Into<Cow<'static, str>>) -> ReadinessHold {
        let why = why.into();
        self.0.readiness_holds.borrow_mut().push(why.clone());
        ReadinessHold { lifecycle: self.clone(), why }
    }

    pub(super) fn note_readiness(&self) {
        if self.stage() == Stage::Serving && self.is_ready() {
            self.0.was_ever_ready.set(true);
            self.supervision().ready.abort(AbortReason::Shutdown);
        }
    }
}
