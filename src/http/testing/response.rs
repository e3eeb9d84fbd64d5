//! A response that a test has received.

use std::borrow::Cow;
use std::str;

use crate::proto::InboundResponse;
use crate::proto::syntax::header_lines;

/// What a [`TestClient`](super::TestClient) got back.
#[derive(Clone, Debug)]
pub struct TestResponse(pub(super) InboundResponse);

impl TestResponse {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.0.status
    }

    /// The first header called `name`, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).first().copied()
    }

    /// Every header called `name`, such as `Set-Cookie`.
    pub fn headers(&self, name: &str) -> Vec<&str> {
        let named = header_lines(&self.0.headers)
            .filter(|(other, _)| other.eq_ignore_ascii_case(name.as_bytes()));
        named.filter_map(|(_, value)| str::from_utf8(value).ok()).collect()
    }

    /// The body, out of its chunks.
    pub fn body(&self) -> &[u8] {
        &self.0.body
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0.body)
    }
}
