//! Requests as bytes, and bytes as responses. None of it uses the server's own HTTP code.

use std::ops::Range;
use std::sync::LazyLock;

use crate::random::Random;
use crate::scenario::{Answer, Form, RequestPlan};

/// The longest body, which only an event stream reaches.
pub const LONGEST_BODY: usize = 1 << 20;

static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = Random(0);
    (0..LONGEST_BODY / 4).flat_map(|_| random.next().to_le_bytes()).collect()
});

/// What the bodies of request `id` are cut from. No two requests share theirs, and a byte that is
/// lost, repeated or moved shows.
pub fn content(id: usize) -> &'static [u8] {
    &NOISE[id * 101..][..LONGEST_BODY]
}

/// The request, and how much of that is its head.
pub fn encode(id: usize, plan: &RequestPlan) -> (Vec<u8>, usize) {
    let mut bytes = head(id, plan).into_bytes();
    let head_size = bytes.len();
    match plan.upload {
        Some(upload) if upload.is_chunked => {
            for chunk in content(id)[..upload.size].chunks(upload.size / 3 + 1).chain([&[][..]]) {
                bytes.extend_from_slice(format!("{:x}\r\n", chunk.len()).as_bytes());
                bytes.extend_from_slice(chunk);
                bytes.extend_from_slice(b"\r\n");
            }
        }
        Some(upload) => bytes.extend_from_slice(&content(id)[..upload.size]),
        None => {}
    }
    (bytes, head_size)
}

fn head(id: usize, plan: &RequestPlan) -> String {
    let method = if plan.upload.is_some() { "POST" } else { "GET" };
    let mut head = match plan.form {
        Form::Plain => format!("{method} /{id} HTTP/1.1\r\n"),
        Form::Head => format!("HEAD /{id} HTTP/1.1\r\n"),
        Form::AsksToClose => format!("{method} /{id} HTTP/1.1\r\nConnection: close\r\n"),
        Form::Http10 => format!("GET /{id} HTTP/1.0\r\n"),
        Form::AfterBlankLine => format!("\r\nGET /{id} HTTP/1.1\r\n"),
        Form::Malformed => format!("GET /{id} HTTP/1.1\r\nno colon\r\n"),
        Form::HugeHead => format!("GET /{id} HTTP/1.1\r\nCookie: {}\r\n", "x".repeat(5000)),
    };
    if let Some(upload) = plan.upload {
        head += &match upload.is_chunked {
            true => "Transfer-Encoding: chunked\r\n".into(),
            false => format!("Content-Length: {}\r\n", upload.size),
        };
        head += if upload.expects_continue { "Expect: 100-continue\r\n" } else { "" };
    }
    if matches!(plan.answer, Answer::Upgrade { .. }) {
        head += "Connection: upgrade\r\nUpgrade: noise\r\n";
    }
    head + "Host: simulation\r\n\r\n"
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Reached,
    Missing,
    /// The body is whatever comes before EOF.
    Unmarked,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// The request that the handler says this is for.
    pub id: Option<usize>,
    pub closes: bool,
    pub has_retry_after: bool,
    /// Where its pieces are in what was received.
    pub body: Vec<Range<usize>>,
    pub end: End,
    /// Where the next response begins.
    pub next: usize,
}

/// As much as there is of the final response at `start`. `None` until its head is whole.
pub fn parse(bytes: &[u8], start: usize, is_to_head: bool) -> Result<Option<Response>, String> {
    let mut headers = [httparse::EMPTY_HEADER; 12];
    let mut head = httparse::Response::new(&mut headers);
    let parsed = head.parse(&bytes[start..]).map_err(|error| format!("not a response: {error}"))?;
    let httparse::Status::Complete(head_size) = parsed else { return Ok(None) };
    let (status, start) = (head.code.unwrap(), start + head_size);
    if status == 100 {
        return parse(bytes, start, is_to_head);
    }
    let header = |name: &str| {
        let found = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.and_then(|header| std::str::from_utf8(header.value).ok())
    };
    let mut response = Response {
        status,
        id: header("x-id").and_then(|id| id.parse().ok()),
        closes: header("connection") == Some("close"),
        has_retry_after: header("retry-after").is_some(),
        body: Vec::new(),
        end: End::Reached,
        next: start,
    };
    match header("content-length").and_then(|length| length.parse().ok()) {
        // A refusal of a head that was never understood cannot know that it was a HEAD.
        _ if is_to_head && !matches!(status, 400 | 408) => {}
        Some(length) => response.take(bytes, length),
        None if header("transfer-encoding") == Some("chunked") => response.take_chunks(bytes)?,
        None => {
            response.take(bytes, bytes.len() - start);
            response.end = End::Unmarked;
        }
    }
    Ok(Some(response))
}

impl Response {
    pub fn size(&self) -> usize {
        self.body.iter().map(Range::len).sum()
    }

    /// Whether its body, as far as it goes, is `content`.
    pub fn is_start_of(&self, mut content: &[u8], received: &[u8]) -> bool {
        self.body.iter().all(|piece| {
            let rest = content.strip_prefix(&received[piece.clone()]);
            rest.inspect(|rest| content = rest).is_some()
        })
    }

    fn take(&mut self, bytes: &[u8], length: usize) {
        let end = bytes.len().min(self.next + length);
        self.end = if end == self.next + length { End::Reached } else { End::Missing };
        self.body.push(self.next..end);
        self.next = end;
    }

    fn take_chunks(&mut self, bytes: &[u8]) -> Result<(), String> {
        loop {
            let line =
                httparse::parse_chunk_size(&bytes[self.next..]).map_err(|_| "a bad chunk")?;
            let httparse::Status::Complete((line_size, size)) = line else { break };
            self.next += line_size;
            self.take(bytes, size as usize);
            match bytes.get(self.next..self.next + 2) {
                Some(b"\r\n") => self.next += 2,
                Some(_) => return Err("a chunk is longer than it said".into()),
                None => break,
            }
            if size == 0 {
                return Ok(());
            }
        }
        (self.end, self.next) = (End::Missing, bytes.len());
        Ok(())
    }
}
