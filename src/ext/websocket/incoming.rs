//! Reading from a client, one turn's share at a time.

use std::io::{self, ErrorKind, Read, Write};

use tungstenite::error::ProtocolError;
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use super::event::code;
use super::frames::FrameSizes;
use super::outgoing::MAX_CONTROL_BYTES;
use crate::{Ready, Upgraded};

/// Every socket holds this much, idle or not. tungstenite's default is 128 KiB.
const READ_BUFFER_BYTES: usize = 4096;

/// Counting messages alone would not do, as one can be an endless run of empty fragments.
const BYTES_PER_TURN: usize = 64 * 1024;

pub(super) enum Input {
    Message(Message),
    /// The close code that the client has earned, and why.
    Fault(u16, String),
    /// Nothing more for now.
    Pending,
    /// EOF or a reset.
    Ended,
}

pub(super) struct Incoming {
    parser: WebSocketContext,
    sizes: FrameSizes,
    bytes_left: usize,
    ready: Ready,
}

impl Incoming {
    pub fn new(max_message_bytes: u64) -> Incoming {
        let max_message_bytes = usize::try_from(max_message_bytes).unwrap_or(usize::MAX);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(Some(max_message_bytes))
            .max_frame_size(Some(max_message_bytes.max(MAX_CONTROL_BYTES)));
        let (sizes, ready) = Default::default();
        Incoming { parser: new_parser(config), sizes, bytes_left: 0, ready }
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

    /// Each turn reads at least once, whatever woke it, so that input beats a timeout.
    pub fn begin_turn(&mut self, ready: Ready) {
        self.ready.add(Ready { readable: true, ..ready });
        self.bytes_left = BYTES_PER_TURN;
    }

    pub fn has_read_this_turn(&self) -> bool {
        self.bytes_left < BYTES_PER_TURN
    }

    pub fn is_share_used_up(&self) -> bool {
        self.bytes_left == 0
    }

    pub fn next(&mut self, stream: &mut Upgraded) -> Input {
        let Incoming { parser, sizes, bytes_left, ready } = self;
        match parser.read(&mut Share { stream, sizes: Some(sizes), bytes_left, ready }) {
            Ok(Message::Close(Some(frame))) if !code::is_valid(frame.code.into()) => {
                Input::Fault(code::PROTOCOL_ERROR, format!("{} is not a close code", frame.code))
            }
            Ok(message) => Input::Message(message),
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Input::Pending,
            Err(Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => Input::Ended,
            Err(Error::Protocol(fault)) => Input::Fault(code::PROTOCOL_ERROR, fault.to_string()),
            Err(Error::Utf8(_)) => Input::Fault(code::NOT_UTF_8, "the text is not UTF-8".into()),
            Err(Error::Capacity(_)) => {
                let most = self.parser.get_config().max_message_size.unwrap_or_default();
                Input::Fault(code::TOO_LARGE, format!("the message is over {most} bytes"))
            }
            Err(_) => Input::Ended,
        }
    }

    /// Reads without looking, so it finds no message and no fault.
    pub fn discard(&mut self, stream: &mut Upgraded) -> Input {
        let Incoming { bytes_left, ready, .. } = self;
        match io::copy(&mut Share { stream, sizes: None, bytes_left, ready }, &mut io::sink()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Input::Pending,
            _ => Input::Ended,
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

/// The socket as tungstenite sees it: one that blocks when the turn's share is used up.
struct Share<'a> {
    stream: &'a mut Upgraded,
    sizes: Option<&'a mut FrameSizes>,
    bytes_left: &'a mut usize,
    ready: &'a mut Ready,
}

impl Read for Share<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if *self.bytes_left == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = self.stream.read_while(buffer, self.ready)?;
        *self.bytes_left = self.bytes_left.saturating_sub(count);
        self.sizes.iter_mut().for_each(|sizes| sizes.follow(&buffer[..count]));
        Ok(count)
    }
}

/// Nothing that tungstenite writes goes anywhere. Our replies to pings and closes join the one
/// queue, where they are counted and cannot land in the middle of a half-written frame.
impl Write for Share<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
