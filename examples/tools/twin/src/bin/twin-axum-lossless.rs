//! `twin-axum` with a shutdown that loses no request. `docs/drill.md` explains it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;
use std::time::Duration;

use axum::middleware::map_response;
use axum::response::Response;
use axum::serve::ListenerExt;
use tokio::sync::Notify;
use tokio::time::timeout;
use twin::lossless::{close_if_draining, grace, refuse_new_connections};
use twin::{Shutdown, axum_routes, stop_accepting};

static ACCEPTED: Notify = Notify::const_new();

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let (shutdown, routes, grace) = (Shutdown::from_env()?, axum_routes::router()?, grace()?);
    let listener = twin::listen()?;

    let routes = routes.layer(map_response(async |res: Response| close_if_draining(res)));
    // axum takes the listener, so keep a second descriptor for the same socket.
    let socket = listener.as_fd().try_clone_to_owned()?;
    let listener = listener.tap_io(|_| ACCEPTED.notify_one());
    let server = axum::serve(listener, routes).with_graceful_shutdown(last_call(socket, grace));

    shutdown.supervise(server.into_future()).await
}

/// axum goes on accepting until this returns.
async fn last_call(socket: OwnedFd, grace: Duration) {
    stop_accepting().await;
    match refuse_new_connections(&socket) {
        Ok(()) => while timeout(grace, ACCEPTED.notified()).await.is_ok() {},
        Err(error) => eprintln!("cannot refuse new connections, so some may be reset: {error}"),
    }
}
