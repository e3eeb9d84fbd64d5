//! One HTTP connection, and what the way it ended says about a lost request.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;
use std::net::{self, SocketAddr};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::RETRY_AFTER;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::cause::Cause;
use crate::tls::Tls;

/// How long a reset may take to follow the server's close.
const RESET_WAIT: Duration = Duration::from_millis(250);

pub type Request = hyper::Request<Full<Bytes>>;

/// What became of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// A whole response came.
    Answered(StatusCode),
    /// The same, and it was a 503 with `Retry-After`: the request did not run, and can be repeated.
    Deferred,
    /// No connection was made, so the request can safely go elsewhere.
    Refused,
    /// The connection was made, and no whole response came.
    Lost(Cause),
}

/// An outcome, and when the client saw it.
pub type Seen = (Outcome, Instant);

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// A second descriptor, because hyper closes its own before a late reset can be seen.
    socket: net::TcpStream,
    answers: u64,
}

impl Connection {
    /// The outer error is the drill's own, such as running out of descriptors.
    pub async fn open(address: SocketAddr, tls: Option<&Tls>) -> Result<Result<Self, Outcome>> {
        let stream = match TcpStream::connect(address).await {
            Ok(stream) => stream,
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                return Ok(Err(Outcome::Refused));
            }
            // The handshake succeeded, and the reset came before this task had its turn.
            Err(error) if is_reset(error.kind()) => return Ok(Err(unused(error.kind()))),
            Err(error) => return Err(error).context("a client cannot connect"),
        };
        // Or a body, or a request after TLS's handshake, would wait for an acknowledgement.
        stream.set_nodelay(true)?;
        let socket = stream.as_fd().try_clone_to_owned()?.into();
        let sender = match tls {
            None => speak_http(stream).await?,
            Some(tls) => match tls.shake_hands(stream).await? {
                Ok(stream) => speak_http(stream).await?,
                Err(error) => return Ok(Err(unused(error.kind()))),
            },
        };
        Ok(Ok(Connection { sender, socket, answers: 0 }))
    }

    /// `None` if a connection that was kept alive had closed before a byte was written.
    pub async fn exchange(&mut self, request: Request) -> Option<Seen> {
        // If it has closed, sending says so.
        let _ = self.sender.ready().await;
        match self.sender.try_send_request(request).await {
            Ok(response) => {
                self.answers += 1;
                Some((read_to_end(response).await, Instant::now()))
            }
            Err(error) if error.message().is_some() => {
                let kind = io_kind(error.error()).unwrap_or(ErrorKind::UnexpectedEof);
                (self.answers == 0).then(|| (unused(kind), Instant::now()))
            }
            Err(error) => {
                let at = Instant::now();
                Some((Outcome::Lost(self.why_unanswered(io_kind(error.error())).await), at))
            }
        }
    }

    /// TCP resets a connection that is closed with input unread, or that gets input once closed.
    /// So a close with no reset means that the server had read the whole request.
    async fn why_unanswered(&mut self, error: Option<ErrorKind>) -> Cause {
        match error {
            Some(ErrorKind::ConnectionReset) if self.answers == 0 => Cause::AcceptQueueReset,
            Some(kind) if is_reset(kind) => Cause::IdleClosed,
            _ if self.reset_follows().await => Cause::IdleClosed,
            _ => Cause::CutInFlight,
        }
    }

    async fn reset_follows(&mut self) -> bool {
        let was_reset = || matches!(self.socket.take_error(), Ok(Some(_)));
        if was_reset() {
            return true;
        }
        sleep(RESET_WAIT).await;
        was_reset()
    }
}

/// For a new connection that ended before its request was written. Only a server that has accepted
/// a connection can close it in good order.
fn unused(error: ErrorKind) -> Outcome {
    match error {
        ErrorKind::ConnectionReset => Outcome::Lost(Cause::AcceptQueueReset),
        _ => Outcome::Lost(Cause::IdleClosed),
    }
}

/// A reset that follows an orderly close shows as a broken pipe.
fn is_reset(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

fn io_kind(error: &hyper::Error) -> Option<ErrorKind> {
    let mut sources = successors(error.source(), |&error| error.source());
    sources.find_map(|error| error.downcast_ref().map(io::Error::kind))
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<SendRequest<Full<Bytes>>> {
    let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(driver);
    Ok(sender)
}

async fn read_to_end(mut response: Response<Incoming>) -> Outcome {
    while let Some(frame) = response.frame().await {
        if frame.is_err() {
            return Outcome::Lost(Cause::BodyTruncated);
        }
    }
    match response.status() {
        StatusCode::SERVICE_UNAVAILABLE if response.headers().contains_key(RETRY_AFTER) => {
            Outcome::Deferred
        }
        status => Outcome::Answered(status),
    }
}
