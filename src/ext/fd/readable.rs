//! Reading a descriptor as its bytes come.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use mio::Interest;

use super::lines::Lines;
use super::state::State;
use crate::net::unless_blocked;
use crate::{Loop, Ready};

/// One read, which is also a stream's share of one turn.
const PIECE_BYTES: usize = 32 * 1024;

/// The most that Linux lets a pipe hold, unless root raises it.
const LARGEST_PIPE_BYTES: usize = 1 << 20;

type Callback = Box<dyn FnMut(&mut Loop, &Readable, &[u8])>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Pieces,
    Lines,
    /// They are read all the same, and thrown away.
    Nothing,
}

/// Gives a listener what a descriptor has to read. Clones are the same stream.
///
/// Nothing is read until it has a listener, or while it is paused, so the writer has to wait. It
/// keeps the loop alive until it ends. If it has no listener, dropping the last clone ends it.
#[derive(Clone)]
pub struct Readable(Rc<Shared>);

/// No cell is borrowed while application code runs.
struct Shared {
    state: State,
    listener: RefCell<Option<Callback>>,
    /// `None` until someone listens.
    wanted: Cell<Option<Wanted>>,
    is_paused: Cell<bool>,
    /// Once this is set, it reads at most so much more, and does not wait for it.
    bytes_left: Cell<Option<usize>>,
}

impl Readable {
    /// Takes over `fd`.
    ///
    /// # Errors
    /// As for [`Loop::watch`].
    #[track_caller]
    pub fn new(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<Readable> {
        let stream = Readable(Rc::new(Shared {
            state: State::new(lp),
            listener: RefCell::new(None),
            wanted: Cell::new(None),
            is_paused: Cell::new(false),
            bytes_left: Cell::new(None),
        }));
        let file = File::from(fd.into());
        let mut reader = Reader::new(stream.clone(), &file);
        let on_ready = move |lp: &mut Loop, _, file: &mut File, it| reader.on_ready(lp, file, it);
        let source = lp.watch(file, Interest::READABLE, on_ready)?;
        stream.0.state.source.get_or_init(|| source);
        Ok(stream)
    }

    /// Calls `listener` with each piece, in place of any earlier listener for pieces or lines.
    pub fn on_data(&self, listener: impl FnMut(&mut Loop, &Readable, &[u8]) + 'static) {
        self.listen(Wanted::Pieces, listener);
    }

    /// Like [`on_data`](Self::on_data), with each line, less its LF, CRLF or lone CR.
    ///
    /// The last line needs no ending, and one over 64 KiB comes in parts. Bytes that are not UTF-8
    /// become U+FFFD.
    pub fn on_line(&self, mut listener: impl FnMut(&mut Loop, &Readable, &str) + 'static) {
        self.listen(Wanted::Lines, move |lp, stream, line| {
            listener(lp, stream, &String::from_utf8_lossy(line));
        });
    }

    /// Calls `listener` once, after the last piece, with the error if a read failed. It does not
    /// start the flow.
    pub fn on_end(&self, listener: impl FnOnce(&mut Loop, io::Result<()>) + 'static) {
        self.0.state.on_close(listener);
    }

    /// Stops the pieces or lines at once.
    pub fn pause(&self) {
        self.0.is_paused.set(true);
    }

    /// Lets them flow again.
    pub fn resume(&self) {
        self.0.is_paused.set(false);
        self.0.state.wake();
    }

    /// Ends the stream now, and closes the descriptor. What is unread is lost.
    pub fn destroy(&self) {
        self.close(Ok(()));
    }

    /// Stops it from keeping the loop alive.
    pub fn unref(&self, lp: &mut Loop) {
        self.0.state.set_referenced(lp, false);
    }

    /// Undoes [`unref`](Self::unref).
    #[doc(alias = "ref")]
    pub fn add_ref(&self, lp: &mut Loop) {
        self.0.state.set_referenced(lp, true);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.state.is_closed()
    }

    pub(crate) fn discard_if_unheard(&self) {
        if self.0.wanted.get().is_none() {
            self.discard();
        }
    }

    /// Ends it after what is in the pipe now, even if a writer is left.
    pub(crate) fn end_when_empty(&self) {
        self.0.bytes_left.set(self.0.bytes_left.get().or(Some(LARGEST_PIPE_BYTES)));
        self.0.state.wake();
    }

    fn discard(&self) {
        self.listen(Wanted::Nothing, |_, _, _| {});
        self.resume();
    }

    /// Ends it if nobody listens, and nobody can: `ours` is how many clones are not the application's.
    fn end_if_abandoned(&self, ours: usize) {
        let is_heard = matches!(self.0.wanted.get(), Some(Wanted::Pieces | Wanted::Lines));
        if Rc::strong_count(&self.0) == ours && !is_heard {
            self.destroy();
        }
    }

    fn listen(&self, wanted: Wanted, mut call: impl FnMut(&mut Loop, &Readable, &[u8]) + 'static) {
        if self.has_ended() {
            return;
        }
        let domain = self.0.state.callbacks.domain();
        self.0.wanted.set(Some(wanted));
        self.0.listener.replace(Some(Box::new(move |lp, stream, data| {
            domain.enter(lp);
            call(lp, stream, data);
        })));
        self.0.state.wake();
    }

    fn is_flowing(&self) -> bool {
        self.0.wanted.get().is_some() && !self.0.is_paused.get() && !self.has_ended()
    }

    fn deliver(&self, lp: &mut Loop, data: &[u8]) {
        let Some(mut listener) = self.0.listener.take() else { return };
        if lp.protect(|lp| listener(lp, self, data)).is_none() {
            // Closing would kill a child process with SIGPIPE, and not reading would block it.
            self.discard();
            drop(listener);
            // This one is the `Reader`'s.
            self.end_if_abandoned(1);
        } else if !self.has_ended() && self.0.listener.borrow().is_none() {
            self.0.listener.replace(Some(listener));
        }
    }

    fn close(&self, result: io::Result<()>) {
        self.0.state.close(result);
        // It may hold a clone, which holds it.
        drop(self.0.listener.take());
    }
}

impl Drop for Readable {
    fn drop(&mut self) {
        // This one, and the `Reader`'s.
        self.end_if_abandoned(2);
    }
}

impl fmt::Debug for Readable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readable").field("is_flowing", &self.is_flowing()).finish()
    }
}

/// The loop's side of a [`Readable`].
struct Reader {
    stream: Readable,
    /// What was read and not delivered before a pause.
    unread: Vec<u8>,
    lines: Lines,
    /// A terminal that is set not to wait (`VMIN` 0) reads as empty whenever it has nothing, so that
    /// is its end only once it has hung up.
    is_live_terminal: bool,
}

impl Reader {
    fn new(stream: Readable, file: &File) -> Reader {
        let is_live_terminal = file.is_terminal();
        Reader { stream, unread: Vec::new(), lines: Lines::default(), is_live_terminal }
    }

    fn on_ready(&mut self, lp: &mut Loop, file: &mut File, ready: Ready) {
        self.stream.0.state.woke();
        self.is_live_terminal &= !ready.hung_up;
        let unread = std::mem::take(&mut self.unread);
        self.deliver(lp, &unread);
        if !self.stream.is_flowing() {
            return;
        }
        let mut piece = [0; PIECE_BYTES];
        match self.read(file, &mut piece) {
            Ok(None) => {}
            Ok(Some(0)) => self.end(lp, Ok(())),
            Err(error) => self.end(lp, Err(error)),
            Ok(Some(count)) => {
                self.deliver(lp, &piece[..count]);
                // There may be more, for which no event will come.
                self.stream.0.state.wake();
            }
        }
    }

    /// `None` means nothing for now, and 0 the end.
    fn read(&self, file: &mut File, piece: &mut [u8]) -> io::Result<Option<usize>> {
        let bytes_left = &self.stream.0.bytes_left;
        let Some(left) = bytes_left.get() else {
            let count = unless_blocked(file.read(piece))?;
            return Ok(count.filter(|&count| count > 0 || !self.is_live_terminal));
        };
        let count = unless_blocked(file.take(left as u64).read(piece))?.unwrap_or(0);
        bytes_left.set(Some(left - count));
        Ok(Some(count))
    }

    fn deliver(&mut self, lp: &mut Loop, mut input: &[u8]) {
        while !input.is_empty() && self.stream.is_flowing() {
            if self.stream.0.wanted.get() != Some(Wanted::Lines) {
                self.stream.deliver(lp, std::mem::take(&mut input));
            } else if let Some(line) = self.lines.next(&mut input) {
                self.stream.deliver(lp, &line);
            }
        }
        self.unread = input.to_vec();
    }

    fn end(&mut self, lp: &mut Loop, result: io::Result<()>) {
        if let Some(line) = self.lines.rest() {
            self.stream.deliver(lp, &line);
        }
        self.stream.close(result);
    }
}
