//! Writing to a descriptor as fast as it takes bytes.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;

use mio::Interest;

use super::Upload;
use super::state::State;
use crate::http::budget::free_if_empty;
use crate::net::{OutputQueue, unless_blocked};
use crate::{HttpError, Loop, WriteError};

/// A write is taken whole while less than this is waiting, and refused otherwise.
const HIGH_WATER_BYTES: usize = 64 * 1024;

type OnWritable = Box<dyn FnOnce(&mut Loop)>;

/// Queues bytes for a descriptor. Clones are the same stream.
///
/// It keeps the loop alive until it closes. Dropping the last clone [ends](Self::end) it.
#[derive(Clone)]
pub struct Writable(Rc<Shared>);

/// No cell is borrowed while application code runs.
struct Shared {
    state: State,
    waiting: RefCell<OutputQueue>,
    is_ending: Cell<bool>,
    on_writable: RefCell<Vec<OnWritable>>,
}

impl Writable {
    /// Takes over `fd`.
    ///
    /// # Errors
    /// As for [`Loop::watch`].
    #[track_caller]
    pub fn new(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<Writable> {
        let stream = Writable(Rc::new(Shared {
            state: State::new(lp),
            waiting: RefCell::default(),
            is_ending: Cell::new(false),
            on_writable: RefCell::default(),
        }));
        let (writer, file) = (stream.clone(), File::from(fd.into()));
        let source = lp.watch(file, Interest::WRITABLE, move |_, _, file, _| writer.send(file))?;
        stream.0.state.source.get_or_init(|| source);
        Ok(stream)
    }

    /// Queues all of `bytes`, or none of them.
    ///
    /// # Errors
    /// [`Full`](WriteError::Full) if 64 KiB are waiting already, and [`Closed`](WriteError::Closed)
    /// if it has ended or failed. A write that follows a true [`is_writable`](Self::is_writable)
    /// succeeds, whatever its size.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<(), WriteError> {
        if !self.is_writable() {
            return Err(if self.is_closed() { WriteError::Closed } else { WriteError::Full });
        }
        self.push(bytes.as_ref());
        Ok(())
    }

    /// Whether a write would be taken now.
    pub fn is_writable(&self) -> bool {
        !self.is_closed() && !self.is_full()
    }

    /// Whether it has ended or failed.
    pub fn is_closed(&self) -> bool {
        self.0.is_ending.get() || self.0.state.is_closed()
    }

    /// Calls `callback` once, when the stream has room or has closed. This is Node's `drain`.
    #[doc(alias = "drain")]
    pub fn on_writable(&self, callback: impl FnOnce(&mut Loop, &Writable) + 'static) {
        let (stream, domain) = (self.clone(), self.0.state.callbacks.domain());
        let wake = domain.bind_plain(move |lp| match stream.is_full() {
            // Another clone has used the room in the meantime.
            true => stream.on_writable(callback),
            false => callback(lp, &stream),
        });
        self.0.on_writable.borrow_mut().push(Box::new(wake));
        self.wake_writers();
    }

    /// Writes all of `upload`, no faster than the descriptor takes it, and [ends](Self::end) once the
    /// whole request has arrived. It sets `upload`'s listeners. If this stream fails, the rest of the
    /// upload is discarded.
    ///
    /// If the upload is cut short, it calls `on_incomplete` and does **not** end, since a child
    /// process would take that for the end of a whole upload. Kill the child there. For a program
    /// that must never see a part of an upload, use [`spool`](super::spool).
    pub fn pipe_from<U: Upload>(
        &self,
        upload: &U,
        on_incomplete: impl FnOnce(&mut Loop, HttpError) + 'static,
    ) {
        let (for_data, for_end) = (self.clone(), self.clone());
        let on_data = move |_: &mut Loop, upload: &U, data: &[u8]| {
            for_data.push(data);
            if for_data.is_full() {
                let upload = upload.clone();
                upload.pause();
                for_data.on_writable(move |_, _| upload.resume());
            }
        };
        upload.listen(on_data, move |lp, ended| match ended {
            Ok(()) => for_end.end(),
            Err(error) => on_incomplete(lp, error),
        });
    }

    /// Closes the descriptor once all that is queued has been written.
    pub fn end(&self) {
        self.0.is_ending.set(true);
        self.0.state.wake();
    }

    /// Closes the descriptor now. What is queued is lost.
    pub fn destroy(&self) {
        let lost = self.queued_bytes();
        self.close(match lost {
            0 => Ok(()),
            _ => Err(io::Error::new(io::ErrorKind::BrokenPipe, format!("{lost} bytes unwritten"))),
        });
    }

    /// Calls `listener` once the stream has closed: with `Ok` if the kernel took every byte, and
    /// otherwise with the reason, such as `BrokenPipe` when the reader has gone.
    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<()>) + 'static) {
        self.0.state.on_close(listener);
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

    /// Takes `bytes` even when full, so the caller must then pause their source.
    pub(crate) fn push(&self, bytes: &[u8]) {
        if !self.is_closed() {
            self.0.waiting.borrow_mut().buffer.extend_from_slice(bytes);
            self.0.state.wake();
        }
    }

    pub(crate) fn queued_bytes(&self) -> usize {
        self.0.waiting.borrow().len()
    }

    pub(crate) fn is_full(&self) -> bool {
        !self.0.waiting.borrow().has_room(HIGH_WATER_BYTES)
    }

    fn send(&self, file: &mut File) {
        self.0.state.woke();
        let written = unless_blocked(self.0.waiting.borrow_mut().write_all_to(file));
        match written {
            Ok(Some(_)) if self.0.is_ending.get() => self.close(Ok(())),
            Ok(_) => {
                free_if_empty(&mut self.0.waiting.borrow_mut().buffer);
                self.wake_writers();
            }
            Err(error) => self.close(Err(error)),
        }
    }

    fn close(&self, result: io::Result<()>) {
        self.0.state.close(result);
        self.0.waiting.take();
        self.wake_writers();
    }

    fn wake_writers(&self) {
        if !self.is_full() {
            self.0.on_writable.take().into_iter().for_each(|it| self.0.state.callbacks.defer(it));
        }
    }
}

impl Drop for Writable {
    fn drop(&mut self) {
        // The other one is the source's.
        if Rc::strong_count(&self.0) == 2 {
            self.end();
        }
    }
}

impl fmt::Debug for Writable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writable").field("is_writable", &self.is_writable()).finish()
    }
}
