//! Reading a descriptor as its bytes come.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::rc::Rc;

use mio::Interest;

use super::waker::waker;
use crate::sockets::unless_blocked;
use crate::stream::{Feed, Readable, with_read_buffer};
use crate::wait::Latch;
use crate::{IoSource, Loop};

/// One read, which is also a stream's share of one turn.
const PIECE_BYTES: usize = 32 * 1024;

/// The most that Linux lets a pipe hold, unless root raises it.
const LARGEST_PIPE_BYTES: usize = 1 << 20;

impl Readable {
    /// Takes over `fd`. Until it ends it keeps the loop alive, and holds a shutdown's drain, so that its
    /// bytes never meet a closed resource. End it [when the drain begins](crate::Lifecycle::on_drain), or
    /// [`unref`](Self::unref) it.
    ///
    /// A piece has up to 32 KiB. A terminal's stream ends when it hangs up, and not at Ctrl-D.
    ///
    /// A listener that panics is removed, and input is discarded until there is another. If no clone is
    /// left to give it one, the stream closes. So under `PanicPolicy::FailRequest` a request's own port
    /// closes and its child still finishes, though an upload that is still arriving ends.
    ///
    /// # Errors
    /// As for [`Loop::watch`].
    #[track_caller]
    pub fn new(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<Readable> {
        let (stream, source) = Readable::until(lp, fd, &Latch::new(lp.callback_queue()))?;
        lp.mark_as_work(source);
        Ok(stream)
    }

    /// Once `cut_off` opens, it ends after what is in the pipe, even if a writer is left.
    #[track_caller]
    pub(crate) fn until(
        lp: &mut Loop,
        fd: impl Into<OwnedFd>,
        cut_off: &Latch,
    ) -> io::Result<(Readable, IoSource)> {
        let (place, wake) = waker(lp);
        let (feed, stream) = Feed::new(lp.callback_queue(), wake);
        let (feed, file) = (Rc::new(feed), File::from(fd.into()));
        if !file.metadata()?.file_type().is_fifo() {
            feed.may_break_off();
        }
        let mut reader = Reader {
            feed: feed.clone(),
            cut_off: cut_off.clone(),
            bytes_left: LARGEST_PIPE_BYTES,
            is_live_terminal: file.is_terminal(),
        };
        let source = lp.watch(file, Interest::READABLE, move |lp, source, file, ready| {
            reader.is_live_terminal &= !ready.hung_up;
            with_read_buffer(|buffer| reader.on_ready(lp, source, file, buffer));
        })?;
        place.set(Some(source));
        feed.set_handle(source);
        cut_off.on_open(move |lp, ()| lp.resume(source));
        Ok((stream, source))
    }
}

struct Reader {
    feed: Rc<Feed>,
    cut_off: Latch,
    /// After the cut-off it reads at most so much more, and does not wait for it.
    bytes_left: usize,
    /// A terminal that is set not to wait (`VMIN` 0) reads as empty whenever it has nothing, so that
    /// is its end only once it has hung up.
    is_live_terminal: bool,
}

impl Reader {
    fn on_ready(&mut self, lp: &mut Loop, source: IoSource, file: &mut File, buffer: &mut [u8]) {
        let piece = &mut buffer[..self.feed.room(PIECE_BYTES)];
        match if piece.is_empty() { Ok(None) } else { self.read(file, piece) } {
            Ok(None) => {}
            Ok(Some(0)) => self.feed.end(Ok(())),
            Err(error) => self.feed.end(Err(error)),
            Ok(Some(count)) => {
                self.feed.push(lp, &piece[..count]);
                // There may be more, for which no event will come.
                lp.resume(source);
            }
        }
        if self.feed.is_closed() {
            lp.destroy(source);
        }
    }

    /// `None` means nothing for now, and 0 the end.
    fn read(&mut self, file: &mut File, piece: &mut [u8]) -> io::Result<Option<usize>> {
        if !self.cut_off.is_open() {
            let count = unless_blocked(file.read(piece))?;
            return Ok(count.filter(|&count| count > 0 || !self.is_live_terminal));
        }
        let count = unless_blocked(file.take(self.bytes_left as u64).read(piece))?.unwrap_or(0);
        self.bytes_left -= count;
        Ok(Some(count))
    }
}
