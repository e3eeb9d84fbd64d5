//! The application's own sockets, devices and other sources of I/O.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::handles::handle_id;
use super::{Domain, Loop, Ready, Source, Watch};
use crate::sys;

handle_id! {
    /// The id of a source given to [`Loop::register`] or [`Loop::watch`].
    IoSource
}

struct Registered<S, F> {
    id: IoSource,
    watch: Watch,
    source: S,
    callback: F,
    domain: Domain,
}

impl<S, F> Source for Registered<S, F>
where
    S: mio::event::Source,
    F: FnMut(&mut Loop, IoSource, &mut S, Ready),
{
    fn on_ready(&mut self, lp: &mut Loop, _part: u32, ready: Ready) {
        lp.protect(|lp| {
            self.domain.enter(lp);
            (self.callback)(lp, self.id, &mut self.source, ready);
        });
    }

    fn on_close(mut self: Box<Self>, lp: &mut Loop) {
        // Fails only if the descriptor is gone already, and the registration with it.
        let _ = lp.poller.registry().deregister(&mut self.source);
        lp.poller.unwatch(self.watch);
    }
}

/// Makes any descriptor a mio source.
struct Descriptor<D>(D);

impl<D: AsFd> mio::event::Source for Descriptor<D> {
    fn register(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_fd().as_raw_fd()).register(poll, token, interest)
    }

    fn reregister(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_fd().as_raw_fd()).reregister(poll, token, interest)
    }

    fn deregister(&mut self, poll: &Registry) -> io::Result<()> {
        SourceFd(&self.0.as_fd().as_raw_fd()).deregister(poll)
    }
}

impl Loop {
    /// Calls `callback` whenever `source` becomes ready. The loop owns the source until
    /// [`destroy`](Self::destroy) deregisters and drops it.
    ///
    /// The source must be non-blocking. Events are edge-triggered: read or write until
    /// `WouldBlock`, or call [`resume`](Self::resume), or no further event is promised.
    ///
    /// ```
    /// use std::io::{Read, Write};
    /// use lastcall::Loop;
    /// use lastcall::mio::{Interest, net::UnixStream};
    ///
    /// let mut lp = Loop::new()?;
    /// let (ours, mut theirs) = UnixStream::pair()?;
    /// lp.register(ours, Interest::READABLE, |lp, id, socket, _ready| {
    ///     if socket.read(&mut [0; 16]).is_ok() {
    ///         lp.destroy(id);
    ///     }
    /// })?;
    /// theirs.write_all(b"hello")?;
    /// lp.run()?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[track_caller]
    pub fn register<S: mio::event::Source + 'static>(
        &mut self,
        mut source: S,
        interest: Interest,
        callback: impl FnMut(&mut Loop, IoSource, &mut S, Ready) + 'static,
    ) -> io::Result<IoSource> {
        let handle = self.add_source("I/O source", |lp, handle| {
            let watch = lp.poller.watch(&mut source, interest, (handle.0, 0))?;
            lp.share(handle, Rc::new(watch));
            Ok(Registered { id: IoSource(handle), watch, source, callback, domain: lp.domain() })
        });
        handle.map(IoSource)
    }

    /// Like [`register`](Self::register), for anything that has a descriptor: a GPIO line, an input
    /// device, a CAN socket. It makes the descriptor non-blocking, and with it any duplicates. For a
    /// stream of bytes, [`fd`](crate::fd) also does the reading and writing.
    ///
    /// ```no_run
    /// # #[cfg(target_os = "linux")] {
    /// use std::{fs::File, os::unix::fs::FileExt};
    /// use lastcall::{Loop, mio::Interest};
    ///
    /// let mut lp = Loop::new()?;
    /// let button = File::open("/sys/class/gpio/gpio17/value")?;
    /// lp.watch(button, Interest::PRIORITY, |_lp, _id, button, _ready| {
    ///     let mut level = [0];
    ///     if button.read_at(&mut level, 0).is_ok() {
    ///         println!("the button is at {}", char::from(level[0]));
    ///     }
    /// })?;
    /// # }
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the system cannot wait for this kind of descriptor, as Linux cannot for a regular file.
    #[track_caller]
    pub fn watch<D: AsFd + 'static>(
        &mut self,
        descriptor: D,
        interest: Interest,
        mut callback: impl FnMut(&mut Loop, IoSource, &mut D, Ready) + 'static,
    ) -> io::Result<IoSource> {
        sys::set_nonblocking(descriptor.as_fd())?;
        let source = self.register(Descriptor(descriptor), interest, move |lp, id, it, ready| {
            callback(lp, id, &mut it.0, ready);
        });
        source.map_err(|error| match error.kind() {
            // What epoll means by it.
            io::ErrorKind::PermissionDenied => io::Error::new(
                io::ErrorKind::Unsupported,
                "this descriptor cannot be watched: like a regular file, it is always ready",
            ),
            _ => error,
        })
    }

    /// Calls a source's callback in the poll phase, even if no event comes for it. Use it to stop
    /// early and give others their turn, or when there is something new to write.
    pub fn resume(&mut self, source: IoSource) {
        if let Some(&watch) = self.shared::<Watch>(source.0) {
            self.poller.resume(watch);
        }
    }
}
