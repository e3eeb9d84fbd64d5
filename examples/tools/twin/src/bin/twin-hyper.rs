//! The lastcall binary's routes on plain hyper, tuned for speed. Compare `examples/graceful.rs`.
//!
//! `PIPELINE_FLUSH=1` makes hyper answer a batch of pipelined requests with one write. It is a
//! switch because it also makes hyper copy every body into its write buffer, which slows large ones.
//!
//! Unlike lastcall it has no timeouts and spends nothing on them, unless `HEADERS_TIMEOUT_MS` turns
//! on the one that hyper offers.

use std::convert::Infallible;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::sleep;
use twin::{DEFAULT_SLOW_MS, Filler, MAX_BODY_BYTES, Shutdown};

type Body = Either<Full<Bytes>, Filler>;
type Response = hyper::Response<Body>;

const BACKLOG: u32 = 4096;
/// Out of descriptors, `accept` fails at once until some are freed.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const BINARY: HeaderValue = HeaderValue::from_static("application/octet-stream");

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<ExitCode> {
    let shutdown = Shutdown::from_env()?;
    let mut http = http1::Builder::new();
    http.pipeline_flush(twin::setting("PIPELINE_FLUSH", 0u8)? != 0);
    if let millis @ 1.. = twin::setting("HEADERS_TIMEOUT_MS", 0u64)? {
        http.timer(TokioTimer::new()).header_read_timeout(Duration::from_millis(millis));
    }

    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this, which saves a system call on each.
    socket.set_nodelay(true)?;
    socket.bind(twin::address()?)?;
    let listener = socket.listen(BACKLOG)?;

    println!("listening on http://{}", listener.local_addr()?);
    shutdown.supervise(serve(listener, http)).await
}

async fn serve(listener: TcpListener, http: http1::Builder) -> io::Result<()> {
    let connections = GracefulShutdown::new();
    let mut stop = std::pin::pin!(twin::stop_accepting());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    let connection = http.serve_connection(TokioIo::new(stream), service_fn(route));
                    tokio::spawn(connections.watch(connection));
                }
                Err(_) => sleep(ACCEPT_RETRY).await,
            },
            () = &mut stop => break,
        }
    }
    drop(listener);
    // Closes idle connections, and returns when the last request is done.
    connections.shutdown().await;
    Ok(())
}

async fn route(req: Request<Incoming>) -> Result<Response, Infallible> {
    Ok(match (req.method(), req.uri().path()) {
        (&Method::GET, "/") => text("ok\n"),
        (&Method::GET, "/readyz") => match twin::is_draining() {
            false => text("ready"),
            true => error(StatusCode::SERVICE_UNAVAILABLE, "draining"),
        },
        (&Method::GET, "/livez") => text("alive"),
        (&Method::GET, "/slow") => slow(query(&req, "ms")).await,
        (&Method::POST, "/echo") => echo(req.into_body()).await,
        (&Method::GET, "/bytes") => bytes(query(&req, "n")),
        (&Method::GET, path) if path.starts_with("/users/") => user(&path["/users/".len()..]),
        _ => error(StatusCode::NOT_FOUND, "not found\n"),
    })
}

async fn slow(ms: Option<&str>) -> Response {
    let Ok(ms) = ms.map_or(Ok(DEFAULT_SLOW_MS), str::parse) else {
        return error(StatusCode::BAD_REQUEST, "ms must be a number\n");
    };
    sleep(Duration::from_millis(ms)).await;
    text("slow result\n")
}

async fn echo(body: Incoming) -> Response {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => respond(BINARY, whole(body.to_bytes())),
        Err(cause) if cause.is::<LengthLimitError>() => {
            error(StatusCode::PAYLOAD_TOO_LARGE, "the body is too large\n")
        }
        Err(_) => error(StatusCode::BAD_REQUEST, "the body is incomplete\n"),
    }
}

fn bytes(count: Option<&str>) -> Response {
    match count.map(str::parse) {
        Some(Ok(count)) => respond(BINARY, Either::Right(Filler(count))),
        _ => error(StatusCode::BAD_REQUEST, "n must be a number: try /bytes?n=1000\n"),
    }
}

fn user(id: &str) -> Response {
    match id.parse::<u64>() {
        Ok(id) => respond(JSON, whole(format!(r#"{{"id":{id},"name":"user {id}"}}"#))),
        Err(_) => error(StatusCode::BAD_REQUEST, "id must be a number\n"),
    }
}

fn query<'a>(req: &'a Request<Incoming>, name: &str) -> Option<&'a str> {
    req.uri().query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

fn text(body: &'static str) -> Response {
    respond(TEXT, whole(body))
}

fn error(status: StatusCode, body: &'static str) -> Response {
    let mut response = text(body);
    *response.status_mut() = status;
    response
}

fn whole(body: impl Into<Bytes>) -> Body {
    Either::Left(Full::new(body.into()))
}

fn respond(content_type: HeaderValue, body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}
