//! A client that sends one request again and again, and never retries.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::Result;
use hyper::header::{CONNECTION, HOST, HeaderValue};

use crate::connection::{Connection, Request, Seen};
use crate::tls::Tls;

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    KeepAlive,
    OneRequest,
}

pub struct Client {
    address: SocketAddr,
    request: Request,
    tls: Option<Tls>,
    habit: Habit,
    idle: Option<Connection>,
}

impl Client {
    pub fn new(
        address: SocketAddr,
        mut request: Request,
        tls: Option<Tls>,
        habit: Habit,
    ) -> Result<Client> {
        request.headers_mut().entry(HOST).or_insert(address.to_string().try_into()?);
        if habit == Habit::OneRequest {
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(Client { address, request, tls, habit, idle: None })
    }

    /// Makes one request. An error is the drill's own.
    pub async fn request(&mut self) -> Result<Seen> {
        // Twice at most. The first turn then wrote nothing, so the second is no retry.
        loop {
            let mut connection = match self.idle.take() {
                Some(connection) => connection,
                None => match Connection::open(self.address, self.tls.as_ref()).await? {
                    Ok(connection) => connection,
                    Err(outcome) => return Ok((outcome, Instant::now())),
                },
            };
            if let Some(seen) = connection.exchange(self.request.clone()).await {
                self.idle = (self.habit == Habit::KeepAlive).then_some(connection);
                return Ok(seen);
            }
        }
    }
}
