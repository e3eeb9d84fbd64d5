//! The settings and the accept loop of the hyper twins.

use std::error::Error;
use std::io;
use std::pin::pin;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioTimer;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

/// Any error, as hyper takes them.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// Out of descriptors, `accept` fails at once until some are freed.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

/// hyper with the settings in the environment. A timeout of 0 is off, and costs nothing.
///
/// `PIPELINE_FLUSH=1` makes hyper answer a batch of pipelined requests with one write. It is a
/// switch because it also makes hyper copy every body into its write buffer, which slows large ones.
pub fn builder(default_headers_timeout_ms: u64) -> io::Result<http1::Builder> {
    let mut http = http1::Builder::new();
    http.pipeline_flush(crate::setting("PIPELINE_FLUSH", 0u8)? != 0);
    let headers_timeout = crate::duration("HEADERS_TIMEOUT_MS", default_headers_timeout_ms)?;
    if !headers_timeout.is_zero() {
        http.timer(TokioTimer::new()).header_read_timeout(headers_timeout);
    }
    Ok(http)
}

/// The next connection. An error is one client's, or passes, so it is not the server's end.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => sleep(ACCEPT_RETRY).await,
        }
    }
}

/// Gives each new connection to `serve`, until it is time to [stop](crate::stop_accepting).
pub async fn accept_until_stopped(listener: &TcpListener, serve: impl Fn(TcpStream)) {
    let mut stop = pin!(crate::stop_accepting());
    loop {
        tokio::select! {
            stream = accept(listener) => serve(stream),
            () = &mut stop => break,
        }
    }
}
