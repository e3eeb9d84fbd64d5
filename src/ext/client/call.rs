//! A call from its start to its last callback: find a connection, exchange, and end within the
//! timeouts.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::ClientErrorKind::{Closed, ResponseTimeout, TooManyCalls, TotalTimeout};
use super::dial::Dial;
use super::exchange::Exchange;
use super::idle::{Kept, is_quiet};
use super::outbound::{Holds, OutboundBody, OutboundRequest};
use super::{Call, CallListener, ClientError};
use crate::event_loop::{Source, Watch};
use crate::proto::Framing;
use crate::sockets::Transport;
use crate::stream::StreamError;
use crate::util::Moment;
use crate::{AbortListener, Guard, Handle, Loop, Ready};

#[track_caller]
pub(super) fn start(
    lp: &mut Loop,
    request: Result<Box<OutboundRequest>, ClientError>,
    listener: Box<dyn CallListener>,
) -> Call {
    let call = Call::new(lp);
    match request.and_then(admit) {
        Err(error) => {
            call.close(false, Err(error.clone()));
            let guard = lp.guard("the callback of a call that could not be made");
            lp.callback_queue().defer(move |lp| {
                listener.on_end(lp, Err(error));
                drop(guard);
            });
        }
        Ok(request) => {
            // Only the closure could make this fail, and it does not.
            let _ = lp.add_source("call", |lp, handle| {
                call.begin(handle, listener);
                Ok(RunningCall::new(lp, handle, call.clone(), request))
            });
        }
    }
    call
}

fn admit(mut request: Box<OutboundRequest>) -> Result<Rc<OutboundRequest>, ClientError> {
    let (calls, limit) = (&request.host.calls, request.host.client.limits.max_calls_per_host);
    if calls.get() >= limit {
        let error = TooManyCalls.because(format!("the limit is {limit}"));
        return Err(error.in_call(&request.label()));
    }
    calls.set(calls.get() + 1);
    request.shrink();
    Ok(request.into())
}

/// Names the call for a shutdown's log, and returns its guard if it is to have one.
fn hold(lp: &mut Loop, handle: Handle, request: &OutboundRequest) -> Option<Guard> {
    if request.holds == Holds::LoopUnnamed {
        return None;
    }
    let label = format!("call to {}", request.label());
    lp.set_label(handle, label.clone());
    (request.holds == Holds::Resources).then(|| {
        // The guard holds the loop in its place, or the log would name the call twice.
        lp.unref(handle);
        lp.guard(label)
    })
}

enum Stage {
    /// It has no connection: not yet, or not any more.
    Unconnected,
    /// It has a kept connection, and has yet to send anything.
    Reusing(Kept),
    Dialling(Dial),
    Exchanging(Exchange),
}

struct RunningCall {
    call: Call,
    request: Rc<OutboundRequest>,
    handle: Handle,
    /// For its deadline, and for whichever socket it has at the time. It comes and goes with a kept
    /// connection, so a socket is registered with the kernel only once.
    watch: Watch,
    stage: Stage,
    due: Moment,
    has_connected: bool,
    may_retry: bool,
    abort_listener: Option<AbortListener>,
    _guard: Option<Guard>,
}

impl RunningCall {
    fn new(lp: &mut Loop, handle: Handle, call: Call, request: Rc<OutboundRequest>) -> RunningCall {
        let (owner, now) = ((handle.0, 0), lp.clock.read());
        let (watch, stage) = match request.host.idle.take(lp, owner, now) {
            Some(kept) => (kept.watch, Stage::Reusing(kept)),
            None => (lp.poller.add_watch(owner), Stage::Unconnected),
        };
        match request.body {
            OutboundBody::Streamed(Framing::Length(length)) => call.0.sink.set_length(Some(length)),
            OutboundBody::Empty | OutboundBody::Whole(_) if !request.may_switch => call.end(),
            _ => {}
        }
        let wake = move |lp: &mut Loop, _| lp.poller.resume(watch);
        RunningCall {
            abort_listener: request.signal.as_ref().map(|signal| signal.on_abort(wake)),
            due: now.after(request.total_timeout),
            has_connected: false,
            may_retry: false,
            _guard: hold(lp, handle, &request),
            call,
            request,
            handle,
            watch,
            stage,
        }
    }

    /// Does all that can be done without waiting. Its socket has become `ready` for this.
    fn advance(&mut self, lp: &mut Loop, mut ready: Ready) -> Result<(), ClientError> {
        self.call.check_abort(&self.request.signal)?;
        loop {
            self.stage = match &mut self.stage {
                Stage::Unconnected | Stage::Reusing(_) => self.reuse_or_dial(lp, &mut ready),
                Stage::Dialling(dial) => match dial.advance(lp)? {
                    Some(transport) => self.begin_exchange(lp, transport),
                    None => return Ok(()),
                },
                Stage::Exchanging(exchange) => {
                    exchange.transport.ready.add(mem::take(&mut ready));
                    match exchange.advance(lp, self.watch) {
                        Err(error) if error.kind() == Closed && self.can_retry() => self.dial(lp),
                        result => return result,
                    }
                }
            };
        }
    }

    fn reuse_or_dial(&mut self, lp: &mut Loop, ready: &mut Ready) -> Stage {
        let Stage::Reusing(mut kept) = mem::replace(&mut self.stage, Stage::Unconnected) else {
            return self.dial(lp);
        };
        // The server may be closing it just now. That looks the same as a server that ran the
        // request and died, so only a request that can safely run twice is sent again. Any other
        // needs a fresh connection, and is worth a system call to see whether a FIN has come since
        // the poll.
        self.may_retry = self.request.is_repeatable();
        let is_too_old = !self.can_retry() && kept.fresh_until <= lp.clock.cached();
        let is_in_doubt = mem::take(ready).readable || !self.can_retry();
        if is_too_old || is_in_doubt && !is_quiet(&mut kept.transport) {
            return self.dial(lp);
        }
        self.begin_exchange(lp, kept.transport)
    }

    /// A close with no answer may be the server's reply to our own FIN.
    fn can_retry(&self) -> bool {
        self.may_retry && !self.call.0.is_half_closed.get()
    }

    fn dial(&mut self, lp: &mut Loop) -> Stage {
        self.may_retry = false;
        Stage::Dialling(Dial::new(lp, &self.request.host, self.watch))
    }

    fn begin_exchange(&mut self, lp: &mut Loop, transport: Transport) -> Stage {
        if !mem::replace(&mut self.has_connected, true) {
            self.call.tell(lp, |listener, lp| listener.on_connect(lp, &self.call));
        }
        let (call, request) = (self.call.clone(), self.request.clone());
        Stage::Exchanging(Exchange::new(call, request, transport, lp.clock.read()))
    }

    fn deadline(&self) -> Moment {
        self.due.min(match &self.stage {
            Stage::Unconnected | Stage::Reusing(_) => Moment::NEVER,
            Stage::Dialling(dial) => dial.deadline(),
            Stage::Exchanging(exchange) => exchange.deadline().0,
        })
    }

    /// Acts on the first of its deadlines, which has passed.
    fn time_out(&mut self, lp: &mut Loop) -> Result<(), ClientError> {
        let limit = |timeout: Duration| format!("the limit is {} ms", timeout.as_millis());
        let is_total = self.deadline() == self.due;
        match &mut self.stage {
            Stage::Dialling(dial) if !is_total => {
                dial.time_out(lp).and_then(|()| self.advance(lp, Ready::default()))
            }
            Stage::Exchanging(exchange) if !is_total => {
                Err(ResponseTimeout.because(limit(exchange.deadline().1)))
            }
            _ => Err(TotalTimeout.because(limit(self.request.total_timeout))),
        }
    }

    /// Ends the call if it has failed or has its response, and otherwise waits.
    fn settle(&mut self, lp: &mut Loop, result: Result<(), ClientError>) {
        if result.is_ok() && !self.call.has_whole_response() {
            return lp.poller.wake_by(self.watch, self.deadline());
        }
        let result = result.map_err(|error| error.in_call(&self.request.label()));
        let is_sent = matches!(&self.stage, Stage::Exchanging(it) if it.has_sent_all());
        // All is given back first, so that a call made by the callback finds it there.
        self.release_connection(lp, is_sent);
        let listener = self.end(is_sent, result.clone());
        lp.destroy(self.handle);
        if let Some(listener) = listener {
            lp.protect(self.call.0.domain.clone().bind_plain(|lp| listener.on_end(lp, result)));
        }
    }

    fn release_connection(&mut self, lp: &mut Loop, is_sent: bool) {
        let reusable = match mem::replace(&mut self.stage, Stage::Unconnected) {
            // An event that it has had in the meantime is not known here.
            Stage::Reusing(mut kept) => is_quiet(&mut kept.transport).then_some(kept),
            Stage::Exchanging(exchange) if is_sent && !self.call.0.is_aborted.get() => {
                exchange.into_reusable(self.watch, lp.clock.cached())
            }
            _ => None,
        };
        let host = &self.request.host;
        if !reusable.is_some_and(|kept| host.idle.keep(lp, kept, &host.client.limits)) {
            lp.poller.unwatch(self.watch);
        }
    }

    fn end(&self, is_sent: bool, result: Result<(), ClientError>) -> Option<Box<dyn CallListener>> {
        let OutboundRequest { host, signal, .. } = &*self.request;
        host.calls.set(host.calls.get() - 1);
        if let (Some(signal), Some(listener)) = (signal, self.abort_listener) {
            signal.remove_listener(listener);
        }
        self.call.close(is_sent, result)
    }
}

impl Source for RunningCall {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        let result = self.advance(lp, ready);
        self.settle(lp, result);
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        self.call.0.is_waking.set(false);
        self.on_ready(lp, 0, Ready::default());
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        // Input beats timers: the response may have come while the loop was busy.
        let is_due = |call: &RunningCall, lp: &Loop| call.deadline() <= lp.clock.cached();
        let mut result = self.advance(lp, Ready { readable: is_due(self, lp), ..Ready::default() });
        if result.is_ok() && !self.call.has_whole_response() && is_due(self, lp) {
            result = self.time_out(lp);
        }
        self.settle(lp, result);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        if self.call.is_running() {
            lp.poller.unwatch(self.watch);
        }
    }

    fn details(&self) -> Vec<String> {
        Vec::from_iter((self.request.holds == Holds::LoopUnnamed).then(|| self.request.label()))
    }
}

/// A loop that was stopped drops its calls, and their callbacks cannot tell anyone.
impl Drop for RunningCall {
    fn drop(&mut self) {
        if self.call.is_running() {
            self.end(false, Err(ClientError::cut_short()));
            log::warn!("the call to {} was cut short", self.request.label());
        }
    }
}
