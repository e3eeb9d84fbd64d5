//! What two generations say to each other. They may be different releases, so this must not change.
//!
//! 1. The old process makes an [`Offer`], in a variable of the new one's environment.
//! 2. The new one writes a [`Claim`] to the channel, a socket pair, once it is ready.
//! 3. The old one answers with a [`Verdict`]. The write that confirms is the handover.
//! 4. The new one closes the channel when it has taken over.

use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::os::fd::RawFd;

use mio::net::UnixStream;

use crate::lifecycle::inherited::Origin;
use crate::lifecycle::supervision::OFFER_VARIABLE;
use crate::net::Address;
use crate::proto::syntax::decimal;

const SUPERVISOR: &str = "supervisor";

/// Room for several hundred listeners.
const MAX_CLAIM_BYTES: usize = 4096;

/// The descriptors that a successor inherits, as `9,7=127.0.0.1:3800,3=supervisor`.
pub(super) struct Offer {
    pub channel: RawFd,
    pub listeners: Vec<(RawFd, Origin)>,
}

impl Offer {
    pub fn to_variable(&self) -> String {
        let mut text = format!("{OFFER_VARIABLE}={}", self.channel);
        for (number, origin) in &self.listeners {
            // No address has a comma, as that is what separates them in a list.
            let _ = match origin {
                Origin::Bound(address) => write!(text, ",{number}={address}"),
                Origin::Supervisor => write!(text, ",{number}={SUPERVISOR}"),
            };
        }
        text
    }

    pub fn parse(value: &str) -> Option<Offer> {
        let (channel, mut rest) = take_number(value)?;
        let mut offer = Offer { channel, listeners: Vec::new() };
        while !rest.is_empty() {
            let (number, after) = take_number(rest)?;
            let origin;
            (origin, rest) = after.split_once(',').unwrap_or((after, ""));
            let origin = match origin {
                SUPERVISOR => Origin::Supervisor,
                address => Origin::Bound(Address::literal(address)?),
            };
            offer.listeners.push((number, origin));
        }
        Some(offer)
    }
}

/// "I am ready, and will serve these of your listeners", as `4242,7,3` and a line feed.
pub(super) struct Claim {
    pub pid: u32,
    pub listeners: Vec<RawFd>,
}

impl Claim {
    pub fn send(&self, mut channel: &UnixStream) -> io::Result<()> {
        let mut line = self.pid.to_string();
        for number in &self.listeners {
            let _ = write!(line, ",{number}");
        }
        line.push('\n');
        channel.write_all(line.as_bytes())
    }

    /// One small write to a Unix socket arrives whole, so one read is enough.
    pub fn receive(mut channel: &UnixStream) -> Option<Claim> {
        let mut line = [0; MAX_CLAIM_BYTES];
        let length = channel.read(&mut line).ok()?;
        let line = std::str::from_utf8(&line[..length]).ok()?.strip_suffix('\n')?;
        let (pid, mut rest) = take_number(line)?;
        let mut claim = Claim { pid: pid as u32, listeners: Vec::new() };
        while !rest.is_empty() {
            let number;
            (number, rest) = take_number(rest)?;
            claim.listeners.push(number);
        }
        Some(claim)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Verdict {
    Confirmed = b'y',
    CalledOff = b'n',
}

impl Verdict {
    pub fn send(self, mut channel: &UnixStream) -> io::Result<()> {
        channel.write_all(&[self as u8])
    }

    /// Fails with `WouldBlock` if there is none yet, and otherwise if there never will be.
    pub fn receive(mut channel: &UnixStream) -> io::Result<Verdict> {
        let mut byte = [0];
        channel.read_exact(&mut byte)?;
        let is_confirmed = byte == [Verdict::Confirmed as u8];
        Ok(if is_confirmed { Verdict::Confirmed } else { Verdict::CalledOff })
    }
}

/// The number that `text` begins with, and what follows the separator after it.
fn take_number(text: &str) -> Option<(i32, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let number = decimal(&text.as_bytes()[..digits])?.try_into().ok()?;
    Some((number, text.get(digits + 1..).unwrap_or_default()))
}

/// Whether the other process has closed its end, with nothing left to read before that.
pub(super) fn has_closed(mut channel: &UnixStream) -> bool {
    match channel.read(&mut [0]) {
        Ok(length) => length == 0,
        Err(error) => error.kind() != io::ErrorKind::WouldBlock,
    }
}
