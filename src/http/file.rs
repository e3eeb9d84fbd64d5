//! A file as the body of a response.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::time::SystemTime;

use crate::sys;

/// A regular file, or a part of one, for [`Responder::file`](crate::Responder::file).
///
/// A response that arrives complete has the bytes of one version of the file. If its size or its
/// modification time changes on the way, the connection ends short of the `Content-Length`.
///
/// ```
/// use std::fs::File;
/// use lastcall::{FileBody, Router};
///
/// let routes = Router::new().get("/motd", |_, _, res| {
///     let file = File::open("/etc/motd")?;
///     let metadata = file.metadata()?;
///     res.file(FileBody::new(file, &metadata));
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct FileBody {
    pub(super) file: File,
    /// What is yet to be sent.
    pub(super) left: Range<u64>,
    pub(super) uses_sendfile: bool,
    version: (u64, Option<SystemTime>),
}

impl FileBody {
    /// All of `file`, in the version that `metadata` describes.
    pub fn new(file: File, metadata: &Metadata) -> FileBody {
        FileBody {
            file,
            left: 0..metadata.len(),
            uses_sendfile: false,
            version: version_of(metadata),
        }
    }

    /// Only these bytes of it.
    pub fn range(self, range: Range<u64>) -> FileBody {
        FileBody { left: range, ..self }
    }

    /// Lets the kernel send the file with no copy, where it can. That saves CPU, but is only for
    /// files that never change in place: the kernel reads the bytes after we have checked them.
    pub fn sendfile(self, is_allowed: bool) -> FileBody {
        FileBody { uses_sendfile: is_allowed, ..self }
    }

    pub(super) fn len(&self) -> u64 {
        self.left.end.saturating_sub(self.left.start)
    }

    /// Appends the next bytes to `out`, and returns how many. 0 means that the file has shrunk.
    pub(super) fn read_piece(&mut self, most: u64, out: &mut Vec<u8>) -> io::Result<u64> {
        let count = sys::files::read_at(&self.file, self.left.start, out, most as usize)? as u64;
        self.left.start += count;
        // After the last read, and before its bytes can complete the response.
        if self.left.is_empty() && version_of(&self.file.metadata()?) != self.version {
            return Err(io::Error::other("the file changed while it was being sent"));
        }
        Ok(count)
    }
}

/// Not the change time, which also moves when a deploy renames another file over this one.
fn version_of(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}
