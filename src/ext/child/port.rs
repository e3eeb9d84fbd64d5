//! A port for a server that we start, and what comes to listen on it.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::ProcessGroup;
use crate::sys;

/// Linux gives no port above 60999 to a socket that asks for any free one. So a port from here stays
/// free with no socket on it, and a socket would be in the way of a server that lacks `SO_REUSEADDR`.
const FIRST_PORT: u16 = 61_001;
const PAIRS_OF_PORTS: u64 = 2_000;

/// A free TCP port for a server in a [`ProcessGroup`]. No other `Port` on this machine has the same
/// number until this one is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// A UDP socket on the number below, which is how other processes see that this one is taken.
    _lock: UdpSocket,
}

/// A socket that listens on a [`Port`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortListener {
    address: SocketAddr,
    inode: u64,
}

impl Port {
    /// Picks one at random.
    ///
    /// # Errors
    /// If none is free.
    pub fn reserve() -> io::Result<Port> {
        let start = RandomState::new().hash_one(()) % PAIRS_OF_PORTS;
        for pair in (start..PAIRS_OF_PORTS).chain(0..start) {
            match Port::take(FIRST_PORT + 2 * pair as u16) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                outcome => return outcome,
            }
        }
        Err(io::ErrorKind::AddrInUse.into())
    }

    fn take(number: u16) -> io::Result<Port> {
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number - 1))?;
        sys::check_port_is_free(number).map(|()| Port { number, _lock })
    }

    /// What to tell the server.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// What listens on it now, on any address.
    ///
    /// # Errors
    /// If Linux's `/proc/net/tcp` cannot be read.
    pub fn listeners(&self) -> io::Result<Vec<PortListener>> {
        let mut all = listeners_in("/proc/net/tcp")?;
        // A kernel without IPv6 has no such file.
        if Path::new("/proc/net/tcp6").exists() {
            all.extend(listeners_in("/proc/net/tcp6")?);
        }
        all.retain(|listener| listener.address.port() == self.number);
        Ok(all)
    }
}

/// Listeners come first in the table, so its many connections are not read.
fn listeners_in(table: &str) -> io::Result<Vec<PortListener>> {
    let rows = BufReader::new(File::open(table)?).lines().skip(1);
    rows.map_while(|row| row.map(|row| PortListener::parse(&row)).transpose()).collect()
}

impl PortListener {
    /// `None` for a socket in any other state.
    fn parse(row: &str) -> Option<PortListener> {
        const LISTEN: &str = "0A";
        let fields = Vec::from_iter(row.split_ascii_whitespace());
        let [_, local, _, LISTEN, _, _, _, _, _, inode, ..] = fields[..] else { return None };
        let (ip, port) = local.split_once(':')?;
        // The address is printed as 32-bit words, each in this machine's byte order.
        let word = |at| u32::from_str_radix(ip.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
        let bytes = (0..ip.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
        let ip = match <[u8; 4]>::try_from(bytes) {
            Ok(v4) => IpAddr::from(v4),
            Err(v6) => IpAddr::from(<[u8; 16]>::try_from(v6).ok()?).to_canonical(),
        };
        let address = SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?);
        Some(PortListener { address, inode: inode.parse().ok()? })
    }

    /// The address that it is bound to, such as `0.0.0.0:61001` for every interface.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes it take connections only from this machine. Its server notices nothing.
    ///
    /// # Errors
    /// If no process of `group` holds it, or we may not act on that process as a debugger would.
    /// That takes Linux 5.6, and a container often forbids it.
    pub fn confine_to_loopback(&self, group: &ProcessGroup) -> io::Result<()> {
        let socket = self.copy_from(group)?;
        match self.address.ip().is_unspecified() {
            true => sys::bind_to_loopback(socket.as_fd()),
            // A call to our own address counts as coming through the interface that has that address.
            false => sys::drop_foreign_packets(socket.as_fd()),
        }
    }

    fn copy_from(&self, group: &ProcessGroup) -> io::Result<OwnedFd> {
        let name = format!("socket:[{}]", self.inode);
        let holder = sys::members_of_group(group.pid())?.into_iter().find_map(|pid| {
            let mut links = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
            let link =
                links.find(|it| fs::read_link(it.path()).is_ok_and(|to| to == Path::new(&name)))?;
            Some((pid, link.file_name().to_str()?.parse().ok()?))
        });
        let unseen = || io::Error::other("no process of its group that we may look into holds it");
        let (pid, number) = holder.ok_or_else(unseen)?;
        let socket = File::from(sys::copy_descriptor(pid, number)?);
        // The process may have used that number for something else by now.
        (socket.metadata()?.ino() == self.inode).then(|| socket.into()).ok_or_else(unseen)
    }
}
