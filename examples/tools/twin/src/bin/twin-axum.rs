//! The lastcall binary's routes on axum, as its docs teach. Compare `examples/graceful.rs`.

use std::io;
use std::process::ExitCode;

use twin::{Shutdown, axum_routes};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let (shutdown, routes) = (Shutdown::from_env()?, axum_routes::router()?);
    // Stops accepting, closes idle connections, and returns when the last request is done.
    let server =
        axum::serve(twin::listen()?, routes).with_graceful_shutdown(twin::stop_accepting());
    shutdown.supervise(server.into_future()).await
}
