//! Starting the application's command: its arguments, its environment and its folder.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use lastcall::Loop;
use lastcall::child::ProcessGroup;

/// In lower case only: `${PORT}` is for a shell to fill in.
const PLACEHOLDER: &[u8] = b"{port}";

/// Where the folder's links lead now.
pub fn real_folder(folder: &Path) -> Result<PathBuf, String> {
    fs::canonicalize(folder).map_err(|error| format!("cannot go to {folder:?}: {error}"))
}

/// `words` are the program and its arguments.
pub fn spawn(
    lp: &mut Loop,
    words: &[OsString],
    folder: &Path,
    port: u16,
) -> Result<ProcessGroup, String> {
    let (mut command, port) = (Command::new(&words[0]), port.to_string());
    command.args(words[1..].iter().map(|word| with_port(word, &port))).env("PORT", &port);
    for name in crate::cli::our_variables() {
        command.env_remove(name);
    }
    command.current_dir(folder).env("PWD", folder);
    ProcessGroup::spawn(lp, &mut command)
        .map_err(|error| with_advice(error, &words[0].to_string_lossy()))
}

fn with_advice(error: io::Error, program: &str) -> String {
    let advice = match error.kind() {
        PermissionDenied => "make it executable, or put its interpreter first",
        NotFound if program.contains(' ') => {
            "write the command with no quotes around it, or after `sh -c`"
        }
        NotFound if program.contains('=') => "set variables before `lastcall`",
        NotFound if program.parse::<u16>().is_ok() => "a port goes after -p",
        NotFound if program.contains('/') => "check its path, and its #! line",
        NotFound => "it is not in PATH; a file in this folder needs ./ before it",
        _ => return error.to_string(),
    };
    format!("{error}; {advice}")
}

/// It works on bytes, as an argument need not be UTF-8.
fn with_port(word: &OsStr, port: &str) -> OsString {
    let (mut rest, mut filled) = (word.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(PLACEHOLDER.len()).position(|it| it == PLACEHOLDER) {
        filled.extend([&rest[..at], port.as_bytes()].concat());
        rest = &rest[at + PLACEHOLDER.len()..];
    }
    OsString::from_vec([&filled, rest].concat())
}
