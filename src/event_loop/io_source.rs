//! The application's own sockets, pipes and other mio sources.

use std::io;
use std::rc::Rc;

use mio::Interest;

use super::handles::handle_id;
use super::{Domain, Loop, Ready, Source, Watch};

handle_id! {
    /// The id of a source given to [`Loop::register`].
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

    /// Calls a source's callback in the poll phase, even if no event comes for it. Use it to stop
    /// early and give others their turn, or when there is something new to write.
    pub fn resume(&mut self, source: IoSource) {
        if let Some(&watch) = self.shared::<Watch>(source.0) {
            self.poller.resume(watch);
        }
    }
}
