//! Clients that give each request an id, never retry, and record what became of it.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::now;
use crate::support::client::{Client, Response};

const HEADERS: &str = "Host: shop.example\r\nX-Forwarded-Proto: https\r\n";
const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
const EVENTS_IN_A_STREAM: usize = 20;
const TEXT: u8 = 0x81;
const CLOSE: u8 = 0x88;
const GOING_AWAY: [u8; 2] = 1001_u16.to_be_bytes();

#[derive(Clone, Copy, Debug)]
pub enum Habit {
    /// POSTs that take `ms`.
    Order {
        ms: usize,
        reuses: bool,
    },
    Events,
    /// Each message counts as a request.
    WebSocket,
}

#[derive(Debug)]
pub enum Outcome {
    AnsweredBy(usize),
    /// The WebSocket was asked to reconnect. Its message must still have arrived.
    WoundUp,
    /// As a copy's end can cause: 502, 504, or an answer that breaks off.
    Cut(#[allow(dead_code, reason = "a failure prints it")] String),
}

#[derive(Debug)]
pub struct Request {
    pub id: String,
    pub client: usize,
    pub habit: Habit,
    pub began: u128,
    pub ended: u128,
    pub outcome: Outcome,
}

/// They stop when it is dropped, as it is when the test fails too.
pub struct Clients {
    wanted: Arc<()>,
    threads: Vec<JoinHandle<Vec<Request>>>,
}

impl Clients {
    pub fn start(address: SocketAddr, habits: Vec<Habit>) -> Clients {
        let wanted = Arc::new(());
        let start = |(client, habit)| {
            let (wanted, mut kept) = (Arc::downgrade(&wanted), None);
            let request = move |number| {
                let (id, began) = (format!("{client}-{number}"), now());
                let outcome = ask(habit, &mut kept, address, &id);
                let outcome = outcome.unwrap_or_else(|error| Outcome::Cut(error.to_string()));
                Request { id, client, habit, began, ended: now(), outcome }
            };
            let numbers = (0_u32..).take_while(move |_| wanted.strong_count() > 0);
            thread::spawn(|| numbers.map(request).collect())
        };
        Clients { threads: habits.into_iter().enumerate().map(start).collect(), wanted }
    }

    pub fn stop(self) -> Vec<Request> {
        drop(self.wanted);
        self.threads.into_iter().flat_map(|it| it.join().unwrap()).collect()
    }
}

pub fn release_at(address: SocketAddr) -> usize {
    let request = format!("GET /release HTTP/1.1\r\n{HEADERS}\r\n");
    let response = Client::connect(address).send(request).response();
    response.text().parse().unwrap_or_else(|_| panic!("{}", response.text()))
}

/// Takes the connection, and puts it back if it can be used again.
fn ask(habit: Habit, kept: &mut Option<Client>, to: SocketAddr, id: &str) -> io::Result<Outcome> {
    let is_new = kept.is_none();
    let mut client = kept.take().unwrap_or_else(|| Client::connect(to));
    let release = match habit {
        Habit::Order { ms, reuses } => {
            let rest = format!("Content-Length: {}\r\n\r\n{id}", id.len());
            let head = exchange(&mut client, &format!("POST /order?ms={ms}"), &rest, 200)?;
            let response = head.read_body(&mut client.stream)?;
            *kept = (reuses && !response.closes()).then_some(client);
            response.text().to_owned()
        }
        Habit::Events => {
            let head = exchange(&mut client, &format!("GET /events?id={id}"), "\r\n", 200)?;
            let response = head.read_body(&mut client.stream)?;
            let release = response.text().split_whitespace().nth(1).unwrap();
            assert_eq!(response.text(), format!("data: {release}\n\n").repeat(EVENTS_IN_A_STREAM));
            release.to_owned()
        }
        Habit::WebSocket => {
            if is_new {
                exchange(&mut client, "GET /", &format!("{UPGRADE}\r\n"), 101)?;
            }
            send_frame(&mut client, TEXT, id.as_bytes())?;
            let (kind, payload) = read_frame(&mut client)?;
            if kind == CLOSE {
                assert_eq!(payload[..2], GOING_AWAY);
                send_frame(&mut client, CLOSE, &GOING_AWAY)?;
                return Ok(Outcome::WoundUp);
            }
            *kept = Some(client);
            String::from_utf8(payload).unwrap()
        }
    };
    Ok(Outcome::AnsweredBy(release.parse().unwrap()))
}

/// Whatever becomes of a copy, its client gets the head of an answer.
fn exchange(client: &mut Client, start: &str, rest: &str, status: u16) -> io::Result<Response> {
    client.send(format!("{start} HTTP/1.1\r\n{HEADERS}{rest}"));
    let head = Response::read_head(&mut client.stream).expect(start);
    match head.status {
        it if it == status => Ok(head),
        it @ (502 | 504) => Err(io::Error::other(format!("status {it}"))),
        it => panic!("{start}: status {it}"),
    }
}

/// With a mask of zeros, which changes nothing.
fn send_frame(client: &mut Client, kind: u8, payload: &[u8]) -> io::Result<()> {
    let head = [kind, 0x80 | payload.len() as u8, 0, 0, 0, 0];
    client.stream.get_mut().write_all(&[&head, payload].concat())
}

fn read_frame(client: &mut Client) -> io::Result<(u8, Vec<u8>)> {
    let mut head = [0; 2];
    client.stream.read_exact(&mut head)?;
    let mut payload = vec![0; head[1].into()];
    client.stream.read_exact(&mut payload)?;
    Ok((head[0], payload))
}
