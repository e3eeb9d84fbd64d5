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

mod part;
mod response;
mod stream;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

pub use part::TestPart;
pub use response::TestResponse;
use stream::Bounds;
pub use stream::TestStream;

use super::{Handler, Server};
use crate::proto::url::push_form_field;
use crate::{Limits, Loop};

/// Sends requests to a handler through a real server, over memory in place of a socket.
///
/// Each request has a connection of its own. No call waits for ever: see
/// [`with_timeout`](Self::with_timeout) and [`with_max_body_bytes`](Self::with_max_body_bytes).
#[derive(Clone, Debug)]
pub struct TestClient {
    server: Server,
    peer: Option<SocketAddr>,
    headers: Vec<(String, String)>,
    bounds: Bounds,
}

impl TestClient {
    /// Serves `handler` on `lp` with the default limits. The server does not keep the loop alive.
    pub fn new(lp: &mut Loop, handler: impl Handler) -> io::Result<TestClient> {
        let server = Server::start(lp, Vec::new(), Limits::default(), handler)?;
        lp.unref(server);
        Ok(TestClient::for_server(server))
    }

    /// A client for a server that you have started, with its own limits or under a
    /// [`Lifecycle`](crate::Lifecycle). The server needs no listener.
    pub fn for_server(server: Server) -> TestClient {
        TestClient { server, peer: None, headers: Vec::new(), bounds: Bounds::default() }
    }

    /// A client of the same server whose requests come from `peer`. Otherwise they have no address.
    #[must_use]
    pub fn with_peer(&self, peer: SocketAddr) -> TestClient {
        TestClient { peer: Some(peer), ..self.clone() }
    }

    /// A client that also sends this header, such as a cookie, with every request.
    #[must_use]
    pub fn with_header(&self, name: &str, value: &str) -> TestClient {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// A client whose calls give up after `timeout` by the loop's clock. The default is a minute,
    /// or a day on a manual clock. As that clock stands still while the loop is busy, a call on it
    /// also gives up after a million turns.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> TestClient {
        TestClient { bounds: Bounds { timeout: Some(timeout), ..self.bounds }, ..self.clone() }
    }

    /// A client whose calls give up when they have read more than this. The default is 64 MiB.
    #[must_use]
    pub fn with_max_body_bytes(&self, max_body_bytes: u64) -> TestClient {
        TestClient { bounds: Bounds { max_body_bytes, ..self.bounds }, ..self.clone() }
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

    /// Posts `fields` as a browser does a form.
    pub fn post_form(
        &self,
        lp: &mut Loop,
        target: &str,
        fields: &[(&str, &str)],
    ) -> io::Result<TestResponse> {
        let mut body = String::new();
        for (name, value) in fields {
            push_form_field(&mut body, name, value);
            body.push('&');
        }
        body.pop();
        let content_type = ("Content-Type", "application/x-www-form-urlencoded");
        self.request(lp, "POST", target, &[content_type], body)
    }

    /// Posts `parts` as a browser does a form that has files.
    pub fn post_multipart(
        &self,
        lp: &mut Loop,
        target: &str,
        parts: &[TestPart],
    ) -> io::Result<TestResponse> {
        let (content_type, body) = part::encode(parts);
        self.request(lp, "POST", target, &[("Content-Type", &content_type)], body)
    }

    /// Sends a request, and runs the loop until the response is whole.
    ///
    /// # Errors
    /// If the response is cut short or passes one of this client's bounds, or the loop is stopped.
    pub fn request(
        &self,
        lp: &mut Loop,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> io::Result<TestResponse> {
        self.send(lp, method, target, headers, body.as_ref()).finish(lp)
    }

    /// Sends a GET, and runs the loop only until the response's head has come. Use it for a body
    /// that is long or has no end.
    pub fn open(&self, lp: &mut Loop, target: &str) -> io::Result<TestStream> {
        let mut stream = self.send(lp, "GET", target, &[], b"");
        stream.wait_for_head(lp)?;
        Ok(stream)
    }

    fn send(
        &self,
        lp: &mut Loop,
        method: &str,
        target: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> TestStream {
        let usual = self.headers.iter().map(|(name, value)| (&**name, &**value));
        let headers: Vec<_> = headers.iter().copied().chain(usual).collect();
        let request = [encode_head(method, target, &headers, body.len()).as_bytes(), body].concat();
        TestStream::start(lp, self.server, self.peer, method, request, self.bounds)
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
