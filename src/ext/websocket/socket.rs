//! The application's end of a WebSocket.

use std::cell::{Cell, OnceCell};
use std::error::Error;
use std::fmt;
use std::rc::Rc;

use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

use super::event::{MAX_CONTROL_BYTES, code};
use super::{Closed, Message};
use crate::http::stream::KeepOpen;
use crate::{AbortSignal, Duplex};

/// Of a frame that a server sends.
const MAX_HEADER_BYTES: usize = 10;

/// Sends to one client. Clones are the same socket, and compare equal; dropping them closes
/// nothing.
#[derive(Clone)]
pub struct WebSocket(pub(super) Rc<Shared>);

pub(super) struct Shared {
    pub duplex: Duplex,
    /// How much has been queued in all.
    pub output_end: Cell<u64>,
    /// Where the newest message ends in that. Only control frames lie beyond.
    pub messages_end: Cell<u64>,
    /// Once this is set, no frame is queued.
    pub closed: OnceCell<Closed>,
    /// Whether [`Event::Writable`](super::Event::Writable) is owed.
    pub was_congested: Cell<bool>,
    pub is_paused: Cell<bool>,
    pub keep_open: KeepOpen,
    max_queued_bytes: u64,
    protocol: Option<String>,
}

impl WebSocket {
    pub(super) fn new(duplex: Duplex, max_queued_bytes: u64, protocol: Option<String>) -> Self {
        WebSocket(Rc::new(Shared {
            duplex,
            output_end: Cell::new(0),
            messages_end: Cell::new(0),
            closed: OnceCell::new(),
            was_congested: Cell::new(false),
            is_paused: Cell::new(false),
            keep_open: KeepOpen::default(),
            max_queued_bytes,
            protocol,
        }))
    }

    /// Queues a message. All that a turn of the loop queues is written together at its end.
    ///
    /// # Errors
    /// If the message will not be sent. A client never gets a message that follows one lost to
    /// its slowness: see [`SendError::TooSlow`].
    pub fn send<'a>(&self, message: impl Into<Message<'a>>) -> Result<(), SendError> {
        match message.into() {
            Message::Text(text) => self.send_data(Data::Text, text.as_bytes()),
            Message::Binary(bytes) => self.send_data(Data::Binary, bytes),
        }
    }

    /// Sends a close frame after what is queued, unless the socket is closing already.
    ///
    /// 1000 is the ordinary code, and 4000 to 4999 are the application's own. One that may not be
    /// sent is logged and becomes 1011. `reason` is cut to the 123 bytes that fit.
    /// The valid codes are 1000 to 1003, 1007 to 1014, and 3000 to 4999. A client that sends another
    /// gets 1002.
    pub fn close(&self, code: u16, reason: &str) {
        if code::is_valid(code) {
            return self.queue_close(code, reason);
        }
        log::error!("{code} is not a close code that a WebSocket may send");
        self.queue_close(code::INTERNAL_ERROR, reason);
    }

    /// Stops the client's messages at once, and TCP then stops the client.
    ///
    /// Pings, pongs and a close that are behind a waiting message wait too. So the client is not
    /// timed out meanwhile, as long as its TCP acknowledges our pings.
    ///
    /// The client may time out itself, as its pings go unanswered. If the server closes the socket, you
    /// have `close_timeout` to take each waiting message, and 10 s for all. The rest are dropped and
    /// counted in the log, which in a drain makes the exit code 1.
    pub fn pause(&self) {
        self.0.is_paused.set(true);
    }

    /// Lets the messages flow again.
    pub fn resume(&self) {
        self.0.is_paused.set(false);
        self.0.duplex.flush();
    }

    /// Keeps it open through a shutdown's drain until `signal` has fired. See
    /// [`BodyWriter::keep_open_until`](crate::BodyWriter::keep_open_until).
    pub fn keep_open_until(&self, signal: &AbortSignal) {
        self.0.keep_open.until(signal);
    }

    /// Whether it still takes messages.
    pub fn is_open(&self) -> bool {
        self.0.closed.get().is_none()
    }

    /// Whether its queue is over half full, or less than that when the server is short of memory.
    /// A sender that can wait should do so, until
    /// [`Event::Writable`](super::Event::Writable). Meanwhile nothing is read from the client.
    pub fn is_congested(&self) -> bool {
        let half = usize::try_from(self.0.max_queued_bytes / 2).unwrap_or(usize::MAX);
        self.queued_bytes() > self.0.duplex.budget().share(half).min(half) as u64
    }

    /// The output that the kernel has yet to take.
    pub fn queued_bytes(&self) -> u64 {
        self.0.duplex.output().queued_bytes() as u64
    }

    /// The [subprotocol](super::Endpoint::protocol) that the handshake chose.
    pub fn protocol(&self) -> Option<&str> {
        self.0.protocol.as_deref()
    }

    fn send_data(&self, kind: Data, payload: &[u8]) -> Result<(), SendError> {
        if !self.is_open() || self.0.duplex.output().is_closed() {
            return Err(SendError::Closed);
        }
        let size = payload.len() as u64;
        let room = self.0.max_queued_bytes.checked_sub(size).ok_or(SendError::TooLarge)?;
        if self.queued_bytes() > room || self.is_behind_on_a_full_server() {
            self.queue_close(code::POLICY, "the client reads too slowly");
            return Err(SendError::TooSlow);
        }
        self.queue(OpCode::Data(kind), payload);
        self.0.messages_end.set(self.0.output_end.get());
        Ok(())
    }

    fn is_behind_on_a_full_server(&self) -> bool {
        self.0.duplex.is_blocked() && self.0.duplex.budget().is_full()
    }

    /// The timer or the device that feeds it may be what has failed, and its client would wait for ever.
    pub(super) fn close_on_panic(&self, panicked: &AbortSignal) {
        let socket = Rc::downgrade(&self.0);
        panicked.on_abort(move |_, _| {
            if let Some(socket) = socket.upgrade().map(WebSocket) {
                socket.queue_close(code::INTERNAL_ERROR, "internal server error");
            }
        });
    }

    /// Frames join the queue whole, so a close always falls between two.
    pub(super) fn queue(&self, opcode: OpCode, payload: &[u8]) {
        let mut bytes = [0; MAX_HEADER_BYTES];
        let (header, length) = (FrameHeader { opcode, ..Default::default() }, payload.len() as u64);
        header.format(length, &mut &mut bytes[..]).expect("there is room for any header");
        let header = &bytes[..header.len(length)];
        if self.is_open() && self.0.duplex.output().push(&[header, payload]).is_ok() {
            self.0.output_end.set(self.0.output_end.get() + header.len() as u64 + length);
            self.0.was_congested.set(self.0.was_congested.get() || self.is_congested());
        }
    }

    /// Only the first close counts.
    pub(super) fn queue_close(&self, code: u16, reason: &str) {
        if !self.is_open() {
            return;
        }
        let most = reason.len().min(MAX_CONTROL_BYTES - size_of_val(&code));
        let reason = (0..=most).rev().find_map(|end| reason.get(..end)).unwrap_or_default();
        let opcode = OpCode::Control(Control::Close);
        match code {
            code::ABNORMAL => {}
            code::NONE_GIVEN => self.queue(opcode, &[]),
            _ => self.queue(opcode, &[&code.to_be_bytes(), reason.as_bytes()].concat()),
        }
        self.0.closed.get_or_init(|| Closed { code, reason: reason.into(), is_clean: false });
        self.0.duplex.flush();
    }
}

impl PartialEq for WebSocket {
    fn eq(&self, other: &WebSocket) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for WebSocket {}

impl fmt::Debug for WebSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebSocket").field("is_open", &self.is_open()).finish_non_exhaustive()
    }
}

/// Why a message was not queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendError {
    /// The socket is closing or closed.
    Closed,
    /// The queue has no room, or the client is behind while the server is out of memory.
    /// The socket now closes with 1008, after the messages before this one.
    TooSlow,
    /// It would not fit in an empty queue. The socket stays open.
    TooLarge,
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SendError::Closed => "the WebSocket is closed",
            SendError::TooSlow => "the WebSocket's client reads too slowly",
            SendError::TooLarge => "the message is over the WebSocket's max_queued_bytes",
        })
    }
}

impl Error for SendError {}
