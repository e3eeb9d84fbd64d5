//! One end of the socket pair between two generations, on the loop.

use std::io;
use std::os::fd::AsRawFd;
use std::rc::Rc;

use mio::event::Source;
use mio::net::UnixStream;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use crate::{IoSource, Loop};

/// The loop closes the socket some time after [`source`](Self::source) is destroyed.
#[derive(Clone)]
pub(super) struct Channel {
    pub socket: Rc<UnixStream>,
    pub source: IoSource,
}

impl Channel {
    /// It does not keep the loop alive.
    pub fn open(
        lp: &mut Loop,
        socket: UnixStream,
        on_input: Box<dyn Fn(&mut Loop)>,
    ) -> io::Result<Channel> {
        let socket = Rc::new(socket);
        let shared = Shared(socket.clone());
        let source = lp.register(shared, Interest::READABLE, move |lp, _, _, _| on_input(lp))?;
        lp.set_label(source, "the hot restart's channel");
        lp.unref(source);
        Ok(Channel { socket, source })
    }
}

/// Lets timers and signal listeners use a socket that the loop owns.
struct Shared(Rc<UnixStream>);

impl Source for Shared {
    fn register(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).register(poll, token, interest)
    }

    fn reregister(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).reregister(poll, token, interest)
    }

    fn deregister(&mut self, poll: &Registry) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).deregister(poll)
    }
}
