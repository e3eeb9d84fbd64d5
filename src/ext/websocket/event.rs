//! What the application is told.

/// The most that a ping, a pong or a close may carry.
pub(super) const MAX_CONTROL_BYTES: usize = 125;

/// Close codes (RFC 6455, section 7.4.1).
pub(super) mod code {
    pub const NORMAL: u16 = 1000;
    pub const GOING_AWAY: u16 = 1001;
    pub const PROTOCOL_ERROR: u16 = 1002;
    /// Never sent: it stands for a close frame with no code.
    pub const NONE_GIVEN: u16 = 1005;
    /// Never sent: it stands for no close frame at all.
    pub const ABNORMAL: u16 = 1006;
    pub const NOT_UTF_8: u16 = 1007;
    pub const POLICY: u16 = 1008;
    pub const TOO_LARGE: u16 = 1009;
    pub const INTERNAL_ERROR: u16 = 1011;
    pub const TRY_AGAIN_LATER: u16 = 1013;

    /// Whether a close frame may carry `code`: one in IANA's registry that is meant for the wire,
    /// or one of those left to libraries and applications.
    pub fn is_valid(code: u16) -> bool {
        matches!(code, 1000..=1003 | 1007..=1014 | 3000..=4999)
    }
}

/// Something that happened on a WebSocket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Always the first.
    Open,
    /// A whole message. One that crossed our close frame on the wire is still delivered.
    Message(Message<'a>),
    /// The socket was [congested](super::WebSocket::is_congested), and its queue is now empty.
    Writable,
    /// Always the last.
    Closed(&'a Closed),
}

/// A message, to or from the client. `&str` and `&[u8]` convert into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message<'a> {
    /// UTF-8.
    Text(&'a str),
    /// Any bytes.
    Binary(&'a [u8]),
}

impl<'a> From<&'a str> for Message<'a> {
    fn from(text: &'a str) -> Message<'a> {
        Message::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Message<'a> {
    fn from(bytes: &'a [u8]) -> Message<'a> {
        Message::Binary(bytes)
    }
}

/// How a WebSocket ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Closed {
    /// The code of whichever side closed first: 1005 if it gave none, and 1006 if the connection
    /// ended with no close frame.
    pub code: u16,
    /// The reason that came with the code. It may be the client's text.
    pub reason: String,
    /// Whether the client sent its close frame.
    pub is_clean: bool,
}
