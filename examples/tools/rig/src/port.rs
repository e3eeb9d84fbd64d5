//! A port for a server that cannot pick its own, or that must come back on the same one.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use socket2::{Domain, Socket, Type};

/// Below the ports that the kernel gives to sockets that ask for any free one. A port that was
/// found by binding to 0 and letting go can be given to another socket before its server starts.
const NUMBERS: Range<u16> = 20_000..32_000;

/// A TCP port that is free on both IPv4 and IPv6. No other `Port` on this machine has the same
/// number until this one is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// A UDP socket with the same number, which is how other processes see that it is taken.
    _lock: UdpSocket,
}

impl Port {
    /// Picks one at random.
    pub fn reserve() -> io::Result<Port> {
        let start = RandomState::new().hash_one(()) as usize % NUMBERS.len();
        for number in NUMBERS.cycle().skip(start).take(NUMBERS.len()) {
            match Port::take(number) {
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        Err(io::Error::new(ErrorKind::AddrInUse, format!("no port in {NUMBERS:?} is free")))
    }

    fn take(number: u16) -> io::Result<Port> {
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number))?;
        try_bind(Ipv4Addr::UNSPECIFIED.into(), number)?;
        match try_bind(Ipv6Addr::UNSPECIFIED.into(), number) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
            // Any other error means that this machine has no IPv6.
            _ => Ok(Port { number, _lock }),
        }
    }

    /// What to tell the server.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// On 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

/// Shows the number.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

/// Without `SO_REUSEADDR`, as the server may not set it either.
fn try_bind(ip: IpAddr, port: u16) -> io::Result<()> {
    let address = SocketAddr::new(ip, port);
    Socket::new(Domain::for_address(address), Type::STREAM, None)?.bind(&address.into())
}
