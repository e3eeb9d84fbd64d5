//! The names of the sockets. Each says which server it leads to, so a client can choose from a list.
//!
//! On Linux they are abstract: they need no folder that we may write to, and go when we do. Anyone
//! may take any such name, so ours have a part that cannot be foreseen, and a name alone proves nothing.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::{self, Path};
use std::process;

use lastcall::logging::Timestamp;
pub use place::{address_of, remove};

const PREFIX: &str = "lastcall-run";

/// A socket's name holds about a hundred bytes.
const PATH_CHARS: usize = 56;

pub struct Name {
    pub pid: u32,
    /// When the server started, in microseconds.
    pub started: u64,
    /// Where that server takes requests: `127.0.0.1:3800`, or the end of a Unix socket's path.
    pub address: String,
}

impl Name {
    /// For each of this process's `urls`.
    pub fn ours<'a>(urls: impl Iterator<Item = &'a String>) -> Vec<Name> {
        let (pid, started) = (process::id(), Timestamp::now().0.as_micros() as u64);
        let address = |url: &str| match url.split_once("unix:") {
            Some((_, path)) => shorten(Path::new(path)),
            None => url.split_once("://").map_or(url, |(_, address)| address).into(),
        };
        urls.map(|url| Name { pid, started, address: address(url) }).collect()
    }

    /// Those of every server on this machine.
    pub fn all() -> std::io::Result<Vec<Name>> {
        Ok(place::list()?.iter().filter_map(|text| Name::parse(text)).collect())
    }

    fn parse(text: &str) -> Option<Name> {
        let mut parts = text.strip_prefix(PREFIX)?.strip_prefix(',')?.splitn(3, ',');
        let (pid, started) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let address = parts.next().filter(|it| it.bytes().all(|it| it.is_ascii_graphic()))?;
        Some(Name { pid, started, address: address.into() })
    }

    /// Whether a client that calls `wanted` gets to this address.
    pub fn takes(&self, wanted: SocketAddr) -> bool {
        let covers = |ip: IpAddr| ip.is_unspecified() && (ip.is_ipv6() || wanted.is_ipv4());
        self.address.parse().is_ok_and(|bound: SocketAddr| {
            bound.port() == wanted.port() && (bound.ip() == wanted.ip() || covers(bound.ip()))
        })
    }

    pub fn has_path(&self, path: &Path) -> bool {
        self.address == shorten(path)
    }
}

fn shorten(path: &Path) -> String {
    let path = path::absolute(path).unwrap_or(path.into());
    let path = path.components().as_path().as_os_str().as_encoded_bytes();
    let plain =
        |&byte: &u8| if byte.is_ascii_graphic() && byte != b'/' { byte as char } else { '|' };
    path[path.len().saturating_sub(PATH_CHARS)..].iter().map(plain).collect()
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX},{},{},{}", self.pid, self.started, self.address)
    }
}

#[cfg(all(target_os = "linux", not(lastcall_posix)))]
mod place {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;
    use std::{fs, io};

    pub fn address_of(name: &super::Name) -> io::Result<SocketAddr> {
        SocketAddr::from_abstract_name(name.to_string())
    }

    pub fn list() -> io::Result<Vec<String>> {
        let table = fs::read("/proc/self/net/unix")?;
        let table = String::from_utf8_lossy(&table);
        Ok(table.lines().filter_map(|row| Some(row.split_once(" @")?.1.into())).collect())
    }

    pub fn remove(_: &super::Name) {}
}

#[cfg(any(not(target_os = "linux"), lastcall_posix))]
mod place {
    use std::os::unix::net::SocketAddr;
    use std::{fs, io};

    /// Not `TMPDIR`, which a service and its operator need not share.
    const FOLDER: &str = "/tmp";

    pub fn address_of(name: &super::Name) -> io::Result<SocketAddr> {
        SocketAddr::from_pathname(format!("{FOLDER}/{name}"))
    }

    pub fn list() -> io::Result<Vec<String>> {
        Ok(fs::read_dir(FOLDER)?
            .flatten()
            .filter_map(|it| it.file_name().into_string().ok())
            .collect())
    }

    /// A file that stays behind refuses connections, and clients pass over it.
    pub fn remove(name: &super::Name) {
        let _ = fs::remove_file(format!("{FOLDER}/{name}"));
    }
}
