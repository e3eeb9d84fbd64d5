//! The job of `examples/hello.rs` on hyper: a router, a bound on each wait, and a graceful shutdown
//! with a deadline. Like the other hellos, it uses nothing of this package's library.

use std::convert::Infallible;
use std::env;
use std::error::Error;
use std::net::Ipv4Addr;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::CONTENT_TYPE;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

// These are lastcall's defaults.
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(75);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_BODY_BYTES: usize = 8 << 20;

type Router = matchit::Router<fn(&matchit::Params) -> String>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let router = Box::leak(Box::new(Router::new()));
    router.insert("/", |_| "ok\n".to_owned())?;
    router.insert("/hello/{name}", |it| format!("hello, {}\n", it.get("name").unwrap_or("")))?;
    let router = &*router;

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let port = env::var("PORT").map_or(Ok(3800), |text| text.trim().parse())?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on http://{}", listener.local_addr()?);

    let (mut http, connections) = (http1::Builder::new(), GracefulShutdown::new());
    http.timer(TokioTimer::new()).header_read_timeout(KEEP_ALIVE_TIMEOUT);
    loop {
        let (stream, _) = tokio::select! {
            accepted = listener.accept() => accepted?,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        };
        stream.set_nodelay(true)?;
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let service = service_fn(|req| respond(router, req));
        let connection = http.serve_connection(TokioIo::new(Box::pin(stream)), service);
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    Ok(timeout(SHUTDOWN_TIMEOUT, connections.shutdown()).await?)
}

async fn respond(router: &Router, req: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (head, body) = req.into_parts();
    let body = timeout(REQUEST_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await;
    let (status, text) = match body {
        Ok(Ok(_)) => route(router, &head),
        Ok(Err(_)) => (StatusCode::BAD_REQUEST, "the body is too large, or broken\n".to_owned()),
        Err(_) => (StatusCode::REQUEST_TIMEOUT, "the body took too long\n".to_owned()),
    };
    let response = Response::builder().status(status);
    Ok(response.header(CONTENT_TYPE, "text/plain; charset=utf-8").body(text).expect("a valid head"))
}

fn route(router: &Router, head: &Parts) -> (StatusCode, String) {
    match router.at(head.uri.path()) {
        Ok(found) if head.method == Method::GET => (StatusCode::OK, (found.value)(&found.params)),
        Ok(_) => (StatusCode::METHOD_NOT_ALLOWED, "method not allowed\n".to_owned()),
        Err(_) => (StatusCode::NOT_FOUND, "not found\n".to_owned()),
    }
}
