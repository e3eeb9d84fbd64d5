//! A call from `send` to its callback: find a connection, exchange, and end within the timeouts.

use std::rc::Rc;
use std::time::Duration;

use super::ClientErrorKind::{Aborted, Closed, ResponseTimeout, TooManyCalls, TotalTimeout};
use super::dial::Dial;
use super::exchange::Exchange;
use super::host::Host;
use super::origin::Origin;
use super::{Client, ClientError, Response};
use crate::event_loop::{Source, Watch};
use crate::net::Transport;
use crate::proto::OutboundRequest;
use crate::util::Moment;
use crate::{AbortListener, AbortSignal, Guard, Handle, Loop, Ready};

type Outcome = Result<Response, ClientError>;
type Done = Box<dyn FnOnce(&mut Loop, Outcome)>;
/// `None` while the call goes on.
type Progress = Result<Option<Response>, ClientError>;

/// What the application asked for.
pub(super) struct CallOptions {
    pub client: Client,
    pub origin: Origin,
    pub request: OutboundRequest,
    pub signal: Option<AbortSignal>,
    pub timeout: Duration,
    pub holds: Holds,
}

/// What waits for a call to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    /// Its callback may use a resource, so a shutdown closes none before it has run.
    Resources,
    /// Only the exit does.
    Loop,
}

impl CallOptions {
    /// Without the query, where secrets often are.
    pub fn label(&self) -> String {
        format!("{} {}{}", self.request.method(), self.origin, self.request.path())
    }
}

pub(super) fn start(lp: &mut Loop, options: Result<CallOptions, ClientError>, done: Done) {
    match options.and_then(admit) {
        Err(error) => {
            let guard = lp.guard("the callback of a call that could not be made");
            lp.callback_queue().defer(move |lp| {
                done(lp, Err(error));
                drop(guard);
            });
        }
        Ok((options, host)) => {
            // Only the closure could make this fail, and it does not.
            let _ =
                lp.add_source("call", |lp, handle| Ok(Call::new(lp, handle, options, host, done)));
        }
    }
}

fn admit(options: CallOptions) -> Result<(CallOptions, Rc<Host>), ClientError> {
    let host = options.client.host(&options.origin);
    let limit = options.client.limits().max_calls_per_host;
    if host.calls.get() >= limit {
        return Err(TooManyCalls
            .because(format!("the limit is {limit}"))
            .in_call(&options.label()));
    }
    host.calls.set(host.calls.get() + 1);
    Ok((options, host))
}

enum Stage {
    /// It has no connection: not yet, or not any more.
    Unconnected,
    Dialling(Dial),
    Exchanging(Exchange),
}

struct Call {
    options: CallOptions,
    host: Rc<Host>,
    handle: Handle,
    /// For its deadline, and for whichever socket it has at the time.
    watch: Watch,
    stage: Stage,
    due: Moment,
    may_retry: bool,
    listener: Option<AbortListener>,
    /// `None` once it has ended.
    done: Option<Done>,
    _guard: Option<Guard>,
}

impl Call {
    fn new(
        lp: &mut Loop,
        handle: Handle,
        options: CallOptions,
        host: Rc<Host>,
        done: Done,
    ) -> Call {
        let label = format!("call to {}", options.label());
        let guard = (options.holds == Holds::Resources).then(|| {
            // The guard holds the loop in its place, or the log would name the call twice.
            lp.unref(handle);
            lp.guard(label.clone())
        });
        lp.set_label(handle, label);
        let watch = lp.poller.add_watch((handle.0, 0));
        lp.poller.resume(watch);
        let wake = move |lp: &mut Loop, _| lp.poller.resume(watch);
        Call {
            listener: options.signal.as_ref().map(|signal| signal.on_abort(wake)),
            due: lp.clock.read().after(options.timeout),
            stage: Stage::Unconnected,
            may_retry: false,
            done: Some(done),
            _guard: guard,
            options,
            host,
            handle,
            watch,
        }
    }

    /// Does all that can be done without waiting.
    fn advance(&mut self, lp: &mut Loop) -> Progress {
        if let Some(reason) = self.options.signal.as_ref().and_then(AbortSignal::reason) {
            return Err(Aborted(reason).because(reason));
        }
        loop {
            self.stage = match &mut self.stage {
                Stage::Unconnected => self.reuse_or_dial(lp),
                Stage::Dialling(dial) => match dial.advance(lp)? {
                    Some(transport) => self.exchange(lp, transport),
                    None => return Ok(None),
                },
                Stage::Exchanging(exchange) => {
                    match exchange.advance(lp, self.watch, self.options.client.limits()) {
                        Err(error) if error.kind() == Closed && self.may_retry => self.dial(lp),
                        progress => return progress,
                    }
                }
            };
        }
    }

    fn reuse_or_dial(&mut self, lp: &mut Loop) -> Stage {
        let Some(transport) = self.host.idle.take(lp, self.watch) else { return self.dial(lp) };
        // The server may be closing it just now. That looks the same as a server that ran the
        // request and died, so only a request that can safely run twice is sent again.
        self.may_retry = self.options.request.is_idempotent();
        self.exchange(lp, transport)
    }

    fn dial(&mut self, lp: &mut Loop) -> Stage {
        self.may_retry = false;
        Stage::Dialling(Dial::new(lp, &self.options.client, &self.host, self.watch))
    }

    fn exchange(&self, lp: &Loop, transport: Transport) -> Stage {
        let CallOptions { client, request, .. } = &self.options;
        Stage::Exchanging(Exchange::new(lp, transport, request, client.limits()))
    }

    fn deadline(&self) -> Moment {
        self.due.min(match &self.stage {
            Stage::Unconnected => Moment::NEVER,
            Stage::Dialling(dial) => dial.deadline(),
            Stage::Exchanging(exchange) => exchange.deadline(),
        })
    }

    /// Acts on the first of its deadlines, which has passed.
    fn time_out(&mut self, lp: &mut Loop) -> Progress {
        let limit = |timeout: Duration| format!("the limit is {} ms", timeout.as_millis());
        if self.deadline() == self.due {
            return Err(TotalTimeout.because(limit(self.options.timeout)));
        }
        match &mut self.stage {
            Stage::Dialling(dial) => dial.time_out(lp).and_then(|()| self.advance(lp)),
            _ => Err(ResponseTimeout.because(limit(self.options.client.limits().response_timeout))),
        }
    }

    fn settle(&mut self, lp: &mut Loop, progress: Progress) {
        let Some(outcome) = progress.transpose() else {
            return lp.poller.wake_by(self.watch, self.deadline());
        };
        // All is given back first, so that a call made by the callback finds it there.
        self.release_connection(lp);
        lp.destroy(self.handle);
        if let Some(done) = self.end() {
            let outcome = outcome.map_err(|error| error.in_call(&self.options.label()));
            lp.protect(|lp| done(lp, outcome));
        }
    }

    fn release_connection(&mut self, lp: &mut Loop) {
        let stage = std::mem::replace(&mut self.stage, Stage::Unconnected);
        let Stage::Exchanging(exchange) = stage else { return };
        let CallOptions { client, request, .. } = &self.options;
        if let Some(transport) = exchange.into_reusable().filter(|_| !request.asks_to_close()) {
            self.host.idle.keep(lp, transport, client.limits());
        }
    }

    fn end(&mut self) -> Option<Done> {
        let done = self.done.take()?;
        self.host.calls.set(self.host.calls.get() - 1);
        if let (Some(signal), Some(listener)) = (&self.options.signal, self.listener) {
            signal.remove_listener(listener);
        }
        Some(done)
    }
}

impl Source for Call {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, _: Ready) {
        let progress = self.advance(lp);
        self.settle(lp, progress);
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        // Input beats timers: the response may have come while the loop was busy.
        let progress = match self.advance(lp) {
            Ok(None) if self.deadline() <= lp.clock.cached() => self.time_out(lp),
            progress => progress,
        };
        self.settle(lp, progress);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.poller.unwatch(self.watch);
    }
}

/// A loop that was stopped drops its calls, and their callbacks cannot tell anyone.
impl Drop for Call {
    fn drop(&mut self) {
        if self.end().is_some() {
            log::warn!("the call to {} was cut short", self.options.label());
        }
    }
}
