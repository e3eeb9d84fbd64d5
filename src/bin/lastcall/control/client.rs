//! `lastcall deploy` and `lastcall status`: find the server, ask, and print what it says.

use std::error::Error;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::names::{self, Name};
use super::{FAILURE, NEWS, Question, ROOT, SUCCESS, users};
use crate::probe::{authority_of, without_scheme};

/// A server that runs says something every few seconds.
const MOST_SILENT_SECONDS: u64 = 20;
const MOST_BYTES: u64 = 1 << 20;

/// Which server to ask.
pub enum Target {
    /// Written as for `LISTEN`.
    At(String),
    /// From systemd's `MAINPID`.
    Pid(u32),
}

pub fn ask(target: &Target, question: Question) -> Result<(), Box<dyn Error>> {
    let mut server = connect(target)?;
    server.set_read_timeout(Some(Duration::from_secs(MOST_SILENT_SECONDS)))?;
    // If it has refused us and closed, the read says why.
    let _ = server.write_all(&[question as u8]);
    for line in BufReader::new(server.take(MOST_BYTES)).lines() {
        let line = line.map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => {
                format!("the server has been silent for {MOST_SILENT_SECONDS}s")
            }
            _ => format!("lost the server: {error}"),
        })?;
        let mut text = line.chars();
        match (text.next(), text.as_str()) {
            (Some(NEWS), "") => {}
            // The exit code matters more than a reader that has gone.
            (Some(NEWS), news) => _ = writeln!(io::stdout(), "{news}"),
            (Some(SUCCESS), _) => return Ok(()),
            (Some(FAILURE), why) => return Err(why.into()),
            _ => break,
        }
    }
    Err("the server ended the connection before it had answered".into())
}

fn connect(target: &Target) -> Result<UnixStream, String> {
    let all = Name::all().map_err(|error| format!("cannot list the servers: {error}"))?;
    let (mut found, mut stranger) = (Vec::new(), None);
    for name in all.iter().filter(|name| target.is(name)) {
        match reach(name).map_err(|error| error.kind()) {
            Ok((socket, _)) if target.is_other_than(&socket) => {}
            Ok((socket, (we, they))) if we == they || we == ROOT => {
                found.push((name, they, socket))
            }
            Ok(_) | Err(ErrorKind::PermissionDenied) => stranger = stranger.or(Some(name.pid)),
            Err(ErrorKind::WouldBlock) => {
                return Err(format!("the server (pid {}) takes no connection", name.pid));
            }
            Err(_) => {}
        }
    }
    // One user's older server can only be draining. But any user can make a socket with such a name.
    let Some(newest) = (0..found.len()).max_by_key(|&at| found[at].0.started) else {
        return Err(match stranger {
            Some(pid) => {
                format!("the server (pid {pid}) is another user's: only that user or root may ask")
            }
            None => format!("no `lastcall run` is {target}{}", hint(&all, target)),
        });
    };
    let (Name { pid, .. }, user, socket) = found.remove(newest);
    let Some((Name { pid: rival, .. }, ..)) = found.iter().find(|other| other.1 != user) else {
        return Ok(socket);
    };
    Err(format!("pid {pid} and pid {rival} both claim to be {target}; ask as the server's user"))
}

/// It does not wait for a server whose queue is full.
fn reach(name: &Name) -> io::Result<(UnixStream, (u32, u32))> {
    let socket = lastcall::mio::net::UnixStream::connect_addr(&names::address_of(name)?)?;
    let socket = UnixStream::from(socket);
    socket.set_nonblocking(false)?;
    users(&socket).map(|users| (socket, users))
}

fn hint(all: &[Name], target: &Target) -> String {
    const MAX_SHOWN: usize = 8;
    let others = all.iter().filter(|name| !target.is(name)).take(MAX_SHOWN);
    let addresses = Vec::from_iter(others.map(|name| name.address.replace('|', "/")));
    match addresses.is_empty() {
        true => String::new(),
        false => format!("; give --port or --listen (found: {})", addresses.join(", ")),
    }
}

impl Target {
    /// A server in another pid namespace can have the same number.
    fn is_other_than(&self, socket: &UnixStream) -> bool {
        let seen = lastcall::fd::peer_of(socket).ok().and_then(|peer| peer.pid);
        matches!((self, seen), (Target::Pid(wanted), Some(seen)) if *wanted != seen)
    }

    fn is(&self, name: &Name) -> bool {
        let is_at = |address: &str| match (authority_of(address), address.split_once(':')) {
            (Some(authority), _) => {
                authority.to_socket_addrs().is_ok_and(|mut all| all.any(|it| name.takes(it)))
            }
            (None, Some((_unix, path))) => {
                name.has_path(Path::new(path.trim().trim_start_matches("//")))
            }
            (None, None) => false,
        };
        match self {
            Target::Pid(pid) => name.pid == *pid,
            Target::At(listen) => listen.split(',').any(|it| is_at(without_scheme(it).1)),
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Target::At(listen) => write!(f, "running at {listen}"),
            Target::Pid(pid) => write!(f, "running as pid {pid} (MAINPID)"),
        }
    }
}
