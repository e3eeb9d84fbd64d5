//! What streamed bodies and upgrades add to a connection.

use std::time::Duration;

use super::state::Event;
use super::{CloseReason, Connection, State, Version};
use crate::util::Moment;

impl Connection {
    /// The handler runs now, and the body has until `timeout` from the start of the request.
    pub fn open_body(&mut self, timeout: Option<Duration>) {
        self.await_body(timeout);
        self.has_open_body = true;
        self.on(Event::BodyOpened);
    }

    /// A response may fairly be silent while its request is still coming in.
    pub fn body_moved(&mut self, now: Moment) {
        if self.state == State::Streaming {
            self.since = now;
        }
    }

    /// The streamed body is whole. A handler that has yet to answer has until `deadline`.
    pub fn close_body(&mut self, deadline: Moment) {
        self.has_open_body = false;
        self.await_answer(deadline);
    }

    /// The rest of the streamed body may come or not, so the next request could start anywhere.
    pub fn abandon_body(&mut self) {
        (self.has_open_body, self.had_stray_input) = (false, true);
        self.close_after(CloseReason::Refused);
    }

    /// The handler has nothing more to write for now.
    pub fn body_starved(&mut self, now: Moment) {
        self.since = now;
        self.on(Event::Starved);
    }

    pub fn body_supplied(&mut self) {
        self.on(Event::Supplied);
    }

    pub fn can_upgrade(&self) -> bool {
        self.version == Version::Http11 && self.close_reason().is_none()
    }

    /// Appends a 101, after which nothing on the connection is HTTP.
    pub fn begin_upgrade(&mut self, header_lines: &[u8], out: &mut Vec<u8>) {
        let first_lines = b"HTTP/1.1 101 Switching Protocols\r\n";
        for piece in [first_lines, header_lines, b"\r\n"] {
            out.extend_from_slice(piece);
        }
        self.on(Event::ResponseBegan);
    }
}
