//! A response that a test has received.

use std::borrow::Cow;
use std::str;

use crate::proto::syntax::{decimal, find_header, header_lines};
use crate::proto::{BodyDecoder, Framing};

/// What a [`TestClient`](super::TestClient) got back.
#[derive(Clone, Debug)]
pub struct TestResponse {
    pub(super) status: u16,
    pub(super) headers: Vec<u8>,
    pub(super) body: Vec<u8>,
}

impl TestResponse {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header called `name`, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }

    /// Every header called `name`, such as `Set-Cookie`.
    pub fn headers(&self, name: &str) -> Vec<&str> {
        let named = header_lines(&self.headers)
            .filter(|(other, _)| other.eq_ignore_ascii_case(name.as_bytes()));
        named.filter_map(|(_, value)| str::from_utf8(value).ok()).collect()
    }

    /// The body, out of its chunks.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}

/// Reads a response. It comes from our own server, so its head is well-formed and says where it ends.
pub(super) struct ResponseReader {
    /// As much as has come. Its status is 0 until the head has.
    pub response: TestResponse,
    answers_head: bool,
    decoder: Option<BodyDecoder>,
}

impl ResponseReader {
    pub fn new(method: &str) -> ResponseReader {
        let response = TestResponse { status: 0, headers: Vec::new(), body: Vec::new() };
        ResponseReader { response, answers_head: method == "HEAD", decoder: None }
    }

    pub fn is_done(&self) -> bool {
        self.decoder.is_some_and(|decoder| decoder.is_done())
    }

    /// `None` if `input` is not more of a response that can be read.
    pub fn feed(&mut self, mut input: &[u8]) -> Option<()> {
        while !input.is_empty() && !self.is_done() {
            match &mut self.decoder {
                Some(it) => self.response.body.extend_from_slice(it.decode(&mut input).ok()?),
                None => {
                    self.response.headers.push(input[0]);
                    input = &input[1..];
                    if self.response.headers.ends_with(b"\r\n\r\n") {
                        self.end_head()?;
                    }
                }
            }
        }
        Some(())
    }

    fn end_head(&mut self) -> Option<()> {
        let head = &mut self.response.headers;
        let first_line: Vec<u8> = head.drain(..head.iter().position(|&it| it == b'\n')?).collect();
        let status = decimal(first_line.split(|&it| it == b' ').nth(1)?)? as u16;
        let framing = match (status, find_header(head, "content-length")) {
            (100, _) => {
                head.clear();
                return Some(());
            }
            (101, _) => return None,
            _ if self.answers_head || matches!(status, 204 | 304) => Framing::Length(0),
            (_, Some(length)) => Framing::Length(decimal(length)?),
            (_, None) => Framing::Chunked,
        };
        (self.response.status, self.decoder) = (status, Some(BodyDecoder::new(framing)));
        Some(())
    }
}
