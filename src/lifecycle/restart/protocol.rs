//! What two generations say to each other. They may be different releases, so this must not change.
//!
//! 1. The old process makes an [`Offer`], in a variable of the new one's environment.
//! 2. The new one writes a [`Claim`] to the channel, a socket pair, once it is ready.
//! 3. The old one answers with a [`Verdict`]. The write that confirms is the handover.
//! 4. The new one closes the channel when it has taken over.
//!
//! Whatever else a successor is told is in a variable of its own, which a release may ignore.

use std::fmt;
use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use mio::Interest;

use crate::lifecycle::Callback;
use crate::lifecycle::inherited::Origin;
use crate::sockets::Address;
use crate::{IoSource, Loop};

/// A successor may be a wrapper script, or have helpers, so it starts in a process group of its own,
/// which one call can kill. But a terminal sends Ctrl-C to the group that the service began in. So a
/// successor that takes over goes back to that one, which this variable names.
pub(super) const GROUP_VARIABLE: &str = "LASTCALL_PROCESS_GROUP";

const SUPERVISOR: &str = "supervisor";

/// Ends the offer of a process whose clients begin with TLS or a PROXY header. A release that knows
/// neither cannot read that offer and fails to start, where it would have served them in the clear.
const HANDSHAKES: &str = ",handshakes";

/// Room for several hundred listeners.
const MAX_CLAIM_BYTES: usize = 4096;

/// The descriptors that a successor inherits, as `9,7=127.0.0.1:3800,3=supervisor`.
pub(super) struct Offer {
    pub channel: RawFd,
    pub listeners: Vec<(RawFd, Origin)>,
    pub has_handshakes: bool,
}

impl Offer {
    pub fn descriptors(&self) -> Vec<RawFd> {
        self.listeners.iter().map(|&(number, _)| number).chain([self.channel]).collect()
    }

    pub fn parse(text: &str) -> Option<Offer> {
        let listener = |text: &str| {
            let (number, origin) = text.split_once('=')?;
            let origin = match origin {
                SUPERVISOR => Origin::Supervisor,
                address => Origin::Bound(Address::literal(address)?),
            };
            Some((number.parse().ok()?, origin))
        };
        let has_handshakes = text.ends_with(HANDSHAKES);
        let mut parts = text.trim_end_matches(HANDSHAKES).split(',');
        let channel = parts.next()?.parse().ok()?;
        let listeners = parts.map(listener).collect::<Option<_>>()?;
        Some(Offer { channel, listeners, has_handshakes })
    }
}

/// No address has a comma, as that is what separates them in a list.
impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.channel)?;
        self.listeners.iter().try_for_each(|(number, origin)| match origin {
            Origin::Bound(address) => write!(f, ",{number}={address}"),
            Origin::Supervisor => write!(f, ",{number}={SUPERVISOR}"),
        })?;
        f.write_str(if self.has_handshakes { HANDSHAKES } else { "" })
    }
}

/// "I am ready, and will serve these of your listeners", as `4242,7,3` and a line feed.
pub(super) struct Claim {
    pub pid: u32,
    pub listeners: Vec<RawFd>,
}

impl Claim {
    pub fn send(&self, mut channel: &UnixStream) -> io::Result<()> {
        let listeners: String = self.listeners.iter().map(|number| format!(",{number}")).collect();
        channel.write_all(format!("{}{listeners}\n", self.pid).as_bytes())
    }

    /// One small write to a Unix socket arrives whole, so one read is enough.
    pub fn receive(mut channel: &UnixStream) -> Option<Claim> {
        let mut line = [0; MAX_CLAIM_BYTES];
        let length = channel.read(&mut line).ok()?;
        let line = std::str::from_utf8(&line[..length]).ok()?.strip_suffix('\n')?;
        let mut parts = line.split(',');
        let pid = parts.next()?.parse().ok()?;
        Some(Claim { pid, listeners: parts.map(|it| it.parse().ok()).collect::<Option<_>>()? })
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

/// One end of a socket pair. The loop has a copy of the socket, which it closes some time after
/// `source` is destroyed.
#[derive(Clone)]
pub(super) struct Channel {
    pub socket: Rc<UnixStream>,
    pub source: IoSource,
}

impl Channel {
    /// It does not keep the loop alive.
    pub fn open(lp: &mut Loop, socket: UnixStream, on_input: Callback) -> io::Result<Channel> {
        socket.set_nonblocking(true)?;
        let copy = mio::net::UnixStream::from_std(socket.try_clone()?);
        let source = lp.register(copy, Interest::READABLE, move |lp, _, _, _| on_input(lp))?;
        lp.set_label(source, "the hot restart's channel");
        lp.unref(source);
        Ok(Channel { socket: Rc::new(socket), source })
    }

    /// Whether the other process has closed its end, with nothing left to read before that.
    pub fn has_closed(&self) -> bool {
        match (&*self.socket).read(&mut [0]) {
            Ok(length) => length == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }
}
