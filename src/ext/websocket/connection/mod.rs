//! One WebSocket as the loop sees it, from its first event to the close of its socket.
//!
//! Closing a socket with unread input sends a reset, which can destroy our close frame. So it
//! goes in stages: the frame, the client's reply, FIN, and then reading until the client hangs up.
//! A client that has yet to receive every message is waited for as a slow reader of a response is.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use tungstenite::Message as Received;
use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::event::code;
use super::incoming::{Incoming, Input};
use super::patience::{SHORTEST_RECHECK, Wait};
use super::{Closed, Event, Group, Message, OnEvent, WebSocket};
use crate::event_loop::{Source, Watch};
use crate::net::Transport;
use crate::util::Moment;
use crate::{AbortListener, AbortSignal, Exit, Loop, Ready, Upgraded};

const MESSAGES_PER_TURN: usize = 64;

/// The bound on a close whose client earns more time by sending.
const LONGEST_CLOSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Messages are delivered, even while our close frame waits for its reply.
    Talking,
    /// The application has had its last event, and the last frames are leaving.
    Finishing,
    /// FIN is sent.
    Lingering,
}

struct Connection {
    stream: Upgraded,
    watch: Watch,
    incoming: Incoming,
    socket: WebSocket,
    group: Rc<Group>,
    /// Dropped after its last event.
    on_event: Option<OnEvent>,
    stage: Stage,
    has_input_ended: bool,
    /// Input was left unread because the socket was congested or paused.
    has_stopped_reading: bool,
    /// A paused socket reads up to its first message, so that it still hears a ping or a close.
    held_message: Option<Received>,
    /// Once a close can wait no longer for the application to resume: the messages dropped since.
    dropped_messages: Option<u64>,
    /// What keeps it open in the drain, and will tell us when it no longer does.
    kept_open_by: Option<AbortSignal>,
    next_ping: Moment,
    wait: Option<Wait>,
    /// Set once the socket is closing, from when `wait` is for that and no longer for a pong.
    closed_by: Option<Moment>,
    /// Its place in the close window, once the server drains.
    leaves_at: Option<Moment>,
    listeners: [(AbortSignal, AbortListener); 2],
    /// How much the client had taken when it last made progress.
    taken: u64,
}

pub(super) fn start(
    lp: &mut Loop,
    mut stream: Upgraded,
    group: Rc<Group>,
    protocol: Option<String>,
    on_event: OnEvent,
) -> io::Result<()> {
    let source = lp.add_source("WebSocket", |lp, handle| {
        let watch = lp.poller.watch(&mut stream, Transport::INTEREST, (handle.0, 0))?;
        stream.holder.source.set(Some(handle));
        let socket = WebSocket::new(
            lp,
            handle,
            stream.holder.clone(),
            group.limits.max_queued_bytes,
            protocol,
        );
        let listeners = [stream.drain_signal(), stream.force_signal()].map(|signal| {
            let socket = socket.clone();
            let listener = signal.on_abort(move |_, _| socket.request_flush());
            (signal, listener)
        });
        let mut connection = Connection {
            incoming: Incoming::new(group.limits.max_message_bytes),
            stream,
            watch,
            socket,
            group,
            on_event: Some(on_event),
            stage: Stage::Talking,
            has_input_ended: false,
            has_stopped_reading: false,
            held_message: None,
            dropped_messages: None,
            kept_open_by: None,
            next_ping: Moment::NEVER,
            wait: None,
            closed_by: None,
            leaves_at: None,
            listeners,
            taken: 0,
        };
        connection.plan_ping(lp);
        connection.tell(lp, Event::Open);
        // Frames that came right behind the request raise no event.
        lp.poller.resume(watch);
        Ok(connection)
    });
    source.map(drop)
}

impl Source for Connection {
    fn on_ready(&mut self, lp: &mut Loop, _part: u32, ready: Ready) {
        // In this order, so that input beats a timeout and is answered before a 1001.
        self.receive(lp, ready);
        self.check_time(lp);
        self.socket.request_flush();
    }

    fn on_deadline(&mut self, lp: &mut Loop, _part: u32) {
        lp.poller.resume(self.watch);
    }

    fn on_flush(&mut self, lp: &mut Loop) {
        self.socket.0.is_flush_requested.set(false);
        if self.stream.force_signal().is_aborted() {
            self.go_away();
            self.send(lp);
            return self.end(lp);
        }
        self.notice_drain(lp);
        self.send(lp);
        if self.stream.holder.is_evicted.take() && !self.has_taken_more() {
            self.socket.queue_close(code::ABNORMAL, "the server is out of memory");
            return self.end(lp);
        }
        self.count_memory(lp);
        self.notice_close(lp);
        if self.stage == Stage::Lingering && self.has_input_ended && self.undelivered() == 0 {
            return self.end(lp);
        }
        self.set_deadline(lp);
    }

    fn on_close(mut self: Box<Self>, lp: &mut Loop) {
        self.finish(lp, false);
        for (signal, listener) in &self.listeners {
            signal.remove_listener(*listener);
        }
        // A clone of the handle may outlive the socket by a long time.
        self.socket.0.outgoing.borrow_mut().discard();
        self.socket.0.holder.charge.set(0);
        lp.poller.unwatch(self.watch);
    }
}

/// Input and output.
impl Connection {
    fn receive(&mut self, lp: &mut Loop, ready: Ready) {
        self.incoming.begin_turn(ready);
        let has_more = self.read_messages(lp) || self.incoming.is_share_used_up();
        if has_more {
            lp.poller.resume(self.watch);
        }
        if self.incoming.has_read_this_turn() {
            self.stream.holder.stalled_since.set(Moment::NEVER);
            self.heard_from_client(lp);
        }
    }

    /// Returns whether it stopped only to give others their turn.
    fn read_messages(&mut self, lp: &mut Loop) -> bool {
        for _ in 0..MESSAGES_PER_TURN {
            self.has_stopped_reading = self.is_held_back();
            if self.has_stopped_reading || self.has_input_ended {
                return false;
            }
            if let Some(message) = self.held_message.take() {
                self.release(lp, message);
                continue;
            }
            let input = match self.stage {
                Stage::Talking => self.incoming.next(&mut self.stream),
                _ => self.incoming.discard(&mut self.stream),
            };
            match input {
                Input::Message(message) => self.handle(lp, message),
                Input::Fault(code, reason) => self.fail(lp, code, &reason),
                Input::Pending => {
                    self.keep_input_within_budget(lp);
                    return false;
                }
                Input::Ended => {
                    self.has_input_ended = true;
                    self.finish(lp, false);
                }
            }
        }
        true
    }

    fn handle(&mut self, lp: &mut Loop, message: Received) {
        match message {
            Received::Text(_) | Received::Binary(_) if self.is_paused() => self.hold(message),
            Received::Text(text) => self.tell(lp, Event::Message(Message::Text(&text))),
            Received::Binary(bytes) => self.tell(lp, Event::Message(Message::Binary(&bytes))),
            Received::Ping(bytes) => self.socket.queue(OpCode::Control(Control::Pong), &bytes),
            Received::Close(frame) => {
                match frame {
                    Some(frame) => self.socket.queue_close(frame.code.into(), &frame.reason),
                    None => self.socket.queue_close(code::NONE_GIVEN, ""),
                }
                self.finish(lp, true);
            }
            Received::Pong(_) | Received::Frame(_) => {}
        }
    }

    fn send(&mut self, lp: &mut Loop) {
        let written = self.socket.0.outgoing.borrow_mut().write_to(&mut self.stream);
        if let Err(error) = written {
            // Reading goes on, for whatever the client sent before it left.
            self.socket.queue_close(code::ABNORMAL, &error.to_string());
        }
        if self.has_stopped_reading && !self.is_held_back() {
            lp.poller.resume(self.watch);
        }
        if self.socket.queued_bytes() > 0 {
            return;
        }
        if self.stage == Stage::Finishing {
            // It fails if the client has reset the connection, which a read finds out too.
            let _ = self.stream.shutdown_write();
            self.stage = Stage::Lingering;
        } else if self.socket.is_open() && self.socket.0.was_congested.take() {
            self.tell(lp, Event::Writable);
        }
    }

    fn is_held_back(&self) -> bool {
        // A client that does not read its answers gets to ask nothing more.
        self.socket.is_open() && self.socket.is_congested() || self.waits_for_resume()
    }

    fn tell(&mut self, lp: &mut Loop, event: Event) {
        let Some(on_event) = &mut self.on_event else { return };
        if lp.protect(|lp| on_event(lp, &self.socket, event)).is_none() {
            self.fail(lp, code::INTERNAL_ERROR, "internal server error");
        }
    }
}

/// Pausing.
impl Connection {
    /// Once a message has been dropped, none that follows it may be delivered.
    fn is_paused(&self) -> bool {
        self.socket.0.is_paused.get() || self.dropped_messages.is_some()
    }

    fn waits_for_resume(&self) -> bool {
        self.held_message.is_some() && self.is_paused()
    }

    fn hold(&mut self, message: Received) {
        match &mut self.dropped_messages {
            Some(count) => *count += 1,
            None => {
                self.socket.0.incoming_bytes.set(self.incoming.held_bytes());
                self.held_message = Some(message);
            }
        }
    }

    fn release(&mut self, lp: &mut Loop, message: Received) {
        self.stream.holder.stalled_since.set(Moment::NEVER);
        // The client's reply to our close frame is behind its messages, and is now a step nearer.
        self.extend_close(lp);
        self.handle(lp, message);
    }

    /// Reads on, without delivering, to find the client's reply to our close frame.
    fn stop_waiting_for_resume(&mut self, lp: &mut Loop) {
        self.dropped_messages = self.held_message.take().map(|_| 1);
        self.wait_for_reply(lp, self.group.close_timeout(lp));
        lp.poller.resume(self.watch);
    }

    fn report_dropped(&mut self, lp: &mut Loop) {
        let held = u64::from(self.held_message.take().is_some());
        let count = held + self.dropped_messages.take().unwrap_or(0);
        if count > 0 {
            let what = format!("a WebSocket closed while paused; messages dropped: {count}");
            self.report_loss(lp, log::Level::Warn, &what);
        }
    }
}

/// Memory.
impl Connection {
    /// For when every whole message has been delivered.
    fn keep_input_within_budget(&mut self, lp: &mut Loop) {
        let (held, budget) = (self.incoming.held_bytes(), &self.stream.holder.charge.budget);
        let more = held.saturating_sub(self.socket.0.incoming_bytes.get());
        let is_needed = self.stage == Stage::Talking && !self.incoming.is_between_messages();
        if is_needed && more > budget.room() {
            budget.note_refusal(more);
            self.incoming.start_afresh();
            self.fail(lp, code::TRY_AGAIN_LATER, "the server's buffers are full");
        } else if !is_needed && held > 0 {
            self.incoming.start_afresh();
        }
        self.socket.0.incoming_bytes.set(self.incoming.held_bytes());
        self.socket.count_memory();
    }

    fn count_memory(&mut self, lp: &Loop) {
        self.socket.count_memory();
        let holder = self.stream.holder.clone();
        if holder.charge.bytes() == 0 {
            holder.stalled_since.set(Moment::NEVER);
        } else if self.has_taken_more() || holder.stalled_since.get() == Moment::NEVER {
            holder.stalled_since.set(lp.clock.cached());
        }
    }

    fn has_taken_more(&mut self) -> bool {
        let delivered = self.delivered();
        let has_taken_more = std::mem::replace(&mut self.taken, delivered) < delivered;
        if has_taken_more {
            self.stream.holder.stalled_since.set(Moment::NEVER);
        }
        has_taken_more
    }
}

/// Closing.
impl Connection {
    fn go_away(&self) {
        self.socket.queue_close(code::GOING_AWAY, "the server is shutting down");
    }

    /// Closes without waiting for a reply.
    fn fail(&mut self, lp: &mut Loop, code: u16, reason: &str) {
        self.socket.queue_close(code, reason);
        self.finish(lp, false);
    }

    /// Gives the application its last event.
    fn finish(&mut self, lp: &mut Loop, is_clean: bool) {
        if self.stage > Stage::Talking {
            return;
        }
        self.stage = Stage::Finishing;
        self.report_dropped(lp);
        self.socket.queue_close(code::ABNORMAL, "the connection ended with no close frame");
        let closed = self.socket.0.outgoing.borrow().closed().cloned();
        if let Some(closed) = closed {
            log::debug!("a WebSocket closed with {} {:?}", closed.code, closed.reason);
            self.tell(lp, Event::Closed(&Closed { is_clean, ..closed }));
        }
        self.on_event = None;
    }

    fn end(&mut self, lp: &mut Loop) {
        self.report_undelivered(lp);
        self.finish(lp, false);
        lp.destroy(self.socket.0.source);
    }

    fn report_undelivered(&self, lp: &mut Loop) {
        let bytes = self.undelivered();
        if bytes == 0 {
            return;
        }
        let what = format!("gave up on a WebSocket with {bytes} bytes of messages undelivered");
        self.report_loss(lp, log::Level::Debug, &what);
    }

    /// Exit code 0 would say that the shutdown cut nothing short.
    fn report_loss(&self, lp: &mut Loop, usual_level: log::Level, what: &str) {
        if self.stream.drain_signal().is_aborted() || self.stream.force_signal().is_aborted() {
            log::error!("{what}");
            lp.set_exit_code(Exit::FAILURE);
        } else {
            log::log!(usual_level, "{what}");
        }
    }

    fn notice_drain(&mut self, lp: &mut Loop) {
        let is_news = self.leaves_at.is_none() && self.stream.drain_signal().is_aborted();
        if is_news && !self.is_kept_open() {
            self.leaves_at = Some(self.group.take_place_in_window(lp));
            if let Some(wait) = self.wait.as_mut().filter(|_| self.closed_by.is_some()) {
                wait.until = wait.until.min(lp.clock.read().after(self.group.close_timeout(lp)));
            }
        }
    }

    fn is_kept_open(&mut self) -> bool {
        let awaited = self.socket.0.keep_open.awaited().filter(|_| self.socket.is_open());
        let Some(signal) = awaited else { return false };
        if self.kept_open_by.as_ref().is_none_or(AbortSignal::is_aborted) {
            let socket = self.socket.clone();
            signal.on_abort(move |_, _| socket.request_flush());
            self.kept_open_by = Some(signal);
        }
        true
    }

    /// The application may close the socket from anywhere, and this is where that starts the clock.
    fn notice_close(&mut self, lp: &mut Loop) {
        if self.closed_by.is_none() && !self.socket.is_open() {
            let timeout = self.group.close_timeout(lp);
            self.closed_by = Some(lp.clock.read().after(timeout.max(LONGEST_CLOSE)));
            self.wait_for_reply(lp, timeout);
        }
    }
}

/// Time. A deadline is set from the clock itself, as the application's callbacks may have taken
/// long since the loop last looked at it.
impl Connection {
    fn check_time(&mut self, lp: &mut Loop) {
        let now = lp.clock.cached();
        if self.closed_by.is_none() && !self.socket.is_open() {
            return;
        }
        match self.wait {
            Some(wait) if now < wait.until => {}
            Some(wait) if self.closed_by.is_some() => self.close_is_late(lp, wait),
            Some(wait) => self.pong_is_late(lp, wait),
            None if self.next_ping <= now => self.ping(lp),
            None => {}
        }
        if self.leaves_at.is_some_and(|at| at <= now) {
            self.go_away();
        }
    }

    fn plan_ping(&mut self, lp: &Loop) {
        let interval = self.group.limits.ping_interval.filter(|interval| !interval.is_zero());
        self.next_ping = lp.clock.read().after_timeout(interval);
    }

    fn ping(&mut self, lp: &Loop) {
        self.socket.queue(OpCode::Control(Control::Ping), &[]);
        self.plan_ping(lp);
        self.wait_for_reply(lp, self.group.limits.ping_timeout);
    }

    /// To the frame that was queued last.
    fn wait_for_reply(&mut self, lp: &Loop, timeout: Duration) {
        let asked_at = self.socket.0.outgoing.borrow().last_frame_at();
        let (now, delivered) = (lp.clock.read(), self.delivered());
        self.wait =
            Some(Wait { until: now.after(timeout), asked_at, delivered, progressed_at: now });
    }

    /// Any byte does for a pong, which may be stuck behind a long message.
    fn heard_from_client(&mut self, lp: &Loop) {
        if self.closed_by.is_none() {
            self.wait = None;
        } else if self.stage > Stage::Talking && self.leaves_at.is_none() {
            // It may look for our close frame only once it has sent all of its message.
            self.extend_close(lp);
        }
    }

    fn extend_close(&mut self, lp: &Loop) {
        if let (Some(wait), Some(closed_by)) = (&mut self.wait, self.closed_by) {
            let until = lp.clock.read().after(self.group.close_timeout(lp)).min(closed_by);
            wait.until = wait.until.max(until);
        }
    }

    fn pong_is_late(&mut self, lp: &mut Loop, wait: Wait) {
        let (now, delivered) = (lp.clock.read(), self.delivered());
        // While we read nothing, its taking our output is the only sign of life to be had.
        let shows_life = self.has_stopped_reading && delivered > wait.delivered;
        if self.waits_for_resume() && delivered > wait.asked_at {
            // It has the ping, and it is our doing that the pong is unread.
            self.wait = None;
        } else if wait.is_catching_up(delivered) || shows_life {
            let until = now.after(self.group.limits.ping_timeout);
            self.wait = Some(Wait { until, delivered, progressed_at: now, ..wait });
        } else {
            self.fail(lp, code::INTERNAL_ERROR, "no answer to a ping");
        }
    }

    fn close_is_late(&mut self, lp: &mut Loop, wait: Wait) {
        let (now, delivered) = (lp.clock.read(), self.delivered());
        let until = now.after(self.group.close_timeout(lp).max(SHORTEST_RECHECK));
        // A slow reader's kernel reopens its window only now and then, so one look proves nothing.
        let stalled_at = wait.progressed_at.after(self.group.limits.write_timeout);
        if wait.is_catching_up(delivered) {
            self.wait = Some(Wait { until, delivered, progressed_at: now, ..wait });
        } else if self.undelivered() > 0 && now < stalled_at {
            self.wait = Some(Wait { until: until.min(stalled_at), ..wait });
        } else if self.waits_for_resume() {
            self.stop_waiting_for_resume(lp);
        } else {
            self.end(lp);
        }
    }

    /// How much of the stream the client has acknowledged.
    fn delivered(&self) -> u64 {
        // The FIN counts as a byte.
        let fin = u64::from(self.stage == Stage::Lingering);
        let unacknowledged = self.stream.unacknowledged_bytes().saturating_sub(fin);
        self.socket.0.outgoing.borrow().written().saturating_sub(unacknowledged)
    }

    /// The bytes of messages that are still in our queue or the kernel's.
    fn undelivered(&self) -> u64 {
        self.socket.0.outgoing.borrow().messages_end().saturating_sub(self.delivered())
    }

    fn set_deadline(&mut self, lp: &mut Loop) {
        let leaves_at = self.leaves_at.filter(|_| self.socket.is_open()).unwrap_or(Moment::NEVER);
        let due = self.wait.map_or(self.next_ping, |wait| wait.until).min(leaves_at);
        lp.poller.wake_by(self.watch, due);
    }
}
