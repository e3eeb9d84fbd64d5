//! A connection that has switched protocols: its bytes pass both ways as they are.
//!
//! The upstream's end is still a call, whose listener fills a [`Tunnel`]. The client's end is a
//! source of its own, [`ClientEnd`], which empties it.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::boundary::{Boundaries, Frames};
use crate::client::Call;
use crate::event_loop::{Source, Watch};
use crate::http::budget::{SMALLEST_SHARE_BYTES, bytes_in, free_if_empty};
use crate::net::{OutputQueue, Transport, unless_blocked};
use crate::util::Moment;
use crate::{AbortListener, AbortSignal, CallbackQueue, Handle, Loop, Ready, Responder, Upgraded};

const READ_BYTES: usize = 16 * 1024;
/// With this much waiting for the upstream, the client is held back. That ends its turn too.
const MAX_UNSENT_BYTES: usize = 64 * 1024;

/// Once one side has finished, and all bytes have arrived, how long the other side may take.
const GOODBYE: Duration = Duration::from_secs(1);
/// Until they have, how long none may move.
const LONGEST_LAST_STALL: Duration = Duration::from_secs(30);

pub(super) struct Tunnel {
    call: Call,
    to_client: RefCell<OutputQueue>,
    /// `None` if the protocol is not WebSocket. It is then not known where it could stop.
    frames: Option<RefCell<Frames>>,
    is_winding_up: Cell<bool>,
    /// Nothing more will be added for the client.
    is_output_complete: Cell<bool>,
    has_added_close: Cell<bool>,
    has_upstream_ended: Cell<bool>,
    client_end: Cell<Option<Handle>>,
    callbacks: CallbackQueue,
}

impl Tunnel {
    /// Sends the 101. `closing` is the proxy's signal to wind up.
    pub fn open(
        lp: &Loop,
        res: Responder,
        protocol: &str,
        call: &Call,
        closing: AbortSignal,
    ) -> Rc<Tunnel> {
        let tunnel = Rc::new(Tunnel {
            call: call.clone(),
            to_client: RefCell::default(),
            frames: protocol.eq_ignore_ascii_case("websocket").then(RefCell::default),
            is_winding_up: Cell::new(false),
            is_output_complete: Cell::new(false),
            has_added_close: Cell::new(false),
            has_upstream_ended: Cell::new(false),
            client_end: Cell::new(None),
            callbacks: lp.callback_queue().clone(),
        });
        let held = HeldOpen(tunnel.clone());
        res.upgrade(protocol, move |lp, socket| {
            if let Err(error) = ClientEnd::start(lp, socket, held, closing) {
                log::warn!(target: "lastcall::client", "cannot open a tunnel: {error}");
            }
        });
        tunnel
    }

    /// Takes the upstream's bytes, and unless they are few, no more until the client has these.
    pub fn pass_on(&self, mut data: &[u8]) {
        if self.is_output_complete.get() {
            return;
        }
        if let Some(frames) = &self.frames {
            data = frames.borrow_mut().pass(data, self.is_winding_up.get());
        }
        self.to_client.borrow_mut().buffer.extend_from_slice(data);
        self.close_if_wound_up();
        if self.to_client.borrow().len() >= SMALLEST_SHARE_BYTES {
            self.call.pause();
        }
        self.wake();
    }

    pub fn upstream_ended(&self) {
        self.has_upstream_ended.set(true);
        self.is_output_complete.set(true);
        self.wake();
    }

    pub fn wake(&self) {
        self.client_end.get().inspect(|source| self.callbacks.request_flush(source.0));
    }

    /// The client answers a close frame with its own, which passes like any other. So the upstream
    /// gets every message that was under way, and then sees an orderly close too.
    fn close_if_wound_up(&self) {
        let Some(frames) = self.frames.as_ref().map(RefCell::borrow) else { return };
        let can_close = self.is_winding_up.get() && frames.is_at_boundary();
        if can_close && !self.is_output_complete.replace(true) && !frames.has_closed {
            self.to_client.borrow_mut().buffer.extend_from_slice(Frames::GOING_AWAY);
            self.has_added_close.set(true);
        }
    }
}

/// Ends the call when the client's end is gone, or has never come because the upgrade was refused.
struct HeldOpen(Rc<Tunnel>);

impl Drop for HeldOpen {
    fn drop(&mut self) {
        self.0.call.abort();
    }
}

struct ClientEnd {
    socket: Upgraded,
    tunnel: HeldOpen,
    handle: Handle,
    watch: Watch,
    ready: Ready,
    /// As `Tunnel::frames`, for what the client sends.
    frames: Option<Frames>,
    has_client_finished: bool,
    has_sent_fin: bool,
    /// Once it is ending: how many bytes have yet to arrive, and when any last moved.
    undelivered: Option<(u64, Moment)>,
    /// The server's drain, the proxy's close, and the server's forced close.
    signals: [(AbortSignal, AbortListener); 3],
}

impl ClientEnd {
    fn start(
        lp: &mut Loop,
        mut socket: Upgraded,
        tunnel: HeldOpen,
        closing: AbortSignal,
    ) -> io::Result<Handle> {
        lp.add_source("tunnel", |lp, handle| {
            let watch = lp.poller.watch(&mut socket, Transport::INTEREST, (handle.0, 0))?;
            socket.holder.source.set(Some(handle));
            tunnel.0.client_end.set(Some(handle));
            lp.poller.resume(watch);
            let signals = [socket.drain_signal(), closing, socket.force_signal()].map(|signal| {
                let listener = signal.on_abort(move |lp, _| lp.poller.resume(watch));
                (signal, listener)
            });
            Ok(ClientEnd {
                frames: tunnel.0.frames.is_some().then(Frames::default),
                socket,
                tunnel,
                handle,
                watch,
                ready: Ready { readable: true, ..Ready::default() },
                has_client_finished: false,
                has_sent_fin: false,
                undelivered: None,
                signals,
            })
        })
    }

    /// Does all that can be done without waiting. Says whether the tunnel goes on.
    fn advance(&mut self, lp: &mut Loop) -> io::Result<bool> {
        let [is_draining, is_closing, is_forced] =
            self.signals.each_ref().map(|(signal, _)| signal.is_aborted());
        if is_forced {
            return Ok(false);
        }
        let boundaries = |end: &ClientEnd| end.frames.as_ref().map(|it| it.boundaries);
        let before = boundaries(self);
        self.read(lp)?;
        // A client that gets a close frame may drop the rest of the message that it is sending.
        if (is_draining || is_closing) && (!self.is_in_message() || boundaries(self) > before) {
            self.tunnel.0.is_winding_up.set(true);
            self.tunnel.0.close_if_wound_up();
        }
        self.write(lp.clock.cached())?;
        let deadline = self.deadline(lp.clock.cached());
        // An acknowledgement raises no event, so a tunnel that is ending has to look.
        let next_look = self.undelivered.map_or(deadline, |_| lp.clock.cached().after(GOODBYE));
        lp.poller.wake_by(self.watch, deadline.min(next_look));
        let is_over =
            self.has_client_finished && self.has_sent_fin && self.tunnel.0.has_upstream_ended.get();
        let is_evicted = self.socket.holder.is_evicted.get();
        let gives_up = is_evicted || deadline <= lp.clock.cached();
        if (is_draining || is_closing) && (is_evicted || gives_up && self.has_unfinished_work()) {
            self.socket.report_cut(lp, "gave up on a tunnel with a message under way");
        }
        Ok(!is_over && !gives_up)
    }

    /// Whether the client has begun a message, and may yet finish it.
    fn is_in_message(&self) -> bool {
        let is_open = !self.has_client_finished && !self.tunnel.0.has_upstream_ended.get();
        is_open && self.frames.as_ref().is_some_and(|it| !it.is_at_boundary())
    }

    fn undelivered_bytes(&self) -> u64 {
        let Tunnel { to_client, call, .. } = &*self.tunnel.0;
        // The FIN counts as a byte, but the rest is safe without it.
        let in_kernel = self.socket.unacknowledged_bytes().saturating_sub(self.has_sent_fin.into());
        in_kernel + (to_client.borrow().len() + call.unsent_bytes()) as u64
    }

    fn has_unfinished_work(&self) -> bool {
        // A client that has vanished without a word never acknowledges the close frame.
        let added = if self.tunnel.0.has_added_close.get() { Frames::GOING_AWAY.len() } else { 0 };
        self.is_in_message() || self.undelivered_bytes() > added as u64
    }

    fn read(&mut self, lp: &mut Loop) -> io::Result<()> {
        let (call, mut buffer) = (&self.tunnel.0.call, [0; READ_BYTES]);
        let most = self.socket.holder.charge.budget.share(MAX_UNSENT_BYTES);
        for _ in 0..MAX_UNSENT_BYTES / READ_BYTES {
            if self.has_client_finished || call.unsent_bytes() >= most {
                return Ok(());
            }
            let room = &mut buffer[..most.min(READ_BYTES)];
            match unless_blocked(self.socket.read_while(room, &mut self.ready))? {
                None => return Ok(()),
                Some(0) => {
                    self.has_client_finished = true;
                    call.end();
                }
                Some(count) => {
                    // With the upstream gone they are dropped. Unread, they would cause a reset.
                    _ = call.write(&room[..count]);
                    let was_in_message = self.is_in_message();
                    self.frames.iter_mut().for_each(|it| _ = it.pass(&room[..count], false));
                    if was_in_message || self.is_in_message() {
                        self.undelivered = None;
                    }
                }
            }
        }
        lp.poller.resume(self.watch);
        Ok(())
    }

    fn write(&mut self, now: Moment) -> io::Result<()> {
        let Tunnel { to_client, call, is_output_complete, .. } = &*self.tunnel.0;
        let mut output = to_client.borrow_mut();
        let before = output.len();
        let is_flushed = unless_blocked(output.write_all_to(&mut self.socket))?.is_some();
        free_if_empty(&mut output.buffer);
        let holder = &self.socket.holder;
        holder.charge.set(bytes_in(&output.buffer) + call.unsent_bytes() as u64);
        if is_flushed {
            holder.stalled_since.set(Moment::NEVER);
            call.resume();
        } else if output.len() < before || holder.stalled_since.get() == Moment::NEVER {
            holder.stalled_since.set(now);
        }
        if is_flushed && is_output_complete.get() && !self.has_sent_fin && !self.is_in_message() {
            self.has_sent_fin = true;
            self.socket.shutdown_write()?;
        }
        Ok(())
    }

    /// When to stop waiting for an orderly end. Until the end begins, the call's silence timeout is
    /// the bound. Another protocol may answer at length after its client's FIN, but WebSocket does not.
    fn deadline(&mut self, now: Moment) -> Moment {
        let tunnel = &self.tunnel.0;
        let has_client_left =
            self.has_client_finished && (tunnel.frames.is_some() || tunnel.is_winding_up.get());
        if !tunnel.is_output_complete.get() && !has_client_left {
            return Moment::NEVER;
        }
        let left = self.undelivered_bytes();
        self.undelivered.take_if(|(before, _)| left < *before);
        let (_, since) = *self.undelivered.get_or_insert((left, now));
        since.after(if self.has_unfinished_work() { LONGEST_LAST_STALL } else { GOODBYE })
    }
}

impl Source for ClientEnd {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        self.ready.add(ready);
        // An error means that the client has gone, which is its right.
        if !self.advance(lp).unwrap_or(false) {
            lp.destroy(self.handle);
        }
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        self.on_ready(lp, 0, Ready::default());
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        self.on_ready(lp, 0, Ready::default());
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        self.signals.iter().for_each(|(signal, listener)| signal.remove_listener(*listener));
        lp.poller.unwatch(self.watch);
    }
}
