//! Small files in memory, each checked against the disk before every use.
//!
//! Opening a file safely, reading it and closing it takes about nine system calls. Asking whether a
//! path still leads to the same version of the same file takes one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use super::body::FileSource;
use super::conditions::Version;
use super::entry::{Bytes, Content, Found};
use super::open_file::OpenFile;
use super::stamp::Stamp;
use crate::sys;

const MAX_FILE_BYTES: u64 = 128 * 1024;
const MAX_CACHE_BYTES: usize = 4 << 20;
/// About what a file costs beside its bytes and its path.
const OVERHEAD_BYTES: usize = 512;

/// `sendfile` needs a write of its own after the head, which costs more than copying a small file.
const MIN_SNAPSHOT_BYTES: usize = 64 * 1024;
/// Each takes a descriptor.
const MAX_SNAPSHOTS: usize = 16;

/// A file system's clock ticks as seldom as once a second, so a file that has only just changed could
/// change again and keep its times.
const MIN_AGE: Duration = Duration::from_secs(2);

/// The cache is emptied this often. So it holds what is wanted now with no order of eviction to keep,
/// and a busy file costs one full read a second.
const LIFETIME: Duration = Duration::from_secs(1);

thread_local! {
    /// One for all of a loop's folders, so that the bound does not grow with their number.
    static CACHE: RefCell<Cache> = RefCell::default();
}

#[derive(Default)]
struct Cache {
    files: HashMap<CacheKey, Cached>,
    bytes: usize,
    /// One counts for as long as a slow client keeps it open, as the memory bound does not see it.
    snapshots: Vec<Weak<FileSource>>,
    emptied_at: Option<Instant>,
}

impl Cache {
    /// Puts `bytes` where `sendfile` can take them from. The file itself would not do: it could change
    /// under the kernel, and its disk could not be unmounted while we kept it open.
    fn snapshot(&mut self, bytes: &[u8]) -> Option<Bytes> {
        self.snapshots.retain(|it| it.strong_count() > 0);
        if bytes.len() < MIN_SNAPSHOT_BYTES || self.snapshots.len() == MAX_SNAPSHOTS {
            return None;
        }
        let (file, length) = (sys::file_in_memory(bytes).ok()?, bytes.len() as u64);
        let source = FileSource { file, length, stamp: None, is_log: false, allows_sendfile: true };
        let source = Rc::new(source);
        self.snapshots.push(Rc::downgrade(&source));
        Some(Bytes::File(source))
    }
}

/// A file's whole path, with `/./` after the root. What one root may serve, another may not.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CacheKey(Vec<u8>);

impl CacheKey {
    pub fn new(root: &Path, path: &Path) -> CacheKey {
        CacheKey([root.as_os_str().as_bytes(), b"/./", path.as_os_str().as_bytes()].concat())
    }
}

struct Cached {
    stamp: Stamp,
    bytes: Bytes,
    version: Version,
}

impl Cached {
    fn to_found(&self) -> Found {
        Found { content: Content::Sized(self.bytes.clone(), self.version), stamp: Some(self.stamp) }
    }
}

/// The check follows symlinks on the way to the file. That is safe: it reads nothing, and all that it
/// can let through is bytes that were read from inside the root a moment ago.
pub(super) fn get(key: &CacheKey, now: Instant) -> Option<Found> {
    CACHE.with_borrow_mut(|cache| {
        if cache.emptied_at.is_none_or(|then| now < then || now - then >= LIFETIME) {
            (cache.files, cache.bytes, cache.emptied_at) = (HashMap::new(), 0, Some(now));
        }
        let cached = cache.files.get(key)?;
        let on_disk = fs::symlink_metadata(OsStr::from_bytes(&key.0)).ok()?;
        (Stamp::of(&on_disk) == cached.stamp).then(|| cached.to_found())
    })
}

/// Reads `file` into the cache, if it is fit for that and there is room.
pub(super) fn add(key: CacheKey, file: &OpenFile, sendfile: bool) -> io::Result<Option<Found>> {
    let length = file.metadata.len();
    if length > MAX_FILE_BYTES || file.may_be_status_file() || is_recent(file) {
        return Ok(None);
    }
    let cost = length as usize + key.0.len() + OVERHEAD_BYTES;
    CACHE.with_borrow_mut(|cache| {
        if cache.bytes + cost > MAX_CACHE_BYTES || !sys::is_on_local_disk(&file.file) {
            return Ok(None);
        }
        let bytes = file.read_whole(length)?.filter(|bytes| bytes.len() as u64 == length);
        let Some(bytes) = bytes else { return Ok(None) };
        let snapshot = if sendfile { cache.snapshot(&bytes) } else { None };
        let bytes = snapshot.unwrap_or_else(|| Bytes::Memory(Rc::new(bytes)));
        let cached = Cached { stamp: Stamp::of(&file.metadata), bytes, version: file.version() };
        let found = cached.to_found();
        cache.bytes += cost;
        cache.files.insert(key, cached);
        Ok(Some(found))
    })
}

/// By the change time, which no program can set. One far in the future is not recent: a device may
/// have no clock, and any change would still give the file another time.
fn is_recent(file: &OpenFile) -> bool {
    let (seconds, nanos) = (file.metadata.ctime().max(0), file.metadata.ctime_nsec());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.abs_diff(Duration::new(seconds as u64, nanos as u32)) < MIN_AGE
}
