//! Writing to a descriptor as fast as it takes bytes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::rc::Rc;

use mio::Interest;

use super::waker::waker;
use crate::stream::{Flow, Sink, Writable};
use crate::{BodyReader, HttpError, Loop};

impl Writable {
    /// Takes over `fd`, and keeps the loop alive until it closes.
    /// Its queue counts toward a server's memory bound only if it is piped from or to a client.
    ///
    /// # Errors
    /// As for [`Loop::watch`].
    #[track_caller]
    pub fn new(lp: &mut Loop, fd: impl Into<OwnedFd>) -> io::Result<Writable> {
        let (place, wake) = waker(lp);
        let (sink, stream) = Sink::new(lp.callback_queue(), wake);
        let sink = Rc::new(sink);
        let (ours, file) = (sink.clone(), File::from(fd.into()));
        let source = lp.watch(file, Interest::WRITABLE, move |lp, source, file, _| {
            match (ours.write_to(lp, file), ours.flow()) {
                (Err(error), _) => ours.close(Err(error)),
                (Ok(true), Flow::Ended | Flow::Dropped) => ours.close(Ok(())),
                (_, Flow::Aborted) => ours.close(Err(ErrorKind::ConnectionAborted.into())),
                _ => {}
            }
            if ours.is_closed() {
                lp.destroy(source);
            }
        })?;
        place.set(Some(source));
        sink.set_handle(source);
        Ok(stream)
    }

    /// [Pipes](crate::stream::Readable::pipe) `upload` here: a request's body, one file of a form, or a
    /// form that has only one. If this stream fails, the rest of the upload is discarded.
    ///
    /// If the upload is cut short, it calls `on_incomplete` and does **not** close, since a child
    /// process would take that for the end of a whole upload. Kill the child there. For a program
    /// that must never see a part of an upload, use [`spool`](super::spool).
    pub fn pipe_from(
        &self,
        upload: impl Into<BodyReader>,
        on_incomplete: impl FnOnce(&mut Loop, HttpError) + 'static,
    ) {
        let (upload, stream) = (upload.into(), self.clone());
        upload.pipe_with(self, |_, to, data| _ = to.write(data));
        upload.on_end(move |lp, ended| match ended {
            Ok(()) => stream.end(),
            Err(error) => on_incomplete(lp, error),
        });
    }
}
