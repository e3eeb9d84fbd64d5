//! Starting the application's command: its port, its environment and its folder.

use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use lastcall::Loop;
use lastcall::child::ProcessGroup;

const PLACEHOLDER: &[u8] = b"{port}";

pub struct Launcher {
    /// The program and its arguments.
    words: Vec<OsString>,
    folder: Option<PathBuf>,
}

impl Launcher {
    pub fn new(words: &[OsString]) -> Launcher {
        Launcher { words: words.into(), folder: folder_as_typed() }
    }

    pub fn spawn(&self, lp: &mut Loop, port: u16) -> io::Result<ProcessGroup> {
        let port = port.to_string();
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(|word| with_port(word, &port))).env("PORT", &port);
        for name in crate::cli::our_variables() {
            command.env_remove(name);
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        ProcessGroup::spawn(lp, &mut command).map_err(|error| self.with_advice(error))
    }

    fn with_advice(&self, error: io::Error) -> io::Error {
        let program = self.words[0].to_string_lossy();
        let advice = match error.kind() {
            io::ErrorKind::PermissionDenied => "make it executable, or put its interpreter first",
            io::ErrorKind::NotFound if program.contains(' ') => {
                "write the command with no quotes around it, or after `sh -c`"
            }
            io::ErrorKind::NotFound if program.contains('=') => "set variables before `lastcall`",
            io::ErrorKind::NotFound if program.parse::<u16>().is_ok() => "a port goes after -p",
            io::ErrorKind::NotFound if program.contains('/') => "check its path, and its #! line",
            io::ErrorKind::NotFound => {
                "it is not in PATH; a file in this folder needs ./ before it"
            }
            _ => return error,
        };
        io::Error::new(error.kind(), format!("{error}; {advice}"))
    }
}

/// A free loopback port, which stays free while the application starts.
///
/// The side that closes a connection first keeps its port for a minute, in TCP's TIME-WAIT. The
/// system gives such a port to nobody who asks for any free one, but a server may bind it by number.
pub fn reserve_address() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let _client = TcpStream::connect(address)?;
    drop(listener.accept()?);
    Ok(address)
}

/// Our working folder with its symbolic links unresolved, as a deploy may point one at a new release.
fn folder_as_typed() -> Option<PathBuf> {
    let typed = PathBuf::from(env::var_os("PWD")?);
    (fs::canonicalize(&typed).ok()? == env::current_dir().ok()?).then_some(typed)
}

/// It works on bytes, as an argument need not be UTF-8.
fn with_port(word: &OsStr, port: &str) -> OsString {
    let (mut rest, mut filled) = (word.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(PLACEHOLDER.len()).position(is_placeholder) {
        filled.extend([&rest[..at], port.as_bytes()].concat());
        rest = &rest[at + PLACEHOLDER.len()..];
    }
    OsString::from_vec([&filled, rest].concat())
}

/// In lower case only: `${PORT}` is for a shell to fill in.
fn is_placeholder(bytes: &[u8]) -> bool {
    bytes == PLACEHOLDER
}
