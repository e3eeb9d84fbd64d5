//! What the async twins share: the settings, the listener, the signals and the routes.
//!
//! Each reads `PORT`, `DRAIN_DELAY_MS` and `SHUTDOWN_TIMEOUT_MS`, ends with the graceful shutdown
//! that its library provides, and exits with 1 if that takes too long.

#[cfg(feature = "axum")]
pub mod axum_routes;
#[cfg(feature = "full")]
pub mod full;
pub mod hyper_routes;
pub mod hyper_server;
#[cfg(feature = "lossless")]
pub mod lossless;

use std::convert::Infallible;
use std::env::{self, VarError};
use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::sleep;

/// The largest request body, as in lastcall.
pub const MAX_BODY_BYTES: usize = 8 << 20;
/// How long `/slow` takes without `?ms=`.
pub const DEFAULT_SLOW_MS: u64 = 1500;
const BACKLOG: u32 = 4096;

static DRAINING: AtomicBool = AtomicBool::new(false);
static STOP_ACCEPTING: Notify = Notify::const_new();

/// Reads an environment variable that holds a number.
pub fn setting<T: FromStr>(name: &str, default: T) -> io::Result<T> {
    let invalid = || io::Error::other(format!("{name} must be a whole number in range"));
    match env::var(name) {
        Ok(text) => text.trim().parse().map_err(|_| invalid()),
        Err(VarError::NotPresent) => Ok(default),
        Err(VarError::NotUnicode(_)) => Err(invalid()),
    }
}

/// Reads an environment variable that holds milliseconds.
pub fn duration(name: &str, default_ms: u64) -> io::Result<Duration> {
    setting(name, default_ms).map(Duration::from_millis)
}

/// The patterns of as many more routes as `ROUTES` asks for, to measure a large table.
pub fn extra_routes() -> io::Result<impl Iterator<Item = String>> {
    Ok((0..setting("ROUTES", 0u32)?).map(|number| format!("/api/v1/resource{number}/{{id}}")))
}

/// Listens on `PORT` of 127.0.0.1, and prints the address.
pub fn listen() -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this, which saves a system call on each.
    socket.set_nodelay(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, setting("PORT", 3800)?).into())?;
    let listener = socket.listen(BACKLOG)?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(listener)
}

/// Whether a signal has come. `/readyz` answers 503 from then on.
pub fn is_draining() -> bool {
    DRAINING.load(Ordering::Relaxed)
}

/// Completes `DRAIN_DELAY_MS` after the signal, when the server's own shutdown should begin.
pub async fn stop_accepting() {
    STOP_ACCEPTING.notified().await;
}

/// The parts of a shutdown that hyper and axum leave to the application.
pub struct Shutdown {
    terminate: Signal,
    interrupt: Signal,
    drain_delay: Duration,
    timeout: Duration,
}

impl Shutdown {
    /// Call this before listening, so that no client meets a server that a signal would kill.
    pub fn from_env() -> io::Result<Shutdown> {
        Ok(Shutdown {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            drain_delay: duration("DRAIN_DELAY_MS", 0)?,
            timeout: duration("SHUTDOWN_TIMEOUT_MS", 8000)?,
        })
    }

    /// Runs `server` until it has drained (exit code 0) or the time is up (1).
    pub async fn supervise(
        self,
        server: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> io::Result<ExitCode> {
        // A task of its own, so that a new connection does not poll the signals as well.
        let server = tokio::spawn(server);
        tokio::select! {
            drained = server => drained?.map(|()| ExitCode::SUCCESS),
            () = self.out_of_time() => {
                eprintln!("out of time: forcing the exit");
                Ok(ExitCode::FAILURE)
            }
        }
    }

    async fn out_of_time(mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
        DRAINING.store(true, Ordering::Relaxed);
        tokio::spawn(async move {
            // Even a sleep of zero waits for the timer's next tick.
            if !self.drain_delay.is_zero() {
                sleep(self.drain_delay).await;
            }
            STOP_ACCEPTING.notify_one();
        });
        sleep(self.timeout).await;
    }
}

/// A body of this many `x`s, lent from one static chunk as the client reads them.
pub struct Filler(pub u64);

static CHUNK: [u8; 64 << 10] = [b'x'; 64 << 10];

impl Body for Filler {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.0.min(CHUNK.len() as u64);
        self.0 -= length;
        let chunk = Bytes::from_static(&CHUNK[..length as usize]);
        Poll::Ready((length > 0).then(|| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.0 == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0)
    }
}
