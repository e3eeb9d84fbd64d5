//! The lastcall binary's routes on plain hyper, tuned for speed. Compare `examples/graceful.rs`.
//!
//! Unlike lastcall it has no timeouts and spends nothing on them, unless `HEADERS_TIMEOUT_MS` turns
//! on the one that hyper offers.

use std::io;
use std::process::ExitCode;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use twin::Shutdown;
use twin::hyper_routes::route;
use twin::hyper_server::{accept_until_stopped, builder};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let (shutdown, http) = (Shutdown::from_env()?, builder(0)?);
    shutdown.supervise(run(twin::listen()?, http)).await
}

async fn run(listener: TcpListener, http: http1::Builder) -> io::Result<()> {
    let connections = GracefulShutdown::new();
    let serve = |stream| {
        let connection = http.serve_connection(TokioIo::new(stream), service_fn(route));
        tokio::spawn(connections.watch(connection));
    };
    accept_until_stopped(&listener, serve).await;
    drop(listener);
    // Closes idle connections, and returns when the last request is done.
    connections.shutdown().await;
    Ok(())
}
