//! One WebSocket as the loop sees it, from its first event to the close of its socket.

mod closing;
mod deadlines;

use std::io;
use std::rc::Rc;

use tungstenite::Message as Received;
use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::event::code;
use super::incoming::{Incoming, Input};
use super::patience::Wait;
use super::{Event, Group, Message, OnEvent, WebSocket};
use crate::event_loop::{Source, Watch};
use crate::net::Transport;
use crate::util::Moment;
use crate::{AbortListener, AbortSignal, Loop, Ready, Upgraded};

const MESSAGES_PER_TURN: usize = 64;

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
