//! Telling a balancer whether to send requests here.

use std::borrow::Cow;
use std::fmt;

use super::{Shutdown, ShutdownReason, Stage};
use crate::event_loop::Loop;
use crate::http::Responder;

/// Keeps the process not ready until it is dropped. See
/// [`Lifecycle::hold_readiness`](crate::Lifecycle::hold_readiness).
#[must_use = "readiness is held back only until this is dropped"]
pub struct ReadinessHold {
    shutdown: Shutdown,
    why: Cow<'static, str>,
}

impl Drop for ReadinessHold {
    fn drop(&mut self) {
        let mut holds = self.shutdown.0.readiness_holds.borrow_mut();
        if let Some(ours) = holds.iter().position(|why| *why == self.why) {
            holds.remove(ours);
        }
        drop(holds);
        self.shutdown.note_readiness();
    }
}

impl fmt::Debug for ReadinessHold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ReadinessHold").field(&self.why).finish()
    }
}

impl Shutdown {
    pub fn answer_readiness(&self, res: Responder) {
        if self.is_ready() {
            res.text("ready");
        } else if self.reason().is_some() {
            res.status(503).text("draining");
        } else {
            let reasons = self.0.readiness_holds.borrow().join(", ");
            res.status(503).text(format!("not ready: {reasons}"));
        }
    }

    /// A handover does not count as a shutdown here, as the address goes on being served.
    pub fn is_ready(&self) -> bool {
        self.reason().is_none_or(|reason| reason == ShutdownReason::Handover)
            && self.0.readiness_holds.borrow().is_empty()
    }

    pub fn hold_readiness(&self, why: Cow<'static, str>) -> ReadinessHold {
        self.0.readiness_holds.borrow_mut().push(why.clone());
        ReadinessHold { shutdown: self.clone(), why }
    }

    pub fn was_ever_ready(&self) -> bool {
        self.0.ready.is_open()
    }

    /// Calls `callback` when the process is first ready.
    pub fn on_ready(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.0.ready.on_open(|lp, ()| callback(lp));
    }

    pub(super) fn note_readiness(&self) {
        if self.stage() == Stage::Serving && self.is_ready() {
            self.0.ready.open(());
        }
    }
}
