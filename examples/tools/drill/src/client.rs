//! A client that sends each request once, and records what became of it.

use std::io;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{CONNECTION, HOST};
use hyper::http::uri::PathAndQuery;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::tls::Tls;

/// What became of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// A whole response came, with a status below 400.
    Answered,
    /// A whole response came, with a status of 400 or more.
    ErrorStatus,
    /// No connection was made, so the request can safely go elsewhere.
    Refused,
    /// The connection was made, and no whole response came.
    Lost,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    KeepAlive,
    OneRequest,
}

pub struct Client {
    address: SocketAddr,
    target: PathAndQuery,
    tls: Option<Tls>,
    habit: Habit,
    idle: Option<SendRequest<String>>,
}

impl Client {
    pub fn new(
        address: SocketAddr,
        target: PathAndQuery,
        tls: Option<Tls>,
        habit: Habit,
    ) -> Client {
        Client { address, target, tls, habit, idle: None }
    }

    /// Makes one request. An error is the drill's own, such as running out of descriptors.
    pub async fn request(&mut self) -> Result<Outcome> {
        let request = self.build_request()?;
        if let Some(mut connection) = self.idle.take() {
            // If it has closed, sending says so.
            let _ = connection.ready().await;
            match connection.try_send_request(request.clone()).await {
                Ok(response) => return Ok(self.finish(response, connection).await),
                Err(error) if error.message().is_none() => return Ok(Outcome::Lost),
                // hyper saw the close before it wrote a byte, so a new connection is no retry.
                Err(_) => {}
            }
        }
        self.request_on_new_connection(request).await
    }

    async fn request_on_new_connection(&mut self, request: Request<String>) -> Result<Outcome> {
        use io::ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
        let stream = match TcpStream::connect(self.address).await {
            Ok(stream) => stream,
            Err(error) if error.kind() == ConnectionRefused => return Ok(Outcome::Refused),
            // The handshake succeeded, and the reset came before this task had its turn.
            Err(error) if matches!(error.kind(), ConnectionReset | BrokenPipe) => {
                return Ok(Outcome::Lost);
            }
            Err(error) => return Err(error).context("a client cannot connect"),
        };
        let Some(tls) = &self.tls else { return self.request_on(stream, request).await };
        match tls.shake_hands(stream).await? {
            Some(stream) => self.request_on(stream, request).await,
            None => Ok(Outcome::Lost),
        }
    }

    async fn request_on(
        &mut self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        request: Request<String>,
    ) -> Result<Outcome> {
        let (mut connection, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(match connection.send_request(request).await {
            Ok(response) => self.finish(response, connection).await,
            Err(_) => Outcome::Lost,
        })
    }

    fn build_request(&self) -> Result<Request<String>> {
        let mut request = Request::get(self.target.as_str()).header(HOST, self.address.to_string());
        if self.habit == Habit::OneRequest {
            request = request.header(CONNECTION, "close");
        }
        Ok(request.body(String::new())?)
    }

    async fn finish(
        &mut self,
        mut response: Response<Incoming>,
        connection: SendRequest<String>,
    ) -> Outcome {
        while let Some(frame) = response.frame().await {
            if frame.is_err() {
                return Outcome::Lost;
            }
        }
        self.idle = (self.habit == Habit::KeepAlive).then_some(connection);
        match response.status().as_u16() {
            ..400 => Outcome::Answered,
            _ => Outcome::ErrorStatus,
        }
    }
}
