//! `twin-hyper` with a shutdown that loses no request. `docs/drill.md` explains it.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::time::timeout;
use twin::Shutdown;
use twin::hyper_routes::route;
use twin::hyper_server::{accept, accept_until_stopped, builder};
use twin::lossless::{close_if_draining, grace, refuse_new_connections};

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let (shutdown, http, grace) = (Shutdown::from_env()?, builder(0)?, grace()?);
    shutdown.supervise(run(twin::listen()?, http, grace)).await
}

async fn run(listener: TcpListener, http: http1::Builder, grace: Duration) -> io::Result<()> {
    let connections = GracefulShutdown::new();
    let serve = |stream| {
        let service = service_fn(async |req| route(req).await.map(close_if_draining));
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    };
    accept_until_stopped(&listener, serve).await;

    match refuse_new_connections(&listener) {
        Ok(()) => {
            while let Ok(stream) = timeout(grace, accept(&listener)).await {
                serve(stream);
            }
        }
        Err(error) => eprintln!("cannot refuse new connections, so some may be reset: {error}"),
    }

    drop(listener);
    connections.shutdown().await;
    Ok(())
}
