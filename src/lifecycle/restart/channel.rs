//! One end of the socket pair between two generations, on the loop.

use std::io;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use mio::Interest;

use crate::{IoSource, Loop};

/// The loop has a copy of the socket, which it closes some time
/// after [`source`](Self::source) is destroyed.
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
        socket.set_nonblocking(true)?;
        let copy = mio::net::UnixStream::from_std(socket.try_clone()?);
        let source = lp.register(copy, Interest::READABLE, move |lp, _, _, _| on_input(lp))?;
        lp.set_label(source, "the hot restart's channel");
        lp.unref(source);
        Ok(Channel { socket: Rc::new(socket), source })
    }
}
