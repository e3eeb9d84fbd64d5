//! A connection that has switched protocols: its bytes pass both ways as they are, and a WebSocket
//! is closed between two messages.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::boundary::{Boundaries, Frames};
use crate::client::Call;
use crate::{AbortSignal, CloseTimeouts, Duplex, DuplexEvent, Guard, Loop, Responder};

/// For each side, once the tunnel is ending.
const TIMEOUTS: CloseTimeouts =
    CloseTimeouts { write: Duration::from_secs(30), linger: Duration::from_secs(1) };

/// Ends the call when the tunnel is gone, or has never come because the upgrade was refused.
struct HeldOpen(Call);

impl Drop for HeldOpen {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// One direction.
#[derive(Default)]
struct Lane {
    /// `None` if the protocol is not WebSocket. It is then not known where it could stop.
    frames: Option<RefCell<Frames>>,
    /// Its sender has finished.
    has_ended: Cell<bool>,
}

struct Tunnel {
    client: Duplex,
    call: HeldOpen,
    up: Lane,
    down: Lane,
    passed_down: Cell<u64>,
    is_winding_up: Cell<bool>,
    /// Set once nothing more will pass to the client: how much did.
    owed: OnceCell<u64>,
    /// Once it is ending: when bytes last moved toward the upstream.
    moved_at: Cell<Option<Instant>>,
    /// For an upstream that outlasts the client.
    guard: Cell<Option<Guard>>,
}

/// Sends the 101, which `first` came with. `closing` is the proxy's signal to wind up.
pub(super) fn open(
    res: Responder,
    protocol: &str,
    call: &Call,
    first: Vec<u8>,
    closing: AbortSignal,
) {
    call.pause();
    let (call, is_websocket) = (HeldOpen(call.clone()), protocol.eq_ignore_ascii_case("websocket"));
    let lane = move || Lane { frames: is_websocket.then(RefCell::default), ..Lane::default() };
    res.upgrade(protocol, move |lp, socket| {
        let client = match Duplex::new(lp, socket, TIMEOUTS) {
            Ok(client) => client,
            Err(error) => return log::warn!("cannot open a tunnel: {error}"),
        };
        client.drain_on(closing);
        let (passed_down, is_winding_up, owed, moved_at, guard) = Default::default();
        let (up, down) = (lane(), lane());
        let tunnel =
            Tunnel { client, call, up, down, passed_down, is_winding_up, owed, moved_at, guard };
        tunnel.pass_down(&first);
        Rc::new(tunnel).join();
    });
}

impl Tunnel {
    fn join(self: Rc<Self>) {
        let (client, call, tunnel) = (&self.client, &self.call.0, self.clone());
        call.resume();
        call.response().pipe_with(client.output(), move |lp, _, data| {
            tunnel.pass_down(data);
            tunnel.advance(lp);
        });
        let tunnel = self.clone();
        call.response().on_end(move |lp, _| {
            tunnel.down.has_ended.set(true);
            tunnel.guard.take();
            tunnel.advance(lp);
        });
        let tunnel = self.clone();
        client.input().pipe_with(call.request(), move |lp, _, data| tunnel.pass_up(lp, data));
        let tunnel = self.clone();
        client.input().on_end(move |lp, ended| {
            tunnel.up.has_ended.set(true);
            tunnel.call.0.end();
            // An error means that the client has gone, which is its right.
            if ended.is_ok() { tunnel.advance(lp) } else { tunnel.client.output().abort() }
        });
        let tunnel = self.clone();
        client.on_event(move |lp, event| match event {
            DuplexEvent::Flushed => tunnel.advance(lp),
            DuplexEvent::Overdue if tunnel.waits_for_last_bytes(lp) => tunnel.begin_close(lp),
            // The server has counted it as cut already.
            DuplexEvent::Forced => tunnel.client.begin_close(lp, 0),
            DuplexEvent::Closed(None) if !tunnel.down.has_ended.get() => tunnel.see_off(lp),
            DuplexEvent::Closed(_) => tunnel.call.0.abort(),
            _ => {}
        });
    }

    fn pass_down(&self, mut data: &[u8]) {
        if let Some(frames) = &self.down.frames {
            data = frames.borrow_mut().pass(data, self.is_winding_up.get());
        }
        // It is not full, and the pipe ends if it is closed.
        let _ = self.client.output().write(data);
        self.passed_down.set(self.passed_down.get() + data.len() as u64);
    }

    fn pass_up(&self, lp: &Loop, data: &[u8]) {
        let _ = self.call.0.write(data);
        self.moved_at.set(self.moved_at.get().map(|_| lp.now()));
        if let Some(frames) = &self.up.frames {
            let frames = &mut *frames.borrow_mut();
            let before = frames.boundaries;
            frames.pass(data, false);
            // A busy client may be inside a message whenever we look.
            if frames.boundaries > before && self.client.is_draining() {
                self.is_winding_up.set(true);
            }
        }
    }

    /// Takes every step toward the end that can be taken now.
    fn advance(&self, lp: &Loop) {
        // A client that gets a close frame may drop the rest of the message that it is sending.
        if self.client.is_draining() && !self.is_client_in_message() {
            self.is_winding_up.set(true);
        }
        let frames = self.down.frames.as_ref().map(RefCell::borrow);
        let stop = frames.as_ref().filter(|it| self.is_winding_up.get() && it.is_at_boundary());
        let is_complete = stop.is_some() || self.down.has_ended.get();
        if is_complete && self.owed.set(self.passed_down.get()).is_ok() {
            // The client's reply passes like any other frame, so the upstream sees a close too.
            if stop.is_some_and(|it| !it.has_closed) {
                let _ = self.client.output().push(&[Frames::GOING_AWAY]);
            }
            self.call.0.response().on_data(|_, _, _| {});
            self.begin_close(lp);
        }
        if self.owed.get().is_some() && !self.is_client_in_message() {
            self.client.output().end();
        }
        // Another protocol may answer at length after its client's FIN, but WebSocket does not.
        let has_left = self.up.has_ended.get() && (frames.is_some() || self.is_winding_up.get());
        if has_left && self.moved_at.get().is_none() {
            self.begin_close(lp);
        }
    }

    /// Whether it has begun one, and may yet finish it.
    fn is_client_in_message(&self) -> bool {
        let is_open = !self.up.has_ended.get() && !self.down.has_ended.get();
        is_open && self.up.frames.as_ref().is_some_and(|it| !it.borrow().is_at_boundary())
    }

    fn begin_close(&self, lp: &Loop) {
        self.moved_at.set(self.moved_at.get().or(Some(lp.now())));
        self.client.begin_close(lp, self.owed.get().copied().unwrap_or(u64::MAX));
    }

    /// Those on their way to the upstream. It reports them as lost when their time is up.
    fn waits_for_last_bytes(&self, lp: &mut Loop) -> bool {
        let is_under_way = self.is_client_in_message() || self.call.0.unsent_bytes() > 0;
        let has_time = self.moved_at.get().is_some_and(|at| lp.now() - at < TIMEOUTS.write);
        if is_under_way && !has_time {
            let what = "gave up on a tunnel with a message under way";
            self.client.report_loss(lp, log::Level::Debug, what);
        }
        is_under_way && has_time
    }

    /// The client has closed in good order, and the upstream has its turn.
    fn see_off(self: &Rc<Self>, lp: &mut Loop) {
        self.guard.set(Some(lp.guard("the upstream's end of a tunnel")));
        let tunnel = self.clone();
        let timer = lp.set_interval(TIMEOUTS.linger, move |lp, timer| {
            if !tunnel.waits_for_last_bytes(lp) {
                tunnel.call.0.abort();
                lp.clear_interval(timer);
            }
        });
        lp.unref(timer);
    }
}
