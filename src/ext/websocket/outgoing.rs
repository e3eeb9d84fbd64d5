//! The frames that wait for a client. They join whole, so a close always falls between two.

use std::io::{self, Write};

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::Closed;
use super::event::code;
use crate::http::budget::{bytes_in, free_if_empty};
use crate::net::{OutputQueue, unless_blocked};

/// The most that a ping, a pong or a close may carry.
pub(super) const MAX_CONTROL_BYTES: usize = 125;

#[derive(Default)]
pub(super) struct Outgoing {
    queue: OutputQueue,
    /// The last write left some of it behind.
    pub is_blocked: bool,
    /// All that the kernel has taken. Positions in the stream count on from here.
    written: u64,
    /// Where the newest frame begins in the stream.
    last_frame_at: u64,
    /// Where the newest message ends in the stream. Only control frames lie beyond.
    messages_end: u64,
    /// Once this is set, no frame joins.
    closed: Option<Closed>,
}

impl Outgoing {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn held_bytes(&self) -> u64 {
        bytes_in(&self.queue.buffer)
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn last_frame_at(&self) -> u64 {
        self.last_frame_at
    }

    pub fn messages_end(&self) -> u64 {
        self.messages_end
    }

    pub fn closed(&self) -> Option<&Closed> {
        self.closed.as_ref()
    }

    pub fn push(&mut self, opcode: OpCode, payload: &[u8]) {
        if self.closed.is_some() {
            return;
        }
        self.last_frame_at = self.end();
        let header = FrameHeader { opcode, ..FrameHeader::default() };
        let (buffer, size) =
            (&mut self.queue.buffer, header.len(payload.len() as u64) + payload.len());
        if buffer.capacity() - buffer.len() < size {
            // Doubling, as a `Vec` would, could take the server far past its memory budget.
            buffer.reserve_exact(size + buffer.len() / 8);
        }
        header
            .format(payload.len() as u64, &mut self.queue.buffer)
            .expect("memory takes every write");
        self.queue.buffer.extend_from_slice(payload);
        if let OpCode::Data(_) = opcode {
            self.messages_end = self.end();
        }
    }

    fn end(&self) -> u64 {
        self.written + self.queue.len() as u64
    }

    /// Only the first close counts.
    pub fn close(&mut self, code: u16, reason: &str) {
        let most = reason.len().min(MAX_CONTROL_BYTES - size_of_val(&code));
        let reason = (0..=most).rev().find_map(|end| reason.get(..end)).unwrap_or_default();
        let opcode = OpCode::Control(Control::Close);
        match code {
            // No frame is sent, but a client's progress is still measured up to where it would be.
            code::ABNORMAL => self.last_frame_at = self.end(),
            code::NONE_GIVEN => self.push(opcode, &[]),
            _ => self.push(opcode, &[&code.to_be_bytes(), reason.as_bytes()].concat()),
        }
        self.closed.get_or_insert_with(|| Closed { code, reason: reason.into(), is_clean: false });
    }

    pub fn discard(&mut self) {
        self.queue = OutputQueue::default();
        self.messages_end = self.messages_end.min(self.written);
    }

    /// Writes until the queue is empty or the socket is full. An error empties the queue too.
    pub fn write_to(&mut self, socket: &mut impl Write) -> io::Result<()> {
        let before = self.len();
        let result = unless_blocked(self.queue.write_all_to(socket));
        self.written += (before - self.len()) as u64;
        free_if_empty(&mut self.queue.buffer);
        self.is_blocked = !self.queue.is_empty();
        result.map(drop).inspect_err(|_| self.discard())
    }
}
