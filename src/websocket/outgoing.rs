//! The frames that wait for a client. They join whole, so a close always falls between two.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, OpCode};

use super::Closed;
use super::event::code;

/// The most that a ping, a pong or a close may carry.
pub(super) const MAX_CONTROL_BYTES: usize = 125;

/// A burst's memory goes back when it is over.
const KEPT_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Outgoing {
    queue: VecDeque<u8>,
    /// All that the kernel has taken. Positions in the stream count on from here.
    written: u64,
    /// Where the newest frame begins in the stream.
    last_frame_at: u64,
    /// Once this is set, no frame joins.
    closed: Option<Closed>,
}

impl Outgoing {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn last_frame_at(&self) -> u64 {
        self.last_frame_at
    }

    pub fn closed(&self) -> Option<&Closed> {
        self.closed.as_ref()
    }

    pub fn push(&mut self, opcode: OpCode, payload: &[u8]) {
        if self.closed.is_some() {
            return;
        }
        self.last_frame_at = self.written + self.queue.len() as u64;
        let header = FrameHeader { opcode, ..FrameHeader::default() };
        header.format(payload.len() as u64, &mut self.queue).expect("memory takes every write");
        self.queue.extend(payload);
    }

    /// Only the first close counts.
    pub fn close(&mut self, code: u16, reason: &str) {
        let most = reason.len().min(MAX_CONTROL_BYTES - size_of_val(&code));
        let reason = (0..=most).rev().find_map(|end| reason.get(..end)).unwrap_or_default();
        let opcode = OpCode::Control(Control::Close);
        match code {
            code::ABNORMAL => {}
            code::NONE_GIVEN => self.push(opcode, &[]),
            _ => self.push(opcode, &[&code.to_be_bytes(), reason.as_bytes()].concat()),
        }
        self.closed.get_or_insert_with(|| Closed { code, reason: reason.into(), is_clean: false });
    }

    pub fn discard(&mut self) {
        self.queue = VecDeque::new();
    }

    /// Writes until the queue is empty or the socket is full. An error empties the queue too.
    pub fn write_to(&mut self, socket: &mut impl Write) -> io::Result<()> {
        while !self.queue.is_empty() {
            match socket.write(self.queue.as_slices().0) {
                Ok(count) => {
                    self.queue.drain(..count);
                    self.written += count as u64;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) => {
                    self.discard();
                    return Err(error);
                }
            }
        }
        self.queue.shrink_to(KEPT_BYTES);
        Ok(())
    }
}
