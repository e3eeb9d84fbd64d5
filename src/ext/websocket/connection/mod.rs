//! One WebSocket, from its first event to its last: it turns its socket's bytes into messages.

mod closing;
mod pings;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::event::code;
use super::incoming::{Fault, Incoming, Received};
use super::{Event, Group, Message, OnEvent, WebSocket};
use crate::{AbortSignal, Duplex, DuplexEvent, Loop};
use pings::Ping;

const MESSAGES_AT_A_TIME: usize = 32;

struct Connection {
    socket: WebSocket,
    group: Rc<Group>,
    /// `None` after its last event. Until then messages are delivered, even while our close frame
    /// waits for its reply.
    on_event: Option<OnEvent>,
    incoming: Incoming,
    /// `Some` while the input is paused, with the bytes that have come but are not parsed.
    unparsed: Option<Vec<u8>>,
    /// A paused socket reads up to its first message, so that it still hears a ping or a close.
    held_message: Option<Received>,
    /// Once a close can wait no longer for the application to resume: the messages dropped since.
    dropped_messages: Option<u64>,
    next_ping: Option<Instant>,
    unanswered: Option<Ping>,
    /// What keeps it open in the drain, and will tell us when it no longer does.
    kept_open_by: Option<AbortSignal>,
    /// Its place in the close window, once the server drains.
    leaves_at: Option<Instant>,
    is_closing: bool,
}

pub(super) fn start(lp: &mut Loop, socket: WebSocket, group: Rc<Group>, on_event: OnEvent) {
    let duplex = socket.0.duplex.clone();
    let mut connection = Connection {
        incoming: Incoming::default(),
        socket,
        group,
        on_event: Some(on_event),
        unparsed: None,
        held_message: None,
        dropped_messages: None,
        next_ping: None,
        unanswered: None,
        kept_open_by: None,
        leaves_at: None,
        is_closing: false,
    };
    connection.plan_ping(lp);
    connection.set_alarm(lp);
    connection.tell(lp, Event::Open);
    // Only the loop calls these, so never one inside another.
    let connection = Rc::new(RefCell::new(connection));
    let (for_data, for_end) = (connection.clone(), connection.clone());
    duplex.input().on_data(move |lp, _, data| for_data.borrow_mut().receive(lp, data));
    duplex.input().on_end(move |lp, ended| for_end.borrow_mut().input_ended(lp, ended));
    duplex.on_event(move |lp, event| connection.borrow_mut().on_socket_event(lp, event));
}

impl Connection {
    fn duplex(&self) -> &Duplex {
        &self.socket.0.duplex
    }

    fn on_socket_event(&mut self, lp: &mut Loop, event: DuplexEvent) {
        match event {
            DuplexEvent::Flushed => self.flushed(lp),
            DuplexEvent::Alarm => self.check_time(lp),
            DuplexEvent::Overdue if self.waits_for_resume() => self.stop_waiting_for_resume(lp),
            DuplexEvent::Overdue => {}
            DuplexEvent::Forced => {
                // The loop may have no further turn.
                self.go_away();
                self.finish(lp, false);
            }
            DuplexEvent::Closed(_) => return self.finish(lp, false),
        }
        self.notice_close(lp);
    }

    fn flushed(&mut self, lp: &mut Loop) {
        if self.duplex().output().is_closed() {
            self.socket.queue_close(code::ABNORMAL, "the connection has failed");
        }
        if self.socket.is_open() && self.socket.queued_bytes() == 0 {
            self.socket.0.was_congested.take().then(|| self.tell(lp, Event::Writable));
        }
        let may_read = !self.is_held_back();
        if let Some(unparsed) = self.unparsed.take_if(|_| may_read) {
            self.duplex().input().resume();
            self.parse(lp, &unparsed);
        }
        self.notice_drain(lp);
    }

    fn receive(&mut self, lp: &mut Loop, data: &[u8]) {
        // Any byte does for a pong, which may be stuck behind a long message.
        if self.unanswered.take().is_some() {
            self.set_alarm(lp);
        }
        self.parse(lp, data);
    }

    fn parse(&mut self, lp: &mut Loop, mut data: &[u8]) {
        for _ in 0..MESSAGES_AT_A_TIME {
            if self.on_event.is_none() || self.is_held_back() {
                break;
            }
            if let Some(message) = self.held_message.take() {
                // The client's reply to our close frame is behind its messages, and is a step nearer.
                self.duplex().extend_close(lp);
                self.handle(lp, message);
                continue;
            }
            match self.incoming.next(&mut data, self.group.limits.max_message_bytes) {
                Ok(Some(message)) => self.handle(lp, message),
                Ok(None) => return self.keep_input_within_budget(lp),
                Err(Fault(code, reason)) => self.fail(lp, code, &reason),
            }
        }
        if self.on_event.is_some() {
            let waiting = match &self.held_message {
                Some(Received::Text(text)) => text.len(),
                Some(Received::Binary(bytes)) => bytes.len(),
                _ => 0,
            };
            self.duplex().input().pause();
            self.duplex()
                .set_held_bytes(self.incoming.held_bytes() + (waiting + data.len()) as u64);
            self.unparsed = Some(data.to_vec());
        }
    }

    fn handle(&mut self, lp: &mut Loop, message: Received) {
        match message {
            Received::Text(_) | Received::Binary(_) if self.is_paused() => self.hold(message),
            Received::Text(text) => {
                self.tell(lp, Event::Message(Message::Text(&text)));
                self.incoming.reuse(text.into_bytes());
            }
            Received::Binary(bytes) => {
                self.tell(lp, Event::Message(Message::Binary(&bytes)));
                self.incoming.reuse(bytes);
            }
            Received::Ping(bytes) => self.socket.queue(OpCode::Control(Control::Pong), &bytes),
            Received::Pong => {}
            Received::Close(code, reason) => {
                self.socket.queue_close(code, &reason);
                self.finish(lp, true);
            }
        }
    }

    /// For when every whole message has been delivered.
    fn keep_input_within_budget(&mut self, lp: &mut Loop) {
        let held = self.incoming.held_bytes();
        self.duplex().set_held_bytes(0);
        if held > 0 && self.duplex().budget().reserve(held).is_none() {
            let Fault(code, reason) = Fault::no_room();
            return self.fail(lp, code, &reason);
        }
        self.duplex().set_held_bytes(held);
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
            None => self.held_message = Some(message),
        }
    }

    /// Reads on, without delivering, to find the client's reply to our close frame.
    fn stop_waiting_for_resume(&mut self, lp: &Loop) {
        self.dropped_messages = self.held_message.take().map(|_| 1);
        self.duplex().begin_close(lp, self.socket.0.messages_end.get());
    }
}
