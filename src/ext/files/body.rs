//! A file as the body of a response.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use super::checksum::Checksum;
use crate::http::pulled::{PulledBody, SMALL_BODY_BYTES};
use crate::sockets::{Socket, Transport, unless_blocked};
use crate::stream::OutputQueue;
use crate::{Responder, sys};

/// A piece that skips the output buffer costs no memory and one copy less, so it can be large.
const DIRECT_PIECE_BYTES: u64 = 1024 * 1024;

/// A regular file, or a part of one.
///
/// A response that arrives complete has the bytes of one version of the file. If it is changed
/// in place on the way, the connection ends short of the `Content-Length`.
#[derive(Debug)]
pub(super) struct FileBody {
    file: File,
    /// What is yet to be sent.
    left: Range<u64>,
    uses_sendfile: bool,
    is_append_only: bool,
    /// All that is to be sent.
    part: Range<u64>,
    stamp: Stamp,
    /// Of the bytes that have passed through this process.
    copied: Checksum,
    second_reading: Option<SecondReading>,
}

/// What `stat` shows of a change. The times are in seconds and nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stamp {
    length: u64,
    modified: (i64, i64),
    /// No program can set it, so it shows a write that put the other two back, as `cp -p` does.
    changed: (i64, i64),
    names: u64,
}

/// Whether a file still has the bytes that were read from it.
enum Verdict {
    Same,
    Changed,
    /// Only reading them again can tell.
    InDoubt,
}

/// The response lacks one byte until this has found the same bytes as the first reading.
#[derive(Debug)]
struct SecondReading {
    found: Checksum,
    last_byte: Option<u8>,
}

impl FileBody {
    /// All of `file`, in the version that `metadata` describes.
    pub fn new(file: File, metadata: &Metadata) -> FileBody {
        FileBody {
            file,
            left: 0..metadata.len(),
            uses_sendfile: false,
            is_append_only: false,
            part: 0..metadata.len(),
            stamp: Stamp::of(metadata),
            copied: Checksum::default(),
            second_reading: None,
        }
    }

    /// Only these bytes of it.
    pub fn range(self, range: Range<u64>) -> FileBody {
        FileBody { left: range.clone(), part: range, ..self }
    }

    /// Whether the file may grow on the way, as a log does. The response then has what was there at
    /// its start. It is off by default, as a file that is still being copied in grows too.
    pub fn append_only(self, is_append_only: bool) -> FileBody {
        FileBody { is_append_only, ..self }
    }

    /// Lets the kernel send the file with no copy, where it can. That saves CPU, but is only for
    /// files that never change in place: the kernel reads the bytes after we have checked them.
    pub fn sendfile(self, is_allowed: bool) -> FileBody {
        FileBody { uses_sendfile: is_allowed, ..self }
    }

    /// It is read on the loop, as the client takes it.
    pub fn send(self, res: Responder) {
        let length = self.len();
        res.send_from(self, Some(length));
    }

    fn len(&self) -> u64 {
        self.left.end.saturating_sub(self.left.start)
    }

    fn read_first_time(&mut self, most: u64, out: &mut Vec<u8>) -> io::Result<()> {
        let piece = read_some(&self.file, self.left.clone(), most, out)?;
        self.left.start += piece.len() as u64;
        if !self.left.is_empty() {
            self.copied.add(piece);
            return Ok(());
        }
        // After the last read, and before its bytes can complete the response.
        let is_all_copied =
            self.part.start + self.copied.length + piece.len() as u64 == self.part.end;
        match self.judge(Stamp::of(&self.file.metadata()?), is_all_copied) {
            Verdict::Same => {}
            Verdict::Changed => return Err(changed()),
            Verdict::InDoubt => {
                self.copied.add(piece);
                let (found, last_byte) = (Checksum::default(), out.pop());
                self.second_reading = Some(SecondReading { found, last_byte });
            }
        }
        Ok(())
    }

    fn judge(&self, now: Stamp, is_all_copied: bool) -> Verdict {
        let before = self.stamp;
        let has_grown = self.is_append_only && now.length > before.length;
        // The change time alone also moves when a file is renamed, replaced or given another owner,
        // none of which should cost a download.
        let looks_same = (now.length, now.modified) == (before.length, before.modified);
        let is_replaced = looks_same && now.names < before.names;
        // A part must also fit the other parts that its client has, and we never read those.
        let is_whole = self.part == (0..before.length);
        match is_all_copied {
            _ if now == before => Verdict::Same,
            true if has_grown || is_replaced || looks_same && is_whole => Verdict::InDoubt,
            // `sendfile` leaves no checksum, and comes with a promise that nothing writes in place.
            false if is_replaced => Verdict::Same,
            _ => Verdict::Changed,
        }
    }

    fn read_again(
        &mut self,
        mut reading: SecondReading,
        most: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (start, left) = (out.len(), self.part.start + reading.found.length..self.part.end);
        reading.found.add(read_some(&self.file, left, most, out)?);
        out.truncate(start);
        if reading.found.length < self.copied.length {
            self.second_reading = Some(reading);
        } else if reading.found == self.copied {
            out.extend(reading.last_byte);
        } else {
            return Err(changed());
        }
        Ok(())
    }
}

impl PulledBody for FileBody {
    /// It adds nothing while the file is being read again, which also goes a piece at a time, so
    /// that it holds up nobody else.
    fn pull(&mut self, _: u64, room: u64, out: &mut OutputQueue) -> io::Result<(u64, bool)> {
        let start = out.buffer.len();
        match self.second_reading.take() {
            None => self.read_first_time(room, &mut out.buffer)?,
            Some(reading) => self.read_again(reading, room, &mut out.buffer)?,
        }
        Ok(((out.buffer.len() - start) as u64, false))
    }

    /// The end is always copied, as that is where the file's version is checked. So a small file goes
    /// in one write with its head.
    fn skips_output(&self) -> bool {
        self.uses_sendfile && self.len() > SMALL_BODY_BYTES as u64
    }

    fn send(&mut self, to: &mut Transport) -> io::Result<Option<usize>> {
        let most = (self.len() - SMALL_BODY_BYTES as u64).min(DIRECT_PIECE_BYTES);
        match send_file(to, &self.file, self.left.start, most as usize) {
            // The system cannot do it, the file has shrunk, or the disk or the socket has failed.
            // A plain read and write either work, or tell which it was.
            Ok(Some(0)) | Err(_) => {
                self.uses_sendfile = false;
                Err(io::ErrorKind::Unsupported.into())
            }
            Ok(count) => {
                self.left.start += count.unwrap_or(0) as u64;
                Ok(count)
            }
        }
    }
}

/// Appends the start of `range` to `out`, and returns that piece, which is never empty.
fn read_some<'a>(
    file: &File,
    range: Range<u64>,
    most: u64,
    out: &'a mut Vec<u8>,
) -> io::Result<&'a [u8]> {
    let most = (range.end - range.start).min(most - most % Checksum::BLOCK_BYTES) as usize;
    let start = out.len();
    match sys::files::read_at(file, range.start, out, most)? {
        0 => Err(io::Error::other("the file is shorter than its Content-Length")),
        _ => Ok(&out[start..]),
    }
}

/// Like [`Transport::send`], but has the kernel take at most `most` bytes of `file`.
fn send_file(
    to: &mut Transport,
    file: &File,
    offset: u64,
    most: usize,
) -> io::Result<Option<usize>> {
    let socket = match &to.socket {
        Socket::Tcp(stream) if !to.is_encrypted() => stream.as_fd(),
        Socket::Unix(stream) if !to.is_encrypted() => stream.as_fd(),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    let result = sys::send_file(socket, file, offset, most);
    unless_blocked(result).inspect(|count| to.ready.writable = count.is_some())
}

fn changed() -> io::Error {
    io::Error::other("the file changed while it was being sent")
}

impl Stamp {
    fn of(it: &Metadata) -> Stamp {
        let (modified, changed) = ((it.mtime(), it.mtime_nsec()), (it.ctime(), it.ctime_nsec()));
        Stamp { length: it.len(), modified, changed, names: it.nlink() }
    }
}
