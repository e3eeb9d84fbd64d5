//! A file that is open, and how its bytes are best got at.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use super::body::FileSource;
use super::conditions::Version;
use super::entry::{Bytes, Content, Found};
use super::stamp::Stamp;
use crate::sys::files;

/// How the names of logs end. The start of a log is of use, but any other file that grows may
/// still be being copied in.
const LOG_ENDINGS: [&str; 6] = [".log", "_log", "log.txt", "syslog", ".jsonl", ".ndjson"];

/// A file under `/proc` claims a size of 0, and one under `/sys` that of a page, which is at most
/// this. It is also the most that is read from one before the response begins.
const MAX_STATUS_BYTES: u64 = 64 * 1024;

pub(super) struct OpenFile {
    pub file: File,
    /// Asked of the open file, so it describes what will be sent, whatever becomes of the name.
    pub metadata: Metadata,
}

impl OpenFile {
    pub fn beneath(root: &Path, path: &Path) -> io::Result<OpenFile> {
        let file = files::open_beneath(root, path)?;
        Ok(OpenFile { metadata: file.metadata()?, file })
    }

    /// Without the device's number, which may differ after a reboot.
    pub fn version(&self) -> Version {
        let Stamp { inode, length, modified, changed, .. } = Stamp::of(&self.metadata);
        let (inode, length) = (inode as i64, length as i64);
        let identity =
            [inode, length, modified.seconds, modified.nanos, changed.seconds, changed.nanos];
        let identity = identity.map(i64::to_le_bytes);
        Version::new(identity.as_flattened(), u64::try_from(modified.seconds).ok())
    }

    /// Reads to the end, or to one byte past `most`. `None` if the file changed meanwhile.
    pub fn read_whole(&self, most: u64) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(self.metadata.len() as usize + 1);
        (&self.file).take(most + 1).read_to_end(&mut bytes)?;
        Ok((Stamp::of(&self.file.metadata()?) == Stamp::of(&self.metadata)).then_some(bytes))
    }

    /// The kernel makes such a file up as it is read. Its size and its times say nothing.
    pub fn may_be_status_file(&self) -> bool {
        self.metadata.blocks() == 0 && self.metadata.len() <= MAX_STATUS_BYTES
    }

    pub fn into_found(self, path: &Path, sendfile: bool) -> io::Result<Found> {
        let (stamp, version) = (Some(Stamp::of(&self.metadata)), self.version());
        let status = self.may_be_status_file().then(|| self.read_whole(MAX_STATUS_BYTES));
        let content = match status.transpose()?.flatten() {
            Some(start) if start.len() as u64 > MAX_STATUS_BYTES => {
                Content::Unsized(Box::new(Cursor::new(start).chain(self.file)))
            }
            Some(all) => {
                let version = Version::new(&all, None);
                Content::Sized(Bytes::Memory(Rc::new(all)), version)
            }
            None => {
                let name = path.as_os_str().as_bytes();
                let is_log = LOG_ENDINGS.iter().any(|it| name.ends_with(it.as_bytes()));
                // A log can be checked only if its bytes pass through this process.
                let (length, allows_sendfile) = (self.metadata.len(), sendfile && !is_log);
                let source = FileSource { file: self.file, length, stamp, is_log, allows_sendfile };
                Content::Sized(Bytes::File(Rc::new(source)), version)
            }
        };
        Ok(Found { content, stamp })
    }
}
