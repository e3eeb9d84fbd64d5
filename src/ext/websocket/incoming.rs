//! Finding the messages in a client's bytes (RFC 6455, section 5).
//!
//! tungstenite reads a frame's header. Its reader of messages would need a buffer for every idle
//! socket, and does not say how much memory it holds.

use std::io::Cursor;
use std::ops::Range;
use std::{mem, str};

use tungstenite::error::{Error, ProtocolError};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::event::{MAX_CONTROL_BYTES, code};

/// Of a frame that a client sends.
const MAX_HEADER_BYTES: usize = 14;

/// A socket keeps a buffer of up to this size for its next message, and does not count it.
const SPARE_BYTES: usize = 2048;

pub(super) enum Received {
    Text(String),
    Binary(Vec<u8>),
    Ping(Vec<u8>),
    Pong,
    Close(u16, String),
}

/// The close code that the client has earned, and why.
pub(super) struct Fault(pub u16, pub String);

#[derive(Default)]
pub(super) struct Incoming {
    /// As much as has come of the next header.
    header: Vec<u8>,
    /// The one whose payload is arriving.
    frame: Option<Frame>,
    /// Whether the message that is arriving is text or binary.
    kind: Option<Data>,
    /// That message so far, and perhaps a control frame that has come between two of its frames.
    payloads: Vec<u8>,
    /// How much of that is known to be UTF-8.
    checked: usize,
}

struct Frame {
    header: FrameHeader,
    /// Its place in `payloads`.
    payload: Range<usize>,
}

impl Incoming {
    /// Takes bytes from the front of `data` until it has a message, of `most` bytes or fewer, or has
    /// taken them all.
    pub fn next(&mut self, data: &mut &[u8], most: u64) -> Result<Option<Received>, Fault> {
        loop {
            if self.frame.is_none() {
                self.read_header(data, most)?;
            }
            let Some(Frame { header, payload }) = self.read_payload(data) else { return Ok(None) };
            unmask(&mut self.payloads[payload.start..], header.mask.unwrap_or_default());
            match header.opcode {
                OpCode::Control(kind) => {
                    return control(kind, self.payloads.split_off(payload.start)).map(Some);
                }
                _ if header.is_final => return self.take_message().map(Some),
                _ if self.kind == Some(Data::Text) => self.check_text_so_far()?,
                _ => {}
            }
        }
    }

    /// Takes back the buffer of the message that `next` has just returned.
    pub fn reuse(&mut self, mut buffer: Vec<u8>) {
        if buffer.capacity() <= SPARE_BYTES {
            buffer.clear();
            self.payloads = buffer;
        }
    }

    /// A frame counts in full from its header on.
    pub fn held_bytes(&self) -> u64 {
        self.payloads.capacity().saturating_sub(SPARE_BYTES) as u64
    }

    fn read_header(&mut self, data: &mut &[u8], most: u64) -> Result<(), Fault> {
        let earlier = self.header.len();
        self.header.extend_from_slice(&data[..data.len().min(MAX_HEADER_BYTES - earlier)]);
        let mut cursor = Cursor::new(&self.header);
        let Some((header, length)) = FrameHeader::parse(&mut cursor)? else {
            *data = &[];
            return Ok(());
        };
        *data = &data[cursor.position() as usize - earlier..];
        self.header.clear();
        self.check(&header, length)?;
        let start = self.payloads.len();
        if let OpCode::Data(kind) = header.opcode {
            if length > most - start as u64 {
                return Err(Fault(code::TOO_LARGE, format!("the message is over {most} bytes")));
            }
            self.kind.get_or_insert(kind);
        }
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        if self.payloads.capacity() - start < length {
            // Doubling, as a `Vec` would, could take the server far past its memory budget.
            let room = length.saturating_add(start / 8);
            self.payloads.try_reserve_exact(room).map_err(|_| Fault::no_room())?;
        }
        self.frame = Some(Frame { header, payload: start..start + length });
        Ok(())
    }

    fn check(&self, header: &FrameHeader, length: u64) -> Result<(), Error> {
        let fault = match (header.opcode, self.kind) {
            _ if header.mask.is_none() => ProtocolError::UnmaskedFrameFromClient,
            _ if header.rsv1 || header.rsv2 || header.rsv3 => ProtocolError::NonZeroReservedBits,
            (OpCode::Control(_), _) if !header.is_final => ProtocolError::FragmentedControlFrame,
            (OpCode::Control(_), _) if length > MAX_CONTROL_BYTES as u64 => {
                ProtocolError::ControlFrameTooBig
            }
            (OpCode::Data(Data::Continue), None) => ProtocolError::UnexpectedContinueFrame,
            (OpCode::Data(new @ (Data::Text | Data::Binary)), Some(_)) => {
                ProtocolError::ExpectedFragment(new)
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }

    /// Returns the frame once it is whole.
    fn read_payload(&mut self, data: &mut &[u8]) -> Option<Frame> {
        let missing = self.frame.as_ref()?.payload.end - self.payloads.len();
        let (piece, rest) = data.split_at(missing.min(data.len()));
        self.payloads.extend_from_slice(piece);
        *data = rest;
        self.frame.take_if(|_| piece.len() == missing)
    }

    /// A frame may end in the middle of a letter.
    fn check_text_so_far(&mut self) -> Result<(), Fault> {
        self.checked += match str::from_utf8(&self.payloads[self.checked..]) {
            Ok(text) => text.len(),
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            Err(_) => return Err(Fault::not_utf8()),
        };
        Ok(())
    }

    fn take_message(&mut self) -> Result<Received, Fault> {
        let bytes = mem::take(&mut self.payloads);
        self.checked = 0;
        match self.kind.take() {
            Some(Data::Text) => text(bytes).map(Received::Text),
            _ => Ok(Received::Binary(bytes)),
        }
    }
}

fn control(kind: Control, payload: Vec<u8>) -> Result<Received, Fault> {
    match (kind, &payload[..]) {
        (Control::Ping, _) => Ok(Received::Ping(payload)),
        (Control::Close, []) => Ok(Received::Close(code::NONE_GIVEN, String::new())),
        (Control::Close, [_]) => Err(Error::from(ProtocolError::InvalidCloseSequence).into()),
        (Control::Close, [high, low, reason @ ..]) => match u16::from_be_bytes([*high, *low]) {
            code if code::is_valid(code) => Ok(Received::Close(code, text(reason.into())?)),
            code => Err(Fault(code::PROTOCOL_ERROR, format!("{code} is not a close code"))),
        },
        _ => Ok(Received::Pong),
    }
}

fn text(bytes: Vec<u8>) -> Result<String, Fault> {
    String::from_utf8(bytes).map_err(|_| Fault::not_utf8())
}

/// In whole words first, as the compiler can do several of those at once.
fn unmask(payload: &mut [u8], mask: [u8; 4]) {
    let unmask_word =
        |word: &mut [u8]| word.iter_mut().zip(mask).for_each(|(byte, key)| *byte ^= key);
    let mut words = payload.chunks_exact_mut(mask.len());
    words.by_ref().for_each(unmask_word);
    unmask_word(words.into_remainder());
}

impl Fault {
    pub fn no_room() -> Fault {
        Fault(code::TRY_AGAIN_LATER, "the server's buffers are full".into())
    }

    fn not_utf8() -> Fault {
        Fault(code::NOT_UTF_8, "the text is not UTF-8".into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        match error {
            Error::Protocol(fault) => Fault(code::PROTOCOL_ERROR, fault.to_string()),
            other => Fault(code::PROTOCOL_ERROR, other.to_string()),
        }
    }
}
