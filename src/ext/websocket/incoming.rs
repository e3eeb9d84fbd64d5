//! Finding the messages in a client's bytes.

use std::io::{self, ErrorKind, Read, Write};

use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use super::event::{MAX_CONTROL_BYTES, code};
use super::frames::FrameSizes;

/// Every socket holds this much, idle or not. tungstenite's default is 128 KiB.
const READ_BUFFER_BYTES: usize = 2048;

pub(super) enum Input {
    Message(Message),
    /// The close code that the client has earned, and why.
    Fault(u16, String),
    /// Nothing more for now.
    Pending,
}

pub(super) struct Incoming {
    parser: WebSocketContext,
    sizes: FrameSizes,
}

impl Incoming {
    pub fn new(max_message_bytes: u64) -> Incoming {
        let max_message_bytes = usize::try_from(max_message_bytes).unwrap_or(usize::MAX);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(Some(max_message_bytes))
            .max_frame_size(Some(max_message_bytes.max(MAX_CONTROL_BYTES)));
        Incoming { parser: new_parser(config), sizes: FrameSizes::default() }
    }

    /// Beyond the read buffer that every socket has.
    pub fn held_bytes(&self) -> u64 {
        self.sizes.largest_message.saturating_sub(READ_BUFFER_BYTES as u64)
    }

    pub fn is_between_messages(&self) -> bool {
        self.sizes.is_between_messages()
    }

    /// Frees what it holds, and with it any input that has not been returned yet.
    pub fn start_afresh(&mut self) {
        (self.parser, self.sizes) = (new_parser(*self.parser.get_config()), FrameSizes::default());
    }

    /// Takes bytes from the front of `data` until it has a message, or has taken them all.
    pub fn next(&mut self, data: &mut &[u8]) -> Input {
        match self.parser.read(&mut Bytes { data, sizes: &mut self.sizes }) {
            Ok(Message::Close(Some(frame))) if !code::is_valid(frame.code.into()) => {
                Input::Fault(code::PROTOCOL_ERROR, format!("{} is not a close code", frame.code))
            }
            Ok(message) => Input::Message(message),
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Input::Pending,
            Err(Error::Protocol(fault)) => Input::Fault(code::PROTOCOL_ERROR, fault.to_string()),
            Err(Error::Utf8(_)) => Input::Fault(code::NOT_UTF_8, "the text is not UTF-8".into()),
            Err(Error::Capacity(_)) => {
                let most = self.parser.get_config().max_message_size.unwrap_or_default();
                Input::Fault(code::TOO_LARGE, format!("the message is over {most} bytes"))
            }
            Err(error) => Input::Fault(code::PROTOCOL_ERROR, error.to_string()),
        }
    }
}

fn new_parser(config: WebSocketConfig) -> WebSocketContext {
    let mut parser = WebSocketContext::new(Role::Server, Some(config));
    // A parser that believes it has sent its close frame goes on reading, but hands over the
    // client's as it came. Otherwise it turns codes that it does not know, as 1014, into 1002.
    parser.close(&mut io::empty(), None).expect("`empty` takes every write");
    parser
}

/// The socket as tungstenite sees it: one that blocks at the end of the bytes that have come.
struct Bytes<'a, 'b> {
    data: &'a mut &'b [u8],
    sizes: &'a mut FrameSizes,
}

impl Read for Bytes<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.data.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.data.read(buffer).inspect(|&count| self.sizes.follow(&buffer[..count]))
    }
}

/// Nothing that tungstenite writes goes anywhere. Our replies to pings and closes join the one
/// queue, where they are counted and cannot land in the middle of a half-written frame.
impl Write for Bytes<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
