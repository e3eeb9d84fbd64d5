//! The parts of a lossless shutdown that hyper and axum share. `docs/drill.md` explains them.

use std::io;
use std::num::NonZeroU32;
use std::os::fd::AsFd;
use std::time::Duration;

use hyper::Response;
use hyper::header::{CONNECTION, HeaderValue};
use socket2::SockRef;

use crate::is_draining;

/// How long a handshake or a request may be on its way. The name and the default are lastcall's.
pub fn grace() -> io::Result<Duration> {
    crate::duration("IDLE_GRACE_MS", 250)
}

/// Refuses new clients but, unlike closing, keeps those that the kernel has already let in.
///
/// On Linux this is `SO_BINDTOIFINDEX`, for IPv6 too.
pub fn refuse_new_connections(listener: &impl AsFd) -> io::Result<()> {
    const NO_SUCH_INTERFACE: Option<NonZeroU32> = NonZeroU32::new(i32::MAX as u32);
    SockRef::from(listener).bind_device_by_index_v4(NO_SUCH_INTERFACE)
}

/// After the signal, tells the client to send nothing more on this connection.
pub fn close_if_draining<B>(mut response: Response<B>) -> Response<B> {
    if is_draining() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
