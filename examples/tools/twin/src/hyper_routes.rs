//! The lastcall binary's routes on plain hyper.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use tokio::time::sleep;

use crate::{DEFAULT_SLOW_MS, Filler, MAX_BODY_BYTES};

/// An enum and not a boxed body, so that a response allocates nothing for it.
pub type Body = Either<Full<Bytes>, Filler>;
/// What every route answers.
pub type Response = hyper::Response<Body>;

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const BINARY: HeaderValue = HeaderValue::from_static("application/octet-stream");

/// Routes by a `match`, which is the least that a router can cost.
pub async fn route(req: Request<Incoming>) -> Result<Response, Infallible> {
    Ok(match (req.method(), req.uri().path()) {
        (&Method::GET, "/") => text("ok\n"),
        (&Method::GET, "/readyz") => readiness(),
        (&Method::GET, "/livez") => text("alive"),
        (&Method::GET, "/slow") => slow(req.uri()).await,
        (&Method::POST, "/echo") => read(req.into_body()).await.map_or_else(refuse, echo),
        (&Method::GET, "/bytes") => bytes(req.uri()),
        (&Method::GET, path) if path.starts_with("/users/") => user(&path["/users/".len()..]),
        _ => error(StatusCode::NOT_FOUND, "not found\n"),
    })
}

pub(crate) fn readiness() -> Response {
    match crate::is_draining() {
        false => text("ready"),
        true => error(StatusCode::SERVICE_UNAVAILABLE, "draining"),
    }
}

pub(crate) async fn slow(uri: &Uri) -> Response {
    let Ok(ms) = query(uri, "ms").map_or(Ok(DEFAULT_SLOW_MS), str::parse) else {
        return error(StatusCode::BAD_REQUEST, "ms must be a number\n");
    };
    sleep(Duration::from_millis(ms)).await;
    text("slow result\n")
}

/// The status and the text with which to refuse a request.
pub(crate) type Refusal = (StatusCode, &'static str);

pub(crate) async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(cause) if cause.is::<LengthLimitError>() => {
            Err((StatusCode::PAYLOAD_TOO_LARGE, "the body is too large\n"))
        }
        Err(_) => Err((StatusCode::BAD_REQUEST, "the body is incomplete\n")),
    }
}

pub(crate) fn refuse((status, why): Refusal) -> Response {
    error(status, why)
}

pub(crate) fn echo(body: Bytes) -> Response {
    respond(BINARY, whole(body))
}

pub(crate) fn bytes(uri: &Uri) -> Response {
    match query(uri, "n").map(str::parse) {
        Some(Ok(count)) => respond(BINARY, Either::Right(Filler(count))),
        _ => error(StatusCode::BAD_REQUEST, "n must be a number: try /bytes?n=1000\n"),
    }
}

pub(crate) fn user(id: &str) -> Response {
    match id.parse::<u64>() {
        Ok(id) => respond(JSON, whole(format!(r#"{{"id":{id},"name":"user {id}"}}"#))),
        Err(_) => error(StatusCode::BAD_REQUEST, "id must be a number\n"),
    }
}

fn query<'a>(uri: &'a Uri, name: &str) -> Option<&'a str> {
    uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

pub(crate) fn text(body: impl Into<Bytes>) -> Response {
    respond(TEXT, whole(body))
}

pub(crate) fn error(status: StatusCode, body: &'static str) -> Response {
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
