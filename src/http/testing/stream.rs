//! A test's end of a connection, which runs the loop whenever it waits.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;
use std::{fmt, mem};

use super::response::{ResponseReader, TestResponse};
use crate::event_loop::{Loop, Timer};
use crate::http::Server;
use crate::http::outbox::Command;
use crate::sockets::{Socket, Wire, WireEnd};

const SYSTEM_CLOCK_TIMEOUT: Duration = Duration::from_secs(60);
const MANUAL_CLOCK_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const MANUAL_CLOCK_TURNS: u64 = 1_000_000;
const ADVICE: &str = "read a stream that has no end with TestClient::open";

/// Of one call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub timeout: Option<Duration>,
    pub max_body_bytes: u64,
}

impl Default for Bounds {
    fn default() -> Bounds {
        Bounds { timeout: None, max_body_bytes: 64 * 1024 * 1024 }
    }
}

/// A response whose body is read a piece at a time. See [`TestClient::open`](super::TestClient::open).
///
/// ```
/// use std::time::Duration;
/// use lastcall::testing::TestClient;
/// use lastcall::{Loop, Router};
///
/// let routes = Router::new().get("/ticks", |lp, _, res| {
///     let body = res.stream();
///     lp.set_interval(Duration::from_secs(1), move |_, _| _ = body.write("tick\n"));
/// });
/// let mut lp = Loop::with_manual_clock()?;
/// let mut ticks = TestClient::new(&mut lp, routes)?.open(&mut lp, "/ticks")?;
/// assert_eq!(ticks.head().status(), 200);
/// assert_eq!(ticks.read_until(&mut lp, "\n")?, "tick\n");
/// ticks.hang_up(&mut lp)?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct TestStream {
    server: Server,
    wire: Rc<RefCell<Wire>>,
    reader: ResponseReader,
    head: TestResponse,
    bounds: Bounds,
}

impl TestStream {
    pub(super) fn start(
        lp: &mut Loop,
        server: Server,
        peer: Option<SocketAddr>,
        method: &str,
        request: Vec<u8>,
        bounds: Bounds,
    ) -> TestStream {
        let wire = Rc::new(RefCell::new(Wire { to_server: request.into(), ..Wire::default() }));
        server.command(lp, Command::Adopt(Socket::Memory(WireEnd(wire.clone())), peer));
        let reader = ResponseReader::new(method);
        TestStream { server, wire, head: reader.response.clone(), reader, bounds }
    }

    pub(super) fn wait_for_head(&mut self, lp: &mut Loop) -> io::Result<()> {
        self.wait_until(lp, |response| response.status != 0)?;
        self.head = TestResponse { body: Vec::new(), ..self.reader.response.clone() };
        Ok(())
    }

    /// The status and the headers, with no body.
    pub fn head(&self) -> &TestResponse {
        &self.head
    }

    /// Waits for more of the body, and returns all that has come. It is empty at the body's end.
    ///
    /// # Errors
    /// As for [`TestClient::request`](super::TestClient::request).
    pub fn read(&mut self, lp: &mut Loop) -> io::Result<Vec<u8>> {
        self.wait_until(lp, |response| !response.body.is_empty())?;
        Ok(mem::take(&mut self.reader.response.body))
    }

    /// Reads up to the next `text`, and returns that much, `text` included.
    ///
    /// # Errors
    /// Also if the body ends first.
    pub fn read_until(&mut self, lp: &mut Loop, text: &str) -> io::Result<String> {
        let mut end = 0;
        self.wait_until(lp, |TestResponse { body, .. }| {
            while end < body.len() && !body[..end].ends_with(text.as_bytes()) {
                end += 1;
            }
            body[..end].ends_with(text.as_bytes())
        })?;
        let body = &mut self.reader.response.body;
        if !body[..end].ends_with(text.as_bytes()) {
            let message = format!("the body ended with no {text:?}");
            return Err(io::Error::new(ErrorKind::UnexpectedEof, message));
        }
        Ok(String::from_utf8_lossy(body.drain(..end).as_slice()).into())
    }

    /// Waits for the end, and returns the response with the part of its body that was not yet read.
    pub fn finish(mut self, lp: &mut Loop) -> io::Result<TestResponse> {
        self.wait_until(lp, |_| false)?;
        let body = mem::take(&mut self.reader.response.body);
        Ok(TestResponse { body, ..self.reader.response.clone() })
    }

    /// Closes the connection, and lets the loop catch up. If this is only dropped, the server
    /// finds out at its next write.
    pub fn hang_up(self, lp: &mut Loop) -> io::Result<()> {
        self.server.command(lp, Command::TryAll);
        drop(self);
        lp.run_for(Duration::ZERO)
    }

    /// Also returns at the end of a whole response.
    fn wait_until(
        &mut self,
        lp: &mut Loop,
        mut is_enough: impl FnMut(&TestResponse) -> bool,
    ) -> io::Result<()> {
        let patience = Patience::new(lp, self.bounds.timeout);
        let result = self.receive_until(lp, &patience, &mut is_enough);
        lp.clear_timeout(patience.timer);
        result
    }

    fn receive_until(
        &mut self,
        lp: &mut Loop,
        patience: &Patience,
        is_enough: &mut dyn FnMut(&TestResponse) -> bool,
    ) -> io::Result<()> {
        let wire = self.wire.clone();
        let has_news = || !wire.borrow().to_client.is_empty() || wire.borrow().is_finished;
        loop {
            self.receive(lp)?;
            let response = &self.reader.response;
            if is_enough(response) {
                return Ok(());
            }
            check_size(response, self.bounds.max_body_bytes)?;
            if wire.borrow().is_finished {
                return if self.reader.is_done() { Ok(()) } else { Err(cut_short()) };
            }
            patience.check()?;
            lp.run_until(|| patience.runs_out_this_turn() || has_news())?;
            if !has_news() {
                return patience.check().and(Err(cut_short()));
            }
        }
    }

    fn receive(&mut self, lp: &Loop) -> io::Result<()> {
        if self.wire.borrow().is_full() {
            self.server.command(lp, Command::TryAll);
        }
        let input = mem::take(&mut self.wire.borrow_mut().to_client);
        self.reader.feed(&input).ok_or_else(cut_short)
    }
}

impl Drop for TestStream {
    fn drop(&mut self) {
        self.wire.borrow_mut().has_client_left = true;
    }
}

impl fmt::Debug for TestStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestStream").field("head", &self.head).finish_non_exhaustive()
    }
}

fn check_size(response: &TestResponse, most: u64) -> io::Result<()> {
    match response.body.len() as u64 > most {
        true => Err(io::Error::other(format!("the body is over {most} bytes: {ADVICE}"))),
        false => Ok(()),
    }
}

fn cut_short() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the response was cut short")
}

/// How many more turns a call may wait. Its timer takes away all that are left.
struct Patience {
    turns_left: Rc<Cell<u64>>,
    timer: Timer,
}

impl Patience {
    fn new(lp: &mut Loop, timeout: Option<Duration>) -> Patience {
        let (usual_timeout, turns) = match lp.clock.is_manual() {
            true => (MANUAL_CLOCK_TIMEOUT, MANUAL_CLOCK_TURNS),
            false => (SYSTEM_CLOCK_TIMEOUT, u64::MAX),
        };
        let turns_left = Rc::new(Cell::new(turns));
        let turns = turns_left.clone();
        let timer = lp.set_timeout(timeout.unwrap_or(usual_timeout), move |_| turns.set(0));
        lp.unref(timer);
        Patience { turns_left, timer }
    }

    fn runs_out_this_turn(&self) -> bool {
        self.turns_left.set(self.turns_left.get().saturating_sub(1));
        self.turns_left.get() == 0
    }

    fn check(&self) -> io::Result<()> {
        match self.turns_left.get() {
            0 => Err(io::Error::new(ErrorKind::TimedOut, format!("waited too long: {ADVICE}"))),
            _ => Ok(()),
        }
    }
}
