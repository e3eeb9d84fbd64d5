//! A call from its start to its last callback: find a connection, exchange, and end within the
//! timeouts.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;
use std::{io, mem};

use super::ClientErrorKind::{Aborted, Closed, ResponseTimeout, TooManyCalls, TotalTimeout};
use super::dial::Dial;
use super::exchange::{Exchange, Piece, ResponseState};
use super::host::Host;
use super::idle::{Kept, is_quiet};
use super::options::{CallOptions, Holds};
use super::outbound::OutboundBody;
use super::stream::CallEnds;
use super::{Call, CallListener, ClientError};
use crate::event_loop::{Source, Watch};
use crate::proto::Framing;
use crate::sockets::Transport;
use crate::stream;
use crate::util::Moment;
use crate::{AbortListener, AbortReason, AbortSignal, Domain, Guard, Handle, Loop, Ready};

/// Then a fast upstream lets the loop's other sockets have their turn.
const READS_PER_TURN: usize = 4;

type Progress = Result<ResponseState, ClientError>;

#[track_caller]
pub(super) fn start(
    lp: &mut Loop,
    options: Result<CallOptions, ClientError>,
    listener: Box<dyn CallListener>,
) -> Call {
    let ends = CallEnds::new(lp.callback_queue());
    let call = ends.call.clone();
    match options.and_then(admit) {
        Err(error) => {
            ends.feed.end(Err(error.clone()));
            let guard = lp.guard("the callback of a call that could not be made");
            lp.callback_queue().defer(move |lp| {
                listener.on_end(lp, Err(error));
                drop(guard);
            });
        }
        Ok((options, host)) => {
            // Only the closure could make this fail, and it does not.
            let _ = lp.add_source("call", |lp, handle| {
                Ok(RunningCall::new(lp, handle, options, host, ends, listener))
            });
        }
    }
    call
}

fn admit(mut options: CallOptions) -> Result<(CallOptions, Rc<Host>), ClientError> {
    let host = options.client.host(&options.origin);
    let limit = options.client.limits().max_calls_per_host;
    if host.calls.get() >= limit {
        return Err(TooManyCalls
            .because(format!("the limit is {limit}"))
            .in_call(&options.label()));
    }
    host.calls.set(host.calls.get() + 1);
    options.request.shrink();
    Ok((options, host))
}

/// Names the call for a shutdown's log, and returns its guard if it is to have one.
fn hold(lp: &mut Loop, handle: Handle, options: &CallOptions) -> Option<Guard> {
    if options.holds == Holds::LoopUnnamed {
        return None;
    }
    let label = format!("call to {}", options.label());
    lp.set_label(handle, label.clone());
    (options.holds == Holds::Resources).then(|| {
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
    options: CallOptions,
    host: Rc<Host>,
    ends: CallEnds,
    handle: Handle,
    /// For its deadline, and for whichever socket it has at the time. It comes and goes with a kept
    /// connection, so a socket is registered with the kernel only once.
    watch: Watch,
    has_given_watch_away: bool,
    stage: Stage,
    due: Moment,
    has_connected: bool,
    may_retry: bool,
    abort_listener: Option<AbortListener>,
    /// `None` once it has ended.
    listener: Rc<RefCell<Option<Box<dyn CallListener>>>>,
    domain: Domain,
    _guard: Option<Guard>,
}

impl RunningCall {
    fn new(
        lp: &mut Loop,
        handle: Handle,
        options: CallOptions,
        host: Rc<Host>,
        ends: CallEnds,
        listener: Box<dyn CallListener>,
    ) -> RunningCall {
        let (owner, now) = ((handle.0, 0), lp.clock.read());
        let (watch, stage) = match host.idle.take(lp, owner, now) {
            Some(kept) => (kept.watch, Stage::Reusing(kept)),
            None => (lp.poller.add_watch(owner), Stage::Unconnected),
        };
        let wake = move |lp: &mut Loop, _| lp.poller.resume(watch);
        match options.request.body {
            OutboundBody::Streamed(Framing::Length(length)) => ends.sink.set_length(Some(length)),
            OutboundBody::Whole(_) if !options.may_switch => ends.call.end(),
            _ => {}
        }
        let listener = Rc::new(RefCell::new(Some(listener)));
        let (call, hears) = (ends.call.clone(), listener.clone());
        ends.call.response().on_data(move |lp, _, data| {
            hears.borrow_mut().iter_mut().for_each(|listener| listener.on_data(lp, &call, data));
        });
        ends.call.state.source.set(Some(handle));
        ends.call.state.wake();
        RunningCall {
            abort_listener: options.signal.as_ref().map(|signal| signal.on_abort(wake)),
            due: now.after(options.timeout),
            has_connected: false,
            may_retry: false,
            has_given_watch_away: false,
            listener,
            domain: lp.domain(),
            _guard: hold(lp, handle, &options),
            options,
            host,
            ends,
            handle,
            watch,
            stage,
        }
    }

    /// Does all that can be done without waiting. Its socket has become `ready` for this.
    fn advance(&mut self, lp: &mut Loop, mut ready: Ready) -> Progress {
        self.check_abort()?;
        loop {
            self.stage = match &mut self.stage {
                Stage::Unconnected | Stage::Reusing(_) => self.reuse_or_dial(lp, &mut ready),
                Stage::Dialling(dial) => match dial.advance(lp)? {
                    Some(transport) => self.begin_exchange(lp, transport),
                    None => return Ok(ResponseState::Waiting),
                },
                Stage::Exchanging(exchange) => {
                    exchange.note(mem::take(&mut ready));
                    match self.exchange(lp) {
                        Err(error) if error.kind() == Closed && self.can_retry() => self.dial(lp),
                        progress => return progress,
                    }
                }
            };
        }
    }

    fn check_abort(&self) -> Result<(), ClientError> {
        let signalled = self.options.signal.as_ref().and_then(AbortSignal::reason);
        let CallEnds { call, sink, feed } = &self.ends;
        let is_cancelled =
            call.state.is_aborted.get() || sink.flow() == stream::Flow::Aborted || feed.is_closed();
        let reason = signalled.or(is_cancelled.then_some(AbortReason::Cancelled));
        reason.map_or(Ok(()), |reason| Err(Aborted(reason).because(reason)))
    }

    fn reuse_or_dial(&mut self, lp: &mut Loop, ready: &mut Ready) -> Stage {
        let Stage::Reusing(Kept { mut transport, fresh_until, .. }) =
            mem::replace(&mut self.stage, Stage::Unconnected)
        else {
            return self.dial(lp);
        };
        // The server may be closing it just now. That looks the same as a server that ran the
        // request and died, so only a request that can safely run twice is sent again. Any other
        // needs a fresh connection, and is worth a system call to see whether a FIN has come since
        // the poll.
        self.may_retry = self.options.request.is_repeatable();
        let is_too_old = !self.can_retry() && fresh_until <= lp.clock.cached();
        let is_in_doubt = mem::take(ready).readable || !self.can_retry();
        if is_too_old || is_in_doubt && !is_quiet(&mut transport) {
            return self.dial(lp);
        }
        self.begin_exchange(lp, transport)
    }

    /// A close with no answer may be the server's reply to our own FIN.
    fn can_retry(&self) -> bool {
        self.may_retry && !self.ends.call.state.is_half_closed.get()
    }

    fn dial(&mut self, lp: &mut Loop) -> Stage {
        self.may_retry = false;
        Stage::Dialling(Dial::new(lp, &self.options.client, &self.host, self.watch))
    }

    fn begin_exchange(&mut self, lp: &mut Loop, transport: Transport) -> Stage {
        if !mem::replace(&mut self.has_connected, true) {
            self.tell(lp, |listener, lp, call| listener.on_connect(lp, call));
        }
        Stage::Exchanging(Exchange::new(lp.clock.read(), transport, &self.options))
    }

    /// Writes what is waiting, and passes on what has come.
    fn exchange(&mut self, lp: &mut Loop) -> Progress {
        for _ in 0..READS_PER_TURN {
            let Stage::Exchanging(exchange) = &mut self.stage else { break };
            if exchange.write(&self.ends, lp.clock.cached()) {
                self.tell(lp, |listener, lp, call| listener.on_writable(lp, call));
            }
            let Stage::Exchanging(exchange) = &mut self.stage else { break };
            let read = exchange.read(&self.ends, &self.options, lp.clock.cached())?;
            let Some((piece, state)) = read else { return Ok(ResponseState::Waiting) };
            match piece {
                Piece::Head(head) => self.tell(lp, |it, lp, call| it.on_response(lp, call, head)),
                Piece::Body(data) if !self.ends.feed.push(lp, &data) => self.ends.call.abort(),
                Piece::Body(_) => {}
            }
            if state == ResponseState::Ended {
                return Ok(state);
            }
            self.check_abort()?;
        }
        lp.poller.resume(self.watch);
        Ok(ResponseState::Waiting)
    }

    fn tell(&self, lp: &mut Loop, news: impl FnOnce(&mut dyn CallListener, &mut Loop, &Call)) {
        let Some(listener) = &mut *self.listener.borrow_mut() else { return };
        let returned = lp.protect(|lp| {
            self.domain.enter(lp);
            news(&mut **listener, lp, &self.ends.call);
        });
        if returned.is_none() {
            self.ends.call.abort();
        }
    }

    fn deadline(&self) -> Moment {
        self.due.min(match &self.stage {
            Stage::Unconnected | Stage::Reusing(_) => Moment::NEVER,
            Stage::Dialling(dial) => dial.deadline(),
            Stage::Exchanging(exchange) => exchange.deadline(&self.options).0,
        })
    }

    /// Acts on the first of its deadlines, which has passed.
    fn time_out(&mut self, lp: &mut Loop) -> Progress {
        let limit = |timeout: Duration| format!("the limit is {} ms", timeout.as_millis());
        let is_total = self.deadline() == self.due;
        match &mut self.stage {
            Stage::Dialling(dial) if !is_total => {
                dial.time_out(lp).and_then(|()| self.advance(lp, Ready::default()))
            }
            Stage::Exchanging(exchange) if !is_total => {
                Err(ResponseTimeout.because(limit(exchange.deadline(&self.options).1)))
            }
            _ => Err(TotalTimeout.because(limit(self.options.timeout))),
        }
    }

    fn settle(&mut self, lp: &mut Loop, progress: Progress) {
        if matches!(progress, Ok(ResponseState::Waiting)) {
            return lp.poller.wake_by(self.watch, self.deadline());
        }
        let result = progress.map(drop).map_err(|error| error.in_call(&self.options.label()));
        let is_sent = matches!(&self.stage, Stage::Exchanging(it) if it.has_sent_all());
        self.ends.sink.close(if is_sent { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) });
        self.ends.feed.end(result.clone());
        // All is given back first, so that a call made by the callback finds it there.
        self.release_connection(lp);
        lp.destroy(self.handle);
        if let Some(listener) = self.end() {
            lp.protect(|lp| {
                self.domain.enter(lp);
                listener.on_end(lp, result);
            });
        }
    }

    fn release_connection(&mut self, lp: &mut Loop) {
        let limits = self.options.client.limits();
        let reusable = match mem::replace(&mut self.stage, Stage::Unconnected) {
            // An event that it has had in the meantime is not known here.
            Stage::Reusing(mut kept) => is_quiet(&mut kept.transport).then_some(kept),
            Stage::Exchanging(exchange)
                if exchange.has_sent_all() && !self.ends.call.state.is_aborted.get() =>
            {
                exchange.into_reusable(self.watch, &self.options, lp.clock.cached())
            }
            _ => None,
        };
        self.has_given_watch_away = reusable.is_some_and(|it| self.host.idle.keep(lp, it, limits));
    }

    fn end(&mut self) -> Option<Box<dyn CallListener>> {
        let listener = self.listener.take()?;
        self.ends.call.state.source.set(None);
        self.ends.call.state.output_bytes.set(0);
        self.host.calls.set(self.host.calls.get() - 1);
        if let (Some(signal), Some(listener)) = (&self.options.signal, self.abort_listener) {
            signal.remove_listener(listener);
        }
        Some(listener)
    }
}

impl Source for RunningCall {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        let progress = self.advance(lp, ready);
        self.settle(lp, progress);
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        self.ends.call.state.is_waking.set(false);
        self.on_ready(lp, 0, Ready::default());
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        // Input beats timers: the response may have come while the loop was busy.
        let is_due = |call: &RunningCall, lp: &Loop| call.deadline() <= lp.clock.cached();
        let ready = Ready { readable: is_due(self, lp), ..Ready::default() };
        let progress = match self.advance(lp, ready) {
            Ok(ResponseState::Waiting) if is_due(self, lp) => self.time_out(lp),
            progress => progress,
        };
        self.settle(lp, progress);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        if !self.has_given_watch_away {
            lp.poller.unwatch(self.watch);
        }
    }

    fn details(&self) -> Vec<String> {
        Vec::from_iter((self.options.holds == Holds::LoopUnnamed).then(|| self.options.label()))
    }
}

/// A loop that was stopped drops its calls, and their callbacks cannot tell anyone.
impl Drop for RunningCall {
    fn drop(&mut self) {
        if self.end().is_some() {
            log::warn!("the call to {} was cut short", self.options.label());
        }
    }
}
