//! What `stat` shows of a change to a file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

/// Numbers of which one at least differs between any two files, and any two versions of one.
///
/// Reproducible builds give every release the same modification time, and often the same size. The
/// inode and its change time still tell them apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stamp {
    device: u64,
    pub inode: u64,
    pub names: u64,
    pub length: u64,
    /// When the bytes last changed, or whatever time a program has set since, as `cp -p` does.
    pub modified: FileTime,
    /// When anything about the file last changed. No program can set it.
    pub changed: FileTime,
}

/// Since 1970.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct FileTime {
    pub seconds: i64,
    pub nanos: i64,
}

impl Stamp {
    pub fn of(it: &Metadata) -> Stamp {
        let modified = FileTime { seconds: it.mtime(), nanos: it.mtime_nsec() };
        let changed = FileTime { seconds: it.ctime(), nanos: it.ctime_nsec() };
        let (device, inode, names) = (it.dev(), it.ino(), it.nlink());
        Stamp { device, inode, names, length: it.len(), modified, changed }
    }
}
