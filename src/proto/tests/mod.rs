//! The protocol with bytes and a `now` in place of a socket and a clock.

mod closing;
mod deadlines;
mod diagram;
mod names;
mod requests;
mod responses;
mod splits;

use std::cell::Cell;
use std::time::Duration;

use super::syntax::header_lines;
use super::{BodyDecoder, BodyEncoding, Connection, Limits, Refusal, ResponseHead, State};
use crate::util::Moment;

const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const CHUNKED: &str = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";

thread_local! {
    /// The sum of the lengths of all the input that this thread has given to httparse.
    pub(super) static BYTES_PARSED: Cell<usize> = const { Cell::new(0) };
}

fn at(millis: u64) -> Moment {
    Moment::default().after(Duration::from_millis(millis))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Received {
    method: String,
    path: String,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
    body: Vec<u8>,
}

/// Drives a connection as the server does, and answers each request at once.
struct Receiver {
    conn: Connection,
    limits: Limits,
    input: Vec<u8>,
    upload: Option<(Received, BodyDecoder)>,
    outcomes: Vec<Result<Received, Refusal>>,
}

impl Receiver {
    fn new(limits: &Limits) -> Receiver {
        let (conn, limits) = (Connection::new(at(0)), limits.clone());
        Receiver { conn, limits, input: Vec::new(), upload: None, outcomes: Vec::new() }
    }

    fn feed(&mut self, piece: &[u8]) {
        self.input.extend_from_slice(piece);
        while !self.conn.is_done_reading() {
            let Some(outcome) = self.next_request().transpose() else { return };
            respond(&mut self.conn, if outcome.is_ok() { 200 } else { 400 }, Some(0));
            self.outcomes.push(outcome);
        }
    }

    fn next_request(&mut self) -> Result<Option<Received>, Refusal> {
        if self.upload.is_none() {
            self.upload = self.next_head()?;
        }
        let Some((request, decoder)) = &mut self.upload else { return Ok(None) };
        let mut rest = &self.input[..];
        while !rest.is_empty() && !decoder.is_done() {
            request.body.extend_from_slice(decoder.decode(&mut rest)?);
        }
        self.input.drain(..self.input.len() - rest.len());
        let whole = self.upload.take_if(|(_, decoder)| decoder.is_done());
        Ok(whole.map(|(request, _)| request).inspect(|_| self.conn.end_body()))
    }

    fn next_head(&mut self) -> Result<Option<(Received, BodyDecoder)>, Refusal> {
        if self.conn.state() != State::Head {
            self.input.drain(..self.conn.skip_blank_lines(&self.input, &self.limits));
        }
        if self.input.is_empty() {
            return Ok(None);
        }
        let Some(head) =
            self.conn.read_head(&self.input, &mut Default::default(), &self.limits, at(0))?
        else {
            return Ok(None);
        };
        let headers = header_lines(head.headers).map(|(name, value)| (name.into(), value.into()));
        let (method, path) = (head.method_name.into(), head.path.into());
        let request = Received { method, path, headers: headers.collect(), body: Vec::new() };
        let decoder = BodyDecoder::new(head.framing);
        self.input.drain(..head.len);
        Ok(Some((request, decoder)))
    }
}

fn receive<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    limits: &Limits,
) -> Vec<Result<Received, Refusal>> {
    let mut receiver = Receiver::new(limits);
    pieces.into_iter().for_each(|piece| receiver.feed(piece));
    receiver.outcomes
}

/// What `bytes` come to, which must be the same whole, bytewise and split at every offset.
fn receive_every_way(bytes: &[u8], limits: &Limits) -> Vec<Result<Received, Refusal>> {
    let (whole, shown) = (receive([bytes], limits), bytes.escape_ascii());
    assert_eq!(receive(bytes.chunks(1), limits), whole, "bytewise: {shown}");
    for offset in 1..bytes.len() {
        let (first, second) = bytes.split_at(offset);
        assert_eq!(receive([first, second], limits), whole, "split at {offset}: {shown}");
    }
    whole
}

/// Takes `conn` through a request with no body.
fn request(conn: &mut Connection, head: &str, now: Moment) {
    conn.read_head(head.as_bytes(), &mut Default::default(), &Limits::default(), now)
        .unwrap()
        .expect("a whole head");
    conn.end_body();
}

fn handling(head: &str) -> Connection {
    let mut conn = Connection::new(at(0));
    request(&mut conn, head, at(0));
    conn
}

/// Takes `conn` through a response, and returns its head.
fn respond(conn: &mut Connection, status: u16, length: Option<u64>) -> (String, BodyEncoding) {
    let mut out = Vec::new();
    let mut cache = super::HeadCache::default();
    let first_lines = cache.lines(status, super::MediaType::Unstated);
    let head = ResponseHead { status, first_lines, headers: b"", length, has_no_content: false };
    let encoding = conn.begin_response(&head, &mut out);
    conn.end_response();
    (String::from_utf8(out).unwrap(), encoding)
}
