//! A file as the body of a response.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::rc::Rc;

use super::checksum::Checksum;
use super::stamp::Stamp;
use crate::http::pulled::{PulledBody, SMALL_BODY_BYTES};
use crate::sockets::{Socket, Transport, unless_blocked};
use crate::stream::OutputQueue;
use crate::sys;

/// A piece that skips the output buffer costs no memory and one copy less, so it can be large.
const DIRECT_PIECE_BYTES: u64 = 1024 * 1024;

/// A regular file that is ready to be sent.
pub(super) struct FileSource {
    pub file: File,
    pub length: u64,
    /// Of the version that is to be sent. `None` for a snapshot, which nothing can change.
    pub stamp: Option<Stamp>,
    /// It may grow on the way, and the response then has what was there at its start.
    pub is_log: bool,
    /// Only for a file that never changes in place: the kernel reads the bytes after we have checked them.
    pub allows_sendfile: bool,
}

/// A file, or a part of one, which is read on the loop as the client takes it.
///
/// A response that arrives complete has the bytes of one version of the file. If it is changed
/// in place on the way, the connection ends short of the `Content-Length`.
pub(super) struct FileBody {
    source: Rc<FileSource>,
    /// All that is to be sent.
    part: Range<u64>,
    /// What is yet to be sent.
    left: Range<u64>,
    uses_sendfile: bool,
    /// Of the bytes that have passed through this process.
    copied: Checksum,
    second_reading: Option<SecondReading>,
}

/// Whether a file still has the bytes that were read from it.
enum Verdict {
    Same,
    Changed,
    /// Only reading them again can tell.
    InDoubt,
}

/// The response lacks one byte until this has found the same bytes as the first reading.
struct SecondReading {
    found: Checksum,
    last_byte: Option<u8>,
}

impl FileBody {
    pub fn new(source: Rc<FileSource>, part: Range<u64>) -> FileBody {
        let (left, uses_sendfile) = (part.clone(), source.allows_sendfile);
        FileBody {
            source,
            part,
            left,
            uses_sendfile,
            copied: Checksum::default(),
            second_reading: None,
        }
    }

    /// How much may still go by `sendfile`. The end of a file that could change is copied, as that is
    /// where its version is checked. So a small one goes in one write with its head.
    fn direct_bytes(&self) -> u64 {
        let copied = if self.source.stamp.is_some() { SMALL_BODY_BYTES } else { 0 };
        (self.left.end - self.left.start).saturating_sub(copied as u64)
    }

    fn read_first_time(&mut self, most: u64, out: &mut Vec<u8>) -> io::Result<()> {
        let piece = read_some(&self.source.file, self.left.clone(), most, out)?;
        self.left.start += piece.len() as u64;
        let Some(before) = self.source.stamp else { return Ok(()) };
        if !self.left.is_empty() {
            self.copied.add(piece);
            return Ok(());
        }
        // After the last read, and before its bytes can complete the response.
        let is_all_copied =
            self.part.start + self.copied.length + piece.len() as u64 == self.part.end;
        match self.judge(before, Stamp::of(&self.source.file.metadata()?), is_all_copied) {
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

    fn judge(&self, before: Stamp, now: Stamp, is_all_copied: bool) -> Verdict {
        let has_grown = self.source.is_log && now.length > before.length;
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
        reading.found.add(read_some(&self.source.file, left, most, out)?);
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

    fn skips_output(&self) -> bool {
        self.uses_sendfile && self.direct_bytes() > 0
    }

    fn send(&mut self, to: &mut Transport) -> io::Result<Option<usize>> {
        let most = self.direct_bytes().min(DIRECT_PIECE_BYTES);
        match send_file(to, &self.source.file, self.left.start, most as usize) {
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
