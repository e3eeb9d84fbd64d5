//! The smallest hyper server with a graceful shutdown: the counterpart of `examples/hello.rs`.
//!
//! It uses nothing of this package's library, so that its size is only what such a program needs.

use std::convert::Infallible;
use std::env;
use std::error::Error;
use std::net::Ipv4Addr;

use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let port = env::var("PORT").map_or(Ok(3800), |text| text.trim().parse());
    let port = port.map_err(|_| "PORT must be a number from 0 to 65535")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let (http, connections) = (http1::Builder::new(), GracefulShutdown::new());
    loop {
        let (stream, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            _ = terminate.recv() => break,
        };
        stream.set_nodelay(true)?;
        let connection = http.serve_connection(TokioIo::new(stream), service_fn(route));
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    connections.shutdown().await;
    Ok(())
}

async fn route(req: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let path = req.uri().path();
    let (status, body) = match (req.method(), path.strip_prefix("/hello/")) {
        (&Method::GET, Some(name)) => (StatusCode::OK, format!("hello, {name}\n")),
        (&Method::GET, None) if path == "/" => (StatusCode::OK, "ok\n".to_owned()),
        _ => (StatusCode::NOT_FOUND, "not found\n".to_owned()),
    };
    let response = Response::builder().status(status);
    Ok(response.header(CONTENT_TYPE, "text/plain; charset=utf-8").body(body).expect("a valid head"))
}
