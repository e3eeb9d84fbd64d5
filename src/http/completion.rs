//! The record in which every request ends.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use super::Extensions;
use crate::proto::CloseReason;

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// Its handler answered, with any status.
    Answered,
    /// It was refused, and its handler never ran.
    Refused,
    /// Its handler panicked, dropped the responder or gave an invalid response: 500.
    Failed,
    /// Its handler ran into the deadline, or into a forced shutdown: 504.
    TimedOut,
    /// The connection ended before the response was whole, or before a streamed body was.
    Cut(CloseReason),
}

impl Ending {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Ending::Answered => "answered",
            Ending::Refused => "refused",
            Ending::Failed => "failed",
            Ending::TimedOut => "timed_out",
            Ending::Cut(_) => "cut",
        }
    }
}

/// As in the access log: `answered`, or `cut:write_timeout`.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Cut(reason) => write!(f, "{}:{reason}", self.name()),
            _ => f.write_str(self.name()),
        }
    }
}

/// One finished request, for logs and metrics. See [`Server::on_complete`](crate::Server::on_complete).
///
/// A request is complete when the last of its response is queued for the socket. That does not
/// prove that the client read it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion<'a> {
    /// Empty if the head never arrived whole and valid.
    pub method: &'a str,
    /// As the client sent it, so escape it before showing it. Empty when `method` is.
    pub target: &'a str,
    /// The client's address, or its proxy's.
    pub peer: Option<SocketAddr>,
    /// `None` if no response was begun.
    pub status: Option<u16>,
    /// Of the response's body.
    pub bytes: u64,
    /// From the end of the request's head.
    pub duration: Duration,
    /// How it ended.
    pub ending: Ending,
    /// Its [id](crate::Request::id), if it was given one.
    pub id: Option<&'a str>,
    pub(super) extensions: &'a Extensions,
    pub(super) connection: &'a Extensions,
}

impl Completion<'_> {
    /// What was [stored with the request](crate::Request::extensions).
    pub fn extensions(&self) -> Extensions {
        self.extensions.share()
    }

    /// What is [known of its connection](crate::Request::connection).
    pub fn connection(&self) -> Extensions {
        self.connection.share()
    }
}
