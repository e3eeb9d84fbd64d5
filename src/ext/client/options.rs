//! What a call is made with.

use std::rc::Rc;
use std::time::Duration;

use super::Client;
use super::origin::Origin;
use super::outbound::OutboundRequest;
use crate::AbortSignal;

/// What the application asked for.
pub(super) struct CallOptions {
    pub client: Client,
    pub origin: Rc<Origin>,
    pub request: OutboundRequest,
    pub signal: Option<AbortSignal>,
    pub timeout: Duration,
    pub silence_timeout: Option<Duration>,
    pub max_body_bytes: u64,
    pub may_switch: bool,
    pub holds: Holds,
}

/// What waits for a call to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// Its callback may use a resource, so a shutdown closes none before it has run.
    Resources,
    /// Only the exit does.
    Loop,
    /// The same, and no time is spent on a label: the work that it is part of has one.
    LoopUnnamed,
}

impl CallOptions {
    pub fn new(client: &Client, origin: Rc<Origin>, request: OutboundRequest) -> CallOptions {
        CallOptions {
            client: client.clone(),
            origin,
            request,
            signal: None,
            timeout: client.limits().total_timeout,
            silence_timeout: None,
            max_body_bytes: client.limits().max_body_bytes,
            may_switch: false,
            holds: Holds::Resources,
        }
    }

    /// Without the query, where secrets often are.
    pub fn label(&self) -> String {
        format!("{} {}{}", self.request.method(), self.origin, self.request.path())
    }
}
