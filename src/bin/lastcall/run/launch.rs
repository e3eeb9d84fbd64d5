//! Starting the application's command: its arguments, its environment and its folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use lastcall::Loop;
use lastcall::child::ProcessGroup;

use crate::cli::Application;

const PLACEHOLDER: &[u8] = b"{port}";

pub struct Launcher {
    /// The program and its arguments.
    words: Vec<OsString>,
    /// With its symbolic links unresolved, as a deploy may point one at a new release.
    folder: PathBuf,
}

impl Launcher {
    pub fn new(app: &Application) -> Launcher {
        let folder = app.folder.clone().or_else(folder_as_typed).unwrap_or(".".into());
        Launcher { words: app.command.clone(), folder }
    }

    /// Where the folder's links lead now.
    pub fn real_folder(&self) -> io::Result<PathBuf> {
        fs::canonicalize(&self.folder).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot go to {:?}: {error}", self.folder))
        })
    }

    pub fn spawn(&self, lp: &mut Loop, folder: &Path, port: u16) -> io::Result<ProcessGroup> {
        let port = port.to_string();
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(|word| with_port(word, &port))).env("PORT", &port);
        for name in crate::cli::our_variables() {
            command.env_remove(name);
        }
        command.current_dir(folder).env("PWD", folder);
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

/// Our working folder by the path that a shell took to it.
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
