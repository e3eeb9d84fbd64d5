//! Keep-alive clients that send GETs and POSTs without pause, check each answer, and never retry.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use super::client::{Client, Response, get, post};
use super::{PATIENCE, ms};

const CLIENTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum OnRefusal {
    CountAnError,
    /// As a server that shuts down may refuse.
    Leave,
}

pub struct Tally {
    pub answered: usize,
    pub errors: Vec<String>,
}

/// The clients stop when it is dropped, as it is when the test fails too.
pub struct Load {
    answered: Arc<AtomicUsize>,
    clients: Vec<JoinHandle<Vec<String>>>,
}

impl Load {
    /// The server must have the binary's `/slow` and `/echo`.
    pub fn start(address: SocketAddr, on_refusal: OnRefusal) -> Load {
        let answered = Arc::new(AtomicUsize::new(0));
        let start = |_| {
            let answered = Arc::downgrade(&answered);
            thread::spawn(move || keep_asking(address, on_refusal, &answered))
        };
        Load { clients: (0..CLIENTS).map(start).collect(), answered }
    }

    /// Waits for as many more answers as make a GET and a POST for each client.
    #[track_caller]
    pub fn wait_for_answers(&self) {
        let (began, enough) = (Instant::now(), self.answered.load(Relaxed) + 2 * CLIENTS);
        while self.answered.load(Relaxed) < enough {
            assert!(began.elapsed() < PATIENCE, "the load gets no answers");
            thread::sleep(ms(2));
        }
    }

    pub fn stop(self) -> Tally {
        let answered = self.answered.load(Relaxed);
        drop(self.answered);
        let errors = self.clients.into_iter().flat_map(|client| client.join().unwrap());
        Tally { answered, errors: errors.collect() }
    }
}

fn keep_asking(
    address: SocketAddr,
    on_refusal: OnRefusal,
    answered: &Weak<AtomicUsize>,
) -> Vec<String> {
    let exchanges = [(get("/slow?ms=10"), "slow result\n"), (post("/echo", "order"), "order")];
    let (mut errors, mut kept) = (Vec::new(), None);
    let may_leave = |error: &io::Error| {
        on_refusal == OnRefusal::Leave && error.kind() == io::ErrorKind::ConnectionRefused
    };
    for (request, body) in exchanges.iter().cycle().take_while(|_| answered.strong_count() > 0) {
        match ask(&mut kept, address, request) {
            Ok(it) if it.status == 200 && it.text() == *body => {
                answered.upgrade().inspect(|count| _ = count.fetch_add(1, Relaxed));
            }
            Ok(it) => errors.push(format!("status {}: {}", it.status, it.text())),
            Err(error) if may_leave(&error) => break,
            Err(error) => errors.push(error.to_string()),
        }
    }
    errors
}

/// Takes the connection, and puts it back if it can be used again.
fn ask(kept: &mut Option<Client>, address: SocketAddr, request: &str) -> io::Result<Response> {
    let mut client = kept.take().map_or_else(|| Client::try_connect(address), Ok)?;
    client.stream.get_mut().write_all(request.as_bytes())?;
    let response = Response::read(&mut client.stream)?;
    *kept = (!response.closes()).then_some(client);
    Ok(response)
}
