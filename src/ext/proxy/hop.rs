//! Headers that concern one connection, and so are not forwarded (RFC 9110, section 7.6.1).

use crate::syntax::{decimal, is_name, list};

/// Room for a usual message's headers, so that their list seldom has to grow.
const USUAL_HEADERS: usize = 24;

/// A message's headers, split once.
pub(super) struct Headers<'a> {
    all: Vec<(&'a str, &'a [u8])>,
    /// What `Connection` lists, but for the usual two, which name nothing that would be forwarded.
    options: Vec<&'a [u8]>,
}

impl<'a> Headers<'a> {
    pub fn new(headers: impl Iterator<Item = (&'a str, &'a [u8])>) -> Headers<'a> {
        let mut all = Vec::with_capacity(USUAL_HEADERS);
        all.extend(headers);
        let mut headers = Headers { all, options: Vec::new() };
        let is_usual = |option| is_name(option, b"keep-alive") || is_name(option, b"close");
        let options = headers.values(b"connection").flat_map(list);
        headers.options = options.filter(|&option| !is_usual(option)).collect();
        headers
    }

    pub fn all(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.all.iter().copied()
    }

    pub fn values<const N: usize>(&self, name: &[u8; N]) -> impl Iterator<Item = &'a [u8]> {
        self.all().filter(move |(found, _)| is_name(found, name)).map(|(_, value)| value)
    }

    /// The parser has seen to it that all its values agree, if there is a body.
    pub fn content_length(&self) -> Option<u64> {
        self.values(b"content-length").flat_map(list).next().and_then(decimal)
    }

    pub fn connection_lists(&self, name: &[u8]) -> bool {
        self.options.iter().any(|option| option.eq_ignore_ascii_case(name))
    }

    /// Whether the header called `name` goes on to the next hop. Each hop has its own framing.
    pub fn is_end_to_end(&self, name: &str) -> bool {
        !(is_name(name, b"connection")
            || is_name(name, b"keep-alive")
            || is_name(name, b"proxy-connection")
            || is_name(name, b"proxy-authenticate")
            || is_name(name, b"proxy-authorization")
            || is_name(name, b"te")
            || is_name(name, b"trailer")
            || is_name(name, b"upgrade")
            || is_name(name, b"transfer-encoding")
            || is_name(name, b"content-length")
            || self.connection_lists(name.as_bytes()))
    }
}
