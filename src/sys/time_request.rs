//! Asking a supervisor for more time, even while the loop is blocked.
//!
//! The request counts only once the supervisor has begun to stop us, so it is repeated from inside
//! the handler of SIGTERM. There it may take no lock and allocate nothing.

use std::io::{self, Cursor, Write};
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use signal_hook::{SigId, low_level};

use super::monotonic_nanos;

const MAX_MESSAGE_BYTES: usize = 64;

pub(crate) struct TimeRequest {
    /// In microseconds on the monotonic clock. A time in the past asks for nothing.
    until: Arc<AtomicU64>,
    action: SigId,
}

impl TimeRequest {
    /// On SIGTERM it will send `key=MICROSECONDS` to `address`.
    pub fn new(address: SocketAddr, key: &'static str) -> io::Result<TimeRequest> {
        let (socket, until) = (UnixDatagram::unbound()?, Arc::new(AtomicU64::new(0)));
        socket.set_nonblocking(true)?;
        let shared = until.clone();
        let send = move || {
            let Some(micros) = micros_until(&shared) else { return };
            let mut message = Cursor::new([0; MAX_MESSAGE_BYTES]);
            // There is nobody to tell of a failure, and a loop that runs will ask again.
            let _ = write!(message, "{key}={micros}");
            let _ =
                socket.send_to_addr(&message.get_ref()[..message.position() as usize], &address);
        };
        // SAFETY: `send` uses only an atomic, the stack and bare system calls.
        let action = unsafe { low_level::register(libc::SIGTERM, send) }?;
        Ok(TimeRequest { until, action })
    }

    /// How long from now we need, if at all.
    pub fn set(&self, time: Option<Duration>) {
        self.until.store(time.map_or(0, |time| now() + time.as_micros() as u64), SeqCst);
    }

    pub fn micros_left(&self) -> Option<u64> {
        micros_until(&self.until)
    }
}

impl Drop for TimeRequest {
    fn drop(&mut self) {
        low_level::unregister(self.action);
    }
}

fn micros_until(until: &AtomicU64) -> Option<u64> {
    until.load(SeqCst).checked_sub(now())
}

fn now() -> u64 {
    monotonic_nanos() / 1000
}
