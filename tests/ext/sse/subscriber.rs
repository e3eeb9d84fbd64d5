//! The client's end of an event stream.

use std::io::BufRead;

use crate::support::client::{Response, get, read_chunk};

pub fn get_after(target: &str, last_event_id: &str) -> String {
    get(target).replace("\r\n\r\n", &format!("\r\nlast-event-ID: {last_event_id}\r\n\r\n"))
}

/// Yields what lies between blank lines, up to the last chunk. Any other end is a panic.
pub struct Subscriber<R> {
    from: R,
    unread: Vec<u8>,
}

impl<R: BufRead> Subscriber<R> {
    /// Reads the head.
    pub fn new(mut from: R) -> Subscriber<R> {
        let head = Response::read_head(&mut from).unwrap();
        assert_eq!((head.status, head.header("content-type")), (200, Some("text/event-stream")));
        assert_eq!(head.header("cache-control"), Some("no-cache"));
        Subscriber { from, unread: Vec::new() }
    }

    #[track_caller]
    pub fn expect(&mut self, blocks: &[&str]) {
        assert_eq!(self.take(blocks.len()).collect::<Vec<_>>(), blocks);
    }
}

impl<R: BufRead> Iterator for Subscriber<R> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let block = self.unread.drain(..end + 2).take(end).collect();
                return Some(String::from_utf8(block).unwrap());
            }
            if read_chunk(&mut self.from, &mut self.unread).expect("a chunk") == 0 {
                assert_eq!(self.unread, b"", "it ended inside an event");
                return None;
            }
        }
    }
}
