//! How much memory tungstenite holds for a client's messages.
//!
//! It reserves a frame's whole length on the word of its header, keeps that room afterwards, and
//! does not say how much it has. So we read the headers too, as the bytes go by.

use std::io::Cursor;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::OpCode;

#[derive(Default)]
pub(super) struct FrameSizes {
    /// As much as has come of the next header.
    header: Vec<u8>,
    payload_left: u64,
    /// Of the frames so far of a message that has more to come.
    unfinished_message: Option<u64>,
    pub largest_message: u64,
}

impl FrameSizes {
    pub fn is_between_messages(&self) -> bool {
        self.header.is_empty() && self.payload_left == 0 && self.unfinished_message.is_none()
    }

    pub fn follow(&mut self, mut bytes: &[u8]) {
        loop {
            let payload = self.payload_left.min(bytes.len() as u64);
            self.payload_left -= payload;
            let Some((&byte, rest)) = bytes[payload as usize..].split_first() else { return };
            bytes = rest;
            self.header.push(byte);
            match FrameHeader::parse(&mut Cursor::new(&self.header)) {
                Ok(None) => {}
                Ok(Some((header, length))) => self.begin_frame(&header, length),
                // tungstenite is about to find the same fault.
                Err(_) => self.header.clear(),
            }
        }
    }

    fn begin_frame(&mut self, header: &FrameHeader, length: u64) {
        self.header.clear();
        self.payload_left = length;
        let size = self.unfinished_message.unwrap_or(0).saturating_add(length);
        self.largest_message = self.largest_message.max(size);
        if matches!(header.opcode, OpCode::Data(_)) {
            self.unfinished_message = (!header.is_final).then_some(size);
        }
    }
}
