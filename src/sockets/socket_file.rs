//! The file that names a Unix listener, and that outlives it unless someone removes it.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use mio::net::{UnixListener, UnixStream};

/// Binds `path`, in place of a socket file that a dead process left there.
pub(super) fn bind(path: &Path) -> io::Result<UnixListener> {
    match UnixListener::bind(path) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => remove_if_stale(path)?,
        bound => return bound,
    }
    UnixListener::bind(path)
}

fn remove_if_stale(path: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.file_type().is_socket() {
        let cause = "a file that is not a socket is in the way";
        return Err(io::Error::new(ErrorKind::AlreadyExists, cause));
    }
    match UnixStream::connect(path) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        // `WouldBlock` is a live listener whose queue is full.
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
        _ => Err(io::Error::new(ErrorKind::AddrInUse, "another process is listening there")),
    }
}

/// One particular file, as another process may put its own at the same path.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct SocketFile {
    path: PathBuf,
    device_and_inode: (u64, u64),
}

impl SocketFile {
    pub fn at(path: &Path) -> Option<SocketFile> {
        let file = fs::symlink_metadata(path).ok().filter(|file| file.file_type().is_socket())?;
        let path = path::absolute(path).ok()?;
        Some(SocketFile { path, device_and_inode: (file.dev(), file.ino()) })
    }

    pub fn remove(&self) -> io::Result<()> {
        let is_still_there = SocketFile::at(&self.path).as_ref() == Some(self);
        if is_still_there { fs::remove_file(&self.path) } else { Ok(()) }
    }
}
