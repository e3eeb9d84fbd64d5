//! How `lastcall deploy` and `lastcall status` talk to a running `lastcall run`.
//!
//! The `server` has a Unix socket for each of its addresses, and `names` lets the `client` find it.
//! The client sends one byte, its question. The server sends lines, whose first character is their kind.

mod client;
mod names;
mod server;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

pub use client::{Target, ask};
use lastcall::fd::peer_of;
pub use server::{Asker, listen};

const ROOT: u32 = 0;

/// A line to show. With nothing after it, it only says that the server is still there.
const NEWS: char = ' ';
/// The last line. A success has nothing after it, and a failure has the reason.
const SUCCESS: char = '+';
const FAILURE: char = '-';

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Question {
    Deploy = b'd',
    Status = b's',
    StatusAsJson = b'j',
}

impl Question {
    fn from_byte(byte: u8) -> Option<Question> {
        let all = [Question::Deploy, Question::Status, Question::StatusAsJson];
        all.into_iter().find(|&it| it as u8 == byte)
    }
}

/// The users at our end of `socket` and at the other. The kernel says who they are.
fn users(socket: impl AsFd) -> io::Result<(u32, u32)> {
    Ok((peer_of(UnixStream::pair()?.0)?.user, peer_of(socket)?.user))
}
