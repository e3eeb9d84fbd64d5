//! hyper with a router and timeouts, so that it does the work that lastcall does for a request.

use std::io;
use std::process::ExitCode;

use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use twin::Shutdown;
use twin::full::{App, with_write_timeout};
use twin::hyper_server::accept_until_stopped;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let (shutdown, app) = (Shutdown::from_env()?, App::from_env()?);
    shutdown.supervise(run(twin::listen()?, app)).await
}

async fn run(listener: TcpListener, app: &'static App) -> io::Result<()> {
    let connections = GracefulShutdown::new();
    let serve = |stream| {
        let stream = TokioIo::new(with_write_timeout(stream));
        let connection = app.http.serve_connection(stream, service_fn(|req| app.respond(req)));
        tokio::spawn(connections.watch(connection));
    };
    accept_until_stopped(&listener, serve).await;
    drop(listener);
    app.end_streams();
    connections.shutdown().await;
    Ok(())
}
