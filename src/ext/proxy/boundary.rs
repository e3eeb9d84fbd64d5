//! Where an endless stream can stop without cutting a message: between two server-sent events, or
//! between two WebSocket messages. Neither is parsed any further than that, and no byte is kept.

pub(super) trait Boundaries {
    fn is_at_boundary(&self) -> bool;

    /// Follows the stream through the start of `data`, which is not empty, but past no boundary.
    /// Returns how many bytes that was.
    fn step(&mut self, data: &[u8]) -> usize;

    /// Follows the stream through `data`, or if it `stops`, only as far as the first boundary.
    /// Returns the part that it has passed.
    fn pass<'a>(&mut self, data: &'a [u8], stops: bool) -> &'a [u8] {
        let mut passed = 0;
        while passed < data.len() && !(stops && self.is_at_boundary()) {
            passed += self.step(&data[passed..]);
        }
        &data[..passed]
    }
}

/// An event is lines, and then a blank one. A line ends in CR, LF or both.
#[derive(Clone, Copy, Default)]
pub(super) struct Events {
    is_in_line: bool,
    is_in_event: bool,
    is_after_cr: bool,
}

impl Boundaries for Events {
    fn is_at_boundary(&self) -> bool {
        !self.is_in_line && !self.is_in_event
    }

    fn step(&mut self, data: &[u8]) -> usize {
        let was_after_cr = std::mem::take(&mut self.is_after_cr);
        let text = data.iter().take_while(|byte| !matches!(byte, b'\r' | b'\n')).count();
        if text > 0 {
            // A comment or a `retry` often stands alone, with no blank line after it.
            self.is_in_event |= !self.is_in_line && !matches!(data[0], b':' | b'r');
            self.is_in_line = true;
            return text;
        }
        if !(was_after_cr && data[0] == b'\n') {
            self.is_in_event &= std::mem::take(&mut self.is_in_line);
        }
        self.is_after_cr = data == b"\r";
        if data.starts_with(b"\r\n") { 2 } else { 1 }
    }
}

/// A frame is a head of 2 to 14 bytes, and the payload whose length that gives (RFC 6455, section 5.2).
/// A message is one or more frames, of which the last has the FIN bit. Control frames may come
/// between them.
#[derive(Default)]
pub(super) struct Frames {
    head: [u8; 14],
    head_len: usize,
    payload_left: u64,
    needs_more_frames: bool,
    /// How many boundaries it has come to.
    pub boundaries: u64,
    /// A close frame has begun.
    pub has_closed: bool,
}

impl Frames {
    /// A server's close frame with code 1001, "going away".
    pub const GOING_AWAY: &[u8] = &[0x88, 2, 0x03, 0xe9];

    fn add_to_head(&mut self, byte: u8) {
        const FIN: u8 = 0x80;
        /// The opcode of a close frame, and the lowest of any control frame.
        const CLOSE: u8 = 8;
        self.head[self.head_len] = byte;
        self.head_len += 1;
        let opcode = self.head[0] & 0x0f;
        self.has_closed |= opcode == CLOSE;
        if opcode <= CLOSE {
            self.needs_more_frames = self.head[0] & FIN == 0;
        }
        if let Some(length) = self.payload_length() {
            (self.head_len, self.payload_left) = (0, length);
        }
    }

    /// `None` until the head is whole.
    fn payload_length(&self) -> Option<u64> {
        let [_, second, rest @ ..] = &self.head[..self.head_len] else { return None };
        let (short, mask_len) = (second & 0x7f, if second & 0x80 == 0 { 0 } else { 4 });
        let length_len = match short {
            126 => 2,
            127 => 8,
            _ => 0,
        };
        let long = rest.get(..length_len + mask_len)?[..length_len].iter();
        let long = long.fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        Some(if length_len == 0 { short.into() } else { long })
    }
}

impl Boundaries for Frames {
    fn is_at_boundary(&self) -> bool {
        self.head_len == 0 && self.payload_left == 0 && !self.needs_more_frames
    }

    fn step(&mut self, data: &[u8]) -> usize {
        let count = self.payload_left.min(data.len() as u64);
        self.payload_left -= count;
        if count == 0 {
            self.add_to_head(data[0]);
        }
        self.boundaries += u64::from(self.is_at_boundary());
        count.max(1) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// However the stream is split, a stop that is asked for inside a message comes at its end.
    fn assert_stops_after<B: Boundaries + Default>(message: &[u8]) {
        let stream = message.repeat(2);
        for split in 1..message.len() {
            let mut boundaries = B::default();
            boundaries.pass(&stream[..split], false);
            let end = split + boundaries.pass(&stream[split..], true).len();
            // CR alone ends a line too.
            let is_at_last_cr = split == message.len() - 1 && message.ends_with(b"\r\n");
            assert_eq!(end, message.len() - usize::from(is_at_last_cr), "{split} of {message:?}");
        }
    }

    #[test]
    fn an_event_ends_at_a_blank_line_of_any_kind() {
        for event in ["id: 1\n: x\ndata: a\n\n", "data: a\r\ndata: b\r\n\r\n", "data\r\r", ": hi\n"]
        {
            assert_stops_after::<Events>(event.as_bytes());
        }
    }

    #[test]
    fn a_message_ends_with_its_last_frame_whatever_comes_between() {
        assert_stops_after::<Frames>(b"\x01\x02ab\x89\x01p\x00\x00\x80\x02cd");
    }

    #[test]
    fn a_frame_ends_where_its_length_says() {
        for (head, length) in [
            (&[0x81, 0][..], 0),
            (&[0x81, 125], 125),
            (&[0x82, 126, 1, 2], 258),
            (&[0x82, 0xff, 0, 0, 0, 0, 0, 0, 1, 0, 9, 9, 9, 9], 256),
        ] {
            assert_stops_after::<Frames>(&[head, &vec![0x88; length]].concat());
        }
    }
}
