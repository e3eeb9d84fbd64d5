//! An application on hyper that does what lastcall does for every request: a router, and a bound
//! on each wait.

mod events;

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use http_body::Body as _;
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::{Method, Request, StatusCode};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

use crate::hyper_routes::{self as routes, Refusal, error, text};
use events::{EventBody, Events};

/// What every route answers.
pub type Response = hyper::Response<Either<routes::Body, EventBody>>;

// These are lastcall's defaults.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const DEADLINE_MS: u64 = 5000;
/// hyper has one timer for an idle connection and for the next head, so it gets the longer bound.
const KEEP_ALIVE_TIMEOUT_MS: u64 = 75_000;

#[derive(Clone, Copy)]
enum Route {
    Ok,
    Ready,
    Live,
    User,
    Slow,
    Echo,
    Bytes,
    Events,
    Publish,
}

/// The routes and their state.
pub struct App {
    /// hyper's settings, for each connection.
    pub http: http1::Builder,
    router: matchit::Router<Route>,
    deadline: Duration,
    events: Events,
}

impl App {
    /// It is leaked, as it lasts as long as the process. That saves each request an `Arc` clone.
    pub fn from_env() -> io::Result<&'static App> {
        Ok(Box::leak(Box::new(App {
            http: crate::hyper_server::builder(KEEP_ALIVE_TIMEOUT_MS)?,
            router: router()?,
            deadline: crate::duration("DEADLINE_MS", DEADLINE_MS)?,
            events: Events::new(),
        })))
    }

    /// Reads the body, and then gives the handler until its deadline, as lastcall does.
    pub async fn respond(&self, req: Request<Incoming>) -> Result<Response, Infallible> {
        let (head, body) = req.into_parts();
        let refusal = match read_in_time(body).await {
            Ok(body) => match timeout(self.deadline, self.route(&head, body)).await {
                Ok(response) => return Ok(response),
                Err(_) => (StatusCode::GATEWAY_TIMEOUT, "the handler took too long\n"),
            },
            Err(refusal) => refusal,
        };
        Ok(routes::refuse(refusal).map(Either::Left))
    }

    /// Ends the event streams, which a shutdown would otherwise wait for.
    pub fn end_streams(&self) {
        self.events.end();
    }

    async fn route(&self, head: &Parts, body: Bytes) -> Response {
        let Ok(found) = self.router.at(head.uri.path()) else {
            return error(StatusCode::NOT_FOUND, "not found\n").map(Either::Left);
        };
        let response = match (&head.method, found.value) {
            (&Method::GET, Route::Ok) => text("ok\n"),
            (&Method::GET, Route::Ready) => routes::readiness(),
            (&Method::GET, Route::Live) => text("alive"),
            (&Method::GET, Route::User) => routes::user(found.params.get("id").unwrap_or_default()),
            (&Method::GET, Route::Slow) => routes::slow(&head.uri).await,
            (&Method::POST, Route::Echo) => routes::echo(body),
            (&Method::GET, Route::Bytes) => routes::bytes(&head.uri),
            (&Method::GET, Route::Events) => return self.events.subscribe().map(Either::Right),
            (&Method::POST, Route::Publish) => match std::str::from_utf8(&body) {
                Ok(data) => text(format!("{}\n", self.events.publish(data))),
                Err(_) => error(StatusCode::BAD_REQUEST, "the body is not UTF-8\n"),
            },
            _ => error(StatusCode::METHOD_NOT_ALLOWED, "method not allowed\n"),
        };
        response.map(Either::Left)
    }
}

/// hyper has no timeout for a client that stops reading, so its users wrap the socket.
pub fn with_write_timeout(stream: TcpStream) -> Pin<Box<TimeoutWriter<TcpStream>>> {
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    Box::pin(stream)
}

async fn read_in_time(body: Incoming) -> Result<Bytes, Refusal> {
    // A request with no body pays for no timer.
    if body.is_end_stream() {
        return Ok(Bytes::new());
    }
    let too_slow = (StatusCode::REQUEST_TIMEOUT, "the body took too long\n");
    timeout(REQUEST_TIMEOUT, routes::read(body)).await.unwrap_or(Err(too_slow))
}

fn router() -> io::Result<matchit::Router<Route>> {
    let fixed = [
        ("/", Route::Ok),
        ("/readyz", Route::Ready),
        ("/livez", Route::Live),
        ("/users/{id}", Route::User),
        ("/slow", Route::Slow),
        ("/echo", Route::Echo),
        ("/bytes", Route::Bytes),
        ("/events", Route::Events),
        ("/publish", Route::Publish),
    ];
    let mut router = matchit::Router::new();
    for (pattern, route) in fixed {
        router.insert(pattern, route).map_err(io::Error::other)?;
    }
    for pattern in crate::extra_routes()? {
        router.insert(pattern, Route::Ok).map_err(io::Error::other)?;
    }
    Ok(router)
}
