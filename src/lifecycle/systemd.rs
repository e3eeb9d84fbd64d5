//! systemd's two protocols: sockets that it passes in, and notifications that we send back.
//!
//! See sd_listen_fds(3) and sd_notify(3). Neither needs a library.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::Range;
use std::os::fd::RawFd;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process;
use std::time::{Duration, Instant};

use crate::Loop;
use crate::proto::syntax::decimal;
use crate::sys::TimeRequest;
use crate::sys::inherit::{is_passed_listener, take_variable};

const FIRST_PASSED: RawFd = 3;

/// How long a notification may hold up the loop while the manager's queue is full.
const SEND_TIMEOUT: Duration = Duration::from_millis(250);

/// Puts off both the SIGKILL that ends a stop, and systemd's own watchdog. It never shortens either.
const EXTEND_TIMEOUT: &str = "EXTEND_TIMEOUT_USEC";

/// The sockets that were passed to this process, if any.
///
/// systemd names the process in `LISTEN_PID`. systemfd may not, so that a tool such as cargo can
/// stand in between. `LISTEN_FDS` alone may also be a leftover, so then the descriptors must bear
/// it out.
pub(super) fn take_passed_descriptors(lp: &mut Loop) -> io::Result<Range<RawFd>> {
    let (pid, count) = (take_variable("LISTEN_PID"), take_variable("LISTEN_FDS"));
    take_variable("LISTEN_FDNAMES");
    let Some(count) = count else { return Ok(0..0) };
    let end = |count: u64| FIRST_PASSED.saturating_add(count.try_into().unwrap_or(RawFd::MAX));
    let passed = number(&count).map(|count| FIRST_PASSED..end(count));
    let why_not = match (pid, passed) {
        (Some(pid), _) if !is_our_pid(&pid) => {
            "LISTEN_PID names another process; if that is a script, have it `exec` this one"
        }
        (Some(_), None) => return Err(io::Error::other("LISTEN_FDS is not a number")),
        (Some(_), Some(passed)) => return Ok(passed),
        (None, Some(passed)) if passed.clone().all(is_passed_listener) => return Ok(passed),
        (None, _) => "this process was not passed that many listening sockets",
    };
    // The program may have yet to install its logger.
    lp.set_immediate(move |_| log::warn!("ignoring LISTEN_FDS={count:?}: {why_not}"));
    Ok(0..0)
}

pub(super) struct Notifier {
    socket: OsString,
    watchdog_micros: Option<u64>,
    /// Made on first use.
    time_request: OnceCell<io::Result<TimeRequest>>,
}

impl Notifier {
    /// `None` if no manager is listening.
    pub fn take_from_env() -> Option<Notifier> {
        let socket = take_variable("NOTIFY_SOCKET")?;
        let is_ours = take_variable("WATCHDOG_PID").is_none_or(|pid| is_our_pid(&pid));
        let period = take_variable("WATCHDOG_USEC").and_then(|micros| number(&micros));
        let watchdog_micros = period.filter(|&micros| is_ours && micros > 0);
        Some(Notifier { socket, watchdog_micros, time_request: OnceCell::new() })
    }

    /// Puts back for a successor what [`take_from_env`](Self::take_from_env) took.
    #[cfg(feature = "restart")]
    pub fn pass_on(&self, successor: &mut std::process::Command) {
        successor.env("NOTIFY_SOCKET", &self.socket);
        successor.envs(self.watchdog_micros.map(|micros| ("WATCHDOG_USEC", micros.to_string())));
    }

    pub fn ping_interval(&self) -> Option<Duration> {
        self.watchdog_micros.map(|micros| Duration::from_micros(micros.div_ceil(2)))
    }

    /// Sets how long from now this process needs, if that may be more than its unit allows.
    pub fn set_time_needed(&self, time: Option<Duration>) {
        let new = || TimeRequest::new(self.address()?, EXTEND_TIMEOUT);
        match self.time_request.get_or_init(new) {
            Ok(request) => request.set(time),
            Err(error) => log::warn!("cannot ask systemd for more time: {error}"),
        }
    }

    /// The message that asks for that time.
    pub fn time_request(&self) -> Option<String> {
        let micros = self.time_request.get()?.as_ref().ok()?.micros_left()?;
        Some(format!("{EXTEND_TIMEOUT}={micros}"))
    }

    /// `message` is lines of `KEY=value`.
    pub fn send(&self, message: &str) {
        let send = |time_left| {
            let socket = UnixDatagram::unbound()?;
            socket.set_write_timeout(Some(time_left))?;
            socket.send_to_addr(message.as_bytes(), &self.address()?)
        };
        if let Err(error) = despite_signals(SEND_TIMEOUT, send) {
            log::warn!("cannot send {message:?} to NOTIFY_SOCKET: {error}");
        }
    }

    fn address(&self) -> io::Result<SocketAddr> {
        #[cfg(target_os = "linux")]
        if let Some(name) = self.socket.as_encoded_bytes().strip_prefix(b"@") {
            use std::os::linux::net::SocketAddrExt;
            return SocketAddr::from_abstract_name(name);
        }
        SocketAddr::from_pathname(&self.socket)
    }
}

/// A signal ends a send that has a timeout, even under `SA_RESTART`. Nothing has been sent then,
/// so `send` is called again with what is left of `bound`.
fn despite_signals(
    bound: Duration,
    mut send: impl FnMut(Duration) -> io::Result<usize>,
) -> io::Result<usize> {
    let (began, mut time_left) = (Instant::now(), bound);
    while !time_left.is_zero() {
        match send(time_left) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
        time_left = bound.saturating_sub(began.elapsed());
    }
    Err(io::ErrorKind::TimedOut.into())
}

fn number(text: &OsStr) -> Option<u64> {
    decimal(text.as_encoded_bytes().trim_ascii())
}

fn is_our_pid(text: &OsStr) -> bool {
    number(text) == Some(process::id().into())
}

#[cfg(test)]
mod tests {
    use io::ErrorKind::{Interrupted, NotFound, TimedOut};

    use super::*;

    #[test]
    fn a_send_is_repeated_after_a_signal_and_after_nothing_else() {
        for last in [Ok(7), Err(NotFound)] {
            let mut results = [Err(Interrupted), Err(Interrupted), last].into_iter();
            let sent = despite_signals(Duration::MAX, |_| Ok(results.next().unwrap()?));
            assert_eq!(sent.map_err(|error| error.kind()), last);
        }
    }

    #[test]
    fn endless_signals_do_not_stretch_the_bound() {
        let sent = despite_signals(Duration::from_millis(1), |_| Err(Interrupted.into()));
        assert_eq!(sent.unwrap_err().kind(), TimedOut);
    }
}
