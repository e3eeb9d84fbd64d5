//! An echo on the rig, which notes each event.

use std::cell::RefCell;
use std::rc::Rc;

use lastcall::websocket::{Endpoint, Event, Message, SendError, WebSocket, WebSocketLimits};
use lastcall::{Limits, Router};

use super::frames::{BINARY, expect_frame, opening};
use crate::http::rig::{Peer, Rig, limits};

pub const BLOCK_BYTES: usize = 50_000;

#[derive(Default)]
pub struct Seen {
    pub sockets: Vec<WebSocket>,
    pub events: Vec<String>,
}

pub struct Site {
    pub rig: Rig,
    pub endpoint: Rc<Endpoint>,
    pub seen: Rc<RefCell<Seen>>,
}

impl Site {
    pub fn new() -> Site {
        Site::with_limits(|_| {})
    }

    pub fn with_limits(change: impl FnOnce(&mut WebSocketLimits)) -> Site {
        let mut limits = WebSocketLimits::default();
        change(&mut limits);
        Site::start(limits, Limits::default())
    }

    pub fn with_budget(bytes: u64) -> Site {
        Site::start(WebSocketLimits::default(), limits(|it| it.max_buffered_bytes = bytes))
    }

    fn start(limits: WebSocketLimits, server: Limits) -> Site {
        let endpoint = Rc::new(Endpoint::new(limits).protocol("v2").protocol("v1"));
        let seen = Rc::<RefCell<Seen>>::default();
        let shared = (endpoint.clone(), seen.clone());
        let routes = Router::new().get("/", move |_, req, res| {
            let seen = shared.1.clone();
            shared.0.accept(req, res, move |_, socket, event| echo(&seen, socket, event));
        });
        Site { rig: Rig::start("127.0.0.1:0", server, routes), endpoint, seen }
    }

    pub fn open(&self) -> (Peer, WebSocket) {
        let mut peer = self.rig.send(opening("/"));
        assert_eq!(peer.response().status, 101);
        self.rig.until(|| !self.seen.borrow().sockets.is_empty());
        (peer, self.seen.borrow_mut().sockets.remove(0))
    }

    /// The events since the last call, other than `Open`.
    pub fn events(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.borrow_mut().events)
    }

    /// Without any time passing.
    pub fn wait_until_empty(&self) {
        self.rig.until(|| self.endpoint.connections() == 0);
    }

    /// Sends numbered blocks that nobody reads until `is_enough`, and returns how many.
    pub fn pile_up(&self, socket: &WebSocket, is_enough: fn(&WebSocket) -> bool) -> usize {
        let mut sent = 0;
        while !is_enough(socket) {
            assert!(sent < 2000, "the queue has no bound");
            match socket.send(&block(sent)[..]) {
                Ok(()) => sent += 1,
                Err(error) => assert_eq!(error, SendError::TooSlow),
            }
            self.rig.advance(0);
        }
        sent
    }
}

fn block(number: usize) -> Vec<u8> {
    vec![number as u8; BLOCK_BYTES]
}

pub fn expect_blocks(peer: &mut Peer, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| expect_frame(&mut peer.stream, BINARY, block(number)));
}

fn echo(seen: &RefCell<Seen>, socket: &WebSocket, event: Event) {
    let note = match event {
        Event::Open => return seen.borrow_mut().sockets.push(socket.clone()),
        Event::Message(Message::Text("panic")) => panic!("as asked"),
        Event::Message(Message::Text(text)) => text.to_owned(),
        Event::Closed(how) if how.is_clean => format!("closed {} cleanly", how.code),
        Event::Closed(how) => format!("closed {}", how.code),
        Event::Message(_) => "binary".to_owned(),
        other => format!("{other:?}"),
    };
    seen.borrow_mut().events.push(note);
    if let Event::Message(message) = event {
        assert!(matches!(socket.send(message), Ok(()) | Err(SendError::Closed)));
    }
}
