//! How this process was started, so that its successor can be started in the same way.
//!
//! A deploy points a link such as `current` at a new release. The kernel knows only the folder that
//! the link led to, so the paths here keep their links, to be followed anew at each restart.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::sys;

pub(super) struct Launch {
    executable: PathBuf,
    /// The working directory. `None` if it had been deleted.
    folder: Option<PathBuf>,
}

impl Launch {
    /// Call it at the start, before the working directory can change.
    pub fn of_this_process() -> io::Result<Launch> {
        let given = sys::executable_path()?;
        let folder = working_directory(&given);
        let executable = folder.clone().unwrap_or_default().join(given);
        Ok(Launch { executable, folder })
    }

    pub fn command(&self) -> Command {
        let (mut command, mut arguments) = (Command::new(&self.executable), env::args_os());
        command.arg0(arguments.next().unwrap_or_default()).args(arguments);
        // A folder that has gone since is no reason to refuse a restart.
        if let Some(folder) = self.folder.as_ref().filter(|folder| folder.is_dir()) {
            command.current_dir(folder).env("PWD", folder);
        }
        sys::keep_nohup(&mut command);
        command
    }
}

/// A shell leaves the path that it took in `PWD`. systemd does not, but its units name the
/// executable by a full path, which usually leads through the same link.
fn working_directory(executable: &Path) -> Option<PathBuf> {
    let from_shell = env::var_os("PWD").map(PathBuf::from);
    let names = from_shell.into_iter().chain(executable.ancestors().map(PathBuf::from));
    let mut names = names.filter(|name| name.is_absolute() && is_working_directory(name));
    names.next().or_else(|| env::current_dir().ok())
}

fn is_working_directory(path: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    identity(path).is_some_and(|it| Some(it) == identity(Path::new(".")))
}
