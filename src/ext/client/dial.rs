//! Getting a new connection: the name's addresses, then a race between them, TLS included.
//!
//! An address that drops packets looks just like one that is far away. So a slow one is joined by
//! the next, and is not given up on (RFC 8305, section 5).

use std::io::{self, Write};
use std::mem;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use mio::net::TcpStream;

use super::ClientError;
use super::ClientErrorKind::{Connect, ConnectTimeout};
use super::host::Host;
use crate::Loop;
use crate::event_loop::Watch;
use crate::sockets::{Socket, Transport};
use crate::sys;
use crate::util::Moment;

/// With the connect timeout, this bounds how many sockets one call has open.
const SHORTEST_HEAD_START: Duration = Duration::from_millis(100);

pub(super) struct Dial {
    host: Rc<Host>,
    watch: Watch,
    due: Moment,
    /// The next one last. `None` until the name has been looked up.
    untried: Option<Vec<SocketAddr>>,
    /// When the next address joins in, unless an attempt fails sooner.
    next_start: Moment,
    attempts: Vec<Attempt>,
    /// What became of each address that has failed.
    failures: Vec<String>,
    has_met_shortage: bool,
}

struct Attempt {
    transport: Transport,
    address: SocketAddr,
}

impl Dial {
    pub fn new(lp: &mut Loop, host: &Rc<Host>, watch: Watch) -> Dial {
        host.addresses.want(lp, watch, host.client.resolver.as_ref(), &host.origin);
        Dial {
            host: host.clone(),
            watch,
            due: lp.clock.read().after(host.client.limits.connect_timeout),
            untried: None,
            next_start: Moment::NEVER,
            attempts: Vec::new(),
            failures: Vec::new(),
            has_met_shortage: false,
        }
    }

    pub fn deadline(&self) -> Moment {
        self.due.min(self.next_start)
    }

    /// `None` until there is a connection.
    pub fn advance(&mut self, lp: &mut Loop) -> Result<Option<Transport>, ClientError> {
        if self.untried.is_none() {
            let Some(mut addresses) = self.host.addresses.get()? else { return Ok(None) };
            addresses.reverse();
            self.untried = Some(addresses);
            self.start_next(lp);
        }
        for mut attempt in mem::take(&mut self.attempts) {
            match is_connected(&attempt.transport.socket) {
                Err(error) => {
                    self.failed(attempt.address, &error);
                    self.start_next(lp);
                }
                Ok(true) if shake_hands(&mut attempt.transport, &self.host)? => {
                    self.host.addresses.prefer(attempt.address);
                    return Ok(Some(attempt.transport));
                }
                Ok(_) => self.attempts.push(attempt),
            }
        }
        if self.attempts.is_empty() {
            let mut error = Connect.because(self.failures.join("; "));
            error.is_shortage = self.has_met_shortage;
            return Err(error);
        }
        Ok(None)
    }

    /// Acts on its [`deadline`](Self::deadline): one more address joins in, or the time is up.
    pub fn time_out(&mut self, lp: &Loop) -> Result<(), ClientError> {
        if self.next_start < self.due {
            self.start_next(lp);
            return Ok(());
        }
        if self.untried.is_none() {
            return Err(ConnectTimeout.because("the name is still being looked up"));
        }
        for attempt in mem::take(&mut self.attempts) {
            self.failed(attempt.address, &io::ErrorKind::TimedOut.into());
        }
        Err(ConnectTimeout.because(self.failures.join("; ")))
    }

    /// Starts one more attempt, if any address is left that can be tried.
    fn start_next(&mut self, lp: &Loop) {
        while let Some(address) = self.untried.as_mut().and_then(Vec::pop) {
            match connect(lp, address, self.watch) {
                Ok(transport) => {
                    self.attempts.push(Attempt { transport, address });
                    break;
                }
                Err(error) => self.failed(address, &error),
            }
        }
        let now = lp.clock.read();
        self.next_start = match self.untried.as_ref().map_or(0, Vec::len) as u32 {
            0 => Moment::NEVER,
            others => now.after((self.due.since(now) / (others + 1)).max(SHORTEST_HEAD_START)),
        };
    }

    fn failed(&mut self, address: SocketAddr, error: &io::Error) {
        self.has_met_shortage |= sys::is_shortage(error);
        self.failures.push(format!("{address}: {error}"));
    }
}

impl Drop for Dial {
    fn drop(&mut self) {
        self.host.addresses.stop_waiting(self.watch);
    }
}

/// Begins to connect. `watch` hears of its progress.
fn connect(lp: &Loop, address: SocketAddr, watch: Watch) -> io::Result<Transport> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    lp.poller.registry().register(&mut stream, watch.token(), Transport::INTEREST)?;
    Ok(Transport::new(Socket::Tcp(stream)))
}

/// Whether TCP's handshake is over. An event alone does not say so.
fn is_connected(socket: &Socket) -> io::Result<bool> {
    let Socket::Tcp(stream) = socket else { return Ok(true) };
    // In this order, or a refusal that came between the two would pass for a wait.
    let is_connected = stream.peer_addr().is_ok();
    stream.take_error()?.map_or(Ok(is_connected), Err)
}

/// Whether a connected `transport` is ready for a request.
fn shake_hands(transport: &mut Transport, host: &Host) -> Result<bool, ClientError> {
    // A new socket has room for it. With no TLS, this call is the connection's only one.
    if host.client.sends_proxy_header.get() && !transport.is_encrypted() {
        transport.write_all(b"PROXY UNKNOWN\r\n").map_err(|error| Connect.because(error))?;
    }
    #[cfg(feature = "tls")]
    if host.origin.is_https {
        let secured = host.client.trust.secure(transport, &host.origin.name);
        return secured.map_err(|error| super::ClientErrorKind::Tls.because(error));
    }
    Ok(true)
}
