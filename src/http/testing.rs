//! Testing handlers with no socket.
//!
//! ```
//! use std::time::Duration;
//! use lastcall::testing::TestClient;
//! use lastcall::{Loop, Router};
//!
//! let routes = Router::new().get("/stuck", |lp, _, res| {
//!     lp.set_timeout(Duration::from_secs(3600), |_| res.text("at last\n"));
//! });
//! let mut lp = Loop::with_manual_clock()?;
//! let client = TestClient::new(&mut lp, routes)?;
//! assert_eq!(client.get(&mut lp, "/stuck")?.status(), 504); // with no real wait
//! # Ok::<(), std::io::Error>(())
//! ```

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use super::{Handler, Server};
use crate::net::{Socket, Wire, WireEnd};
use crate::proto::syntax::find_header;
use crate::proto::{InboundResponse, ResponseReader};
use crate::{Limits, Loop};

/// Sends requests to a handler through a real server, over memory in place of a socket.
#[derive(Clone, Debug)]
pub struct TestClient {
    server: Server,
}

impl TestClient {
    /// Serves `handler` on `lp` with the default limits. The server does not keep the loop alive.
    pub fn new(lp: &mut Loop, handler: impl Handler) -> io::Result<TestClient> {
        let server = Server::start(lp, Vec::new(), Limits::default(), handler)?;
        lp.unref(server);
        Ok(TestClient { server })
    }

    /// A client for a server that you have started, with its own limits or under a
    /// [`Lifecycle`](crate::Lifecycle). The server needs no listener.
    pub fn for_server(server: Server) -> TestClient {
        TestClient { server }
    }

    /// Sends a GET. See [`request`](Self::request).
    pub fn get(&self, lp: &mut Loop, target: &str) -> io::Result<TestResponse> {
        self.request(lp, "GET", target, &[], "")
    }

    /// Sends a POST. See [`request`](Self::request).
    pub fn post(
        &self,
        lp: &mut Loop,
        target: &str,
        body: impl AsRef<[u8]>,
    ) -> io::Result<TestResponse> {
        self.request(lp, "POST", target, &[], body)
    }

    /// Sends a request on a connection of its own, and runs the loop until the response is whole.
    ///
    /// # Errors
    /// If the response is cut short, or the loop is stopped first.
    pub fn request(
        &self,
        lp: &mut Loop,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> io::Result<TestResponse> {
        let mut to_server = encode_head(method, target, headers, body.as_ref().len()).into_bytes();
        to_server.extend_from_slice(body.as_ref());
        let wire = Rc::new(RefCell::new(Wire { to_server: to_server.into(), ..Wire::default() }));
        self.server.adopt(lp, Socket::Memory(WireEnd(wire.clone())));
        lp.run_until(|| wire.borrow().is_finished)?;
        let response = TestResponse::parse(&wire.borrow().to_client, method);
        response.ok_or(io::Error::new(io::ErrorKind::UnexpectedEof, "the response was cut short"))
    }
}

fn encode_head(method: &str, target: &str, headers: &[(&str, &str)], length: usize) -> String {
    let mut head = format!("{method} {target} HTTP/1.1\r\n");
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host")) {
        head += "Host: localhost\r\n";
    }
    for (name, value) in headers {
        head += &format!("{name}: {value}\r\n");
    }
    head + &format!("Connection: close\r\nContent-Length: {length}\r\n\r\n")
}

/// What a [`TestClient`] got back.
#[derive(Clone, Debug)]
pub struct TestResponse(InboundResponse);

impl TestResponse {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.0.status
    }

    /// The first header called `name`, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(find_header(&self.0.headers, name)?).ok()
    }

    /// The body, out of its chunks.
    pub fn body(&self) -> &[u8] {
        &self.0.body
    }

    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0.body)
    }

    fn parse(wire: &[u8], method: &str) -> Option<TestResponse> {
        let mut reader = ResponseReader::new(method, u64::MAX, u64::MAX);
        reader.feed(wire).ok()?;
        reader.may_end().then(|| TestResponse(reader.take_response()))
    }
}
