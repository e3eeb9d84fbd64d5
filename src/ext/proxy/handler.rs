//! The handler that forwards requests.

use std::fmt;
use std::rc::Rc;
use std::time::Instant;

use super::hop::Headers;
use super::relay::{Fallback, Relay, Stage};
use super::upstream::{Place, Upstream};
use super::{ProxyLimits, request};
use crate::client::{Call, ClientError};
use crate::{Handler, HttpError, Loop, Plan, Request, Responder};

/// A body up to this size that came with its head goes with it too, and can be sent a second time.
const SMALL_BODY_BYTES: usize = 2048;

/// A larger body than this cannot have come with its head. The server has collected and counted it,
/// and the call shares those bytes.
const MOST_COPIED_BYTES: usize = 128 * 1024;

/// Forwards every request to one upstream server, and streams the bodies both ways. Clones are the
/// same proxy.
///
/// ```
/// use lastcall::proxy::{Proxy, ProxyLimits};
/// use lastcall::{Handler, Plan, Router};
///
/// let camera = Proxy::new("http://127.0.0.1:9000", ProxyLimits::default())?;
/// let routes = Router::new()
///     .get("/", |_, _, res| res.text("home\n"))
///     .mount("/camera", camera.with_plan(Plan::buffer().deadline(None)));
/// # Ok::<(), lastcall::client::ClientError>(())
/// ```
///
/// The upstream gets the path and `Host` as the client sent them, with a mount's prefix. The deadline
/// and the limits on a request's body are those of the server, or of the route's [`Plan`].
///
/// When the server closes, a WebSocket is closed with code 1001 between two messages. An event stream
/// that outlasts its [grace](ProxyLimits::event_stream_grace) is interrupted between two events. All
/// else is waited for.
///
/// # Headers
///
/// - Those that concern one connection are dropped both ways: `Connection` and those that it names,
///   `Keep-Alive`, `Proxy-Connection`, `Proxy-Authenticate`, `Proxy-Authorization`, `TE`, `Trailer` and
///   `Upgrade`. `Connection` cannot remove `Host`, a length, or a header that the proxy adds.
/// - `Host` is replaced by the host of a target that is a whole URL. With neither, it is the
///   upstream's.
/// - `X-Forwarded-For`, `X-Real-IP` and `X-Forwarded-Proto` are replaced by the real client's one
///   address and its scheme. A client on a Unix socket may have no address.
/// - These pass only from a trusted proxy, as servers believe them: any other `X-Forwarded-*`,
///   `Remote-User`, `X-Remote-User`, `Remote-Addr`, `Client-IP`, `X-Client-IP`, `X-Host`, `X-Scheme`,
///   `X-Url-Scheme`, `X-HTTPS`, `Front-End-Https`, `Script-Name`, `X-Script-Name` and `Path-Info`.
/// - `Forwarded` is dropped. So are other spellings of those headers and of the lengths, such as
///   `SCRIPT_NAME`. Any other name with an underscore passes.
/// - The proxy writes its own `Content-Length` or `Transfer-Encoding`, and a known length is kept. It
///   adds `Via` to requests, writes `Date` in responses, and answers `Expect: 100-continue` itself.
/// - `Max-Forwards` is counted down in OPTIONS and TRACE. At 0 they get 204 and 501.
///
/// Other headers and the target pass as they are. Trailers, reason phrases and interim responses do
/// not.
///
/// # Bodies and failures
///
/// To collect each body first, call the proxy from a closure, whose plan is to buffer. What is queued
/// counts against `MAX_BUFFERED_BYTES`, and so does the request's head until the response has ended. A
/// head of over 2 KiB that does not fit gets 503.
///
/// The write timeout cuts off a client that stops reading, but not a response whose upstream is quiet.
/// If the client closes its sending side, so does the proxy, and it delivers whatever comes back. If
/// the upstream answers during an upload, the client gets that answer and its connection closes.
///
/// A request is sent again only if its method is idempotent, and any body came with its head and is at
/// most 2 KiB. A 502 names the kind of failure, and the log has the details of at most 10 in 10 s.
///
/// # Upgrades
///
/// After a 101 the two connections become a tunnel, until the upstream closes. A request for `h2c`, or
/// another protocol that carries HTTP, is forwarded as an ordinary one: inside such a tunnel a client
/// could reach any path and claim any address.
///
/// Once a closing tunnel's last bytes have arrived, each side has 1 s to close. Until then it is
/// dropped if none move for 30 s, which in a shutdown makes the exit code 1.
#[derive(Clone)]
pub struct Proxy(Rc<Upstream>);

impl Proxy {
    /// A proxy to `url`, such as `http://127.0.0.1:9000`. A name in it is looked up now, once, and
    /// that blocks.
    ///
    /// # Errors
    /// If `url` cannot be called or has a path, or its name has no address.
    pub fn new(url: &str, limits: ProxyLimits) -> Result<Proxy, ClientError> {
        Upstream::new(url, limits).map(Rc::new).map(Proxy)
    }

    /// Winds up event streams and WebSockets as the server's close would, and lets other requests
    /// finish. The loop calls `callback` once nothing uses the upstream, and the kept connections are
    /// closed. Stop giving the proxy requests first: it still forwards any that it gets.
    /// It has no deadline, so set a timer that calls
    /// [`close_all_connections`](Self::close_all_connections).
    pub fn close(&self, lp: &mut Loop, callback: impl FnOnce(&mut Loop) + 'static) {
        self.0.close(lp, callback);
    }

    /// Gives up on all that is being forwarded: a request gets 504, and a body ends in a way that
    /// never looks complete. Call it before you stop the upstream. Otherwise a body that has no
    /// length would end with the upstream's connection, just as a whole one does.
    pub fn close_all_connections(&self) {
        self.0.is_given_up.set(true);
        self.0.places.borrow().iter().flat_map(|place| &place.call).for_each(Call::abort);
    }

    /// Forwards a request as [`call`](Handler::call) does. But if the upstream cannot be connected to,
    /// and so has seen nothing of it, `fallback` gets it with its body still unread.
    pub fn call_or(
        &self,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
        fallback: impl FnOnce(&mut Loop, &Request, Responder) + 'static,
    ) -> Result<(), HttpError> {
        let kept = req.to_owned();
        self.forward(lp, req, res, Some(Box::new(move |lp, res| fallback(lp, &kept, res))))
    }

    /// How many requests it is forwarding, with streams and tunnels.
    pub fn requests(&self) -> usize {
        self.0.count_leases()
    }

    /// How many bytes the upstream has sent in all. While that grows, it is alive.
    pub fn bytes_read(&self) -> u64 {
        self.0.endpoint.bytes_read()
    }

    /// When the oldest request began in which the upstream waits for its client, to send or to read.
    pub fn waiting_for_client_since(&self) -> Option<Instant> {
        self.0.places.borrow().iter().filter_map(Place::waiting_for_client_since).min()
    }

    fn forward(
        &self,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
        fallback: Option<Fallback>,
    ) -> Result<(), HttpError> {
        let (headers, silence) = (Headers::new(req.headers()), self.0.limits.silence_timeout);
        let Some(onward) = request::onward(req, &headers, &self.0.endpoint) else {
            return answer_as_last_hop(req, res);
        };
        let onward = onward.signal(&res.close_signal()).silence_timeout(silence);
        let Some(charge) = res.budget().reserve(size_of_request(req, &headers)) else {
            return Err(HttpError::unavailable("the server's buffers are full"));
        };
        let (hang_up, budget) = (res.signal(), res.budget().clone());
        let relay = Relay {
            is_get: req.method() == "GET",
            is_head: req.method() == "HEAD",
            streams_body: request::streams_body(req, &headers),
            hang_up: hang_up.clone(),
            stage: Stage::Waiting(res),
            fallback,
            _charge: charge,
            lease: self.0.lease(),
        };
        let (place, call) = (relay.lease.place, onward.stream(lp, relay));
        self.0.places.borrow_mut()[place].call = Some(call.clone());
        call.response().charge_to(&budget);
        // A client that has left and one that only has no more to send look the same. The upstream
        // decides which it is, as it would without us.
        hang_up.on_abort(move |_, _| call.half_close());
        Ok(())
    }
}

impl Handler for Proxy {
    fn plan(&mut self, _: &mut Loop, head: &Request) -> Plan {
        let is_at_hand = !head.body().is_unread() && head.body().len() <= SMALL_BODY_BYTES;
        if is_at_hand { Plan::buffer() } else { Plan::stream() }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        self.forward(lp, req, res, None)
    }
}

/// What the call keeps of it.
fn size_of_request(req: &Request, headers: &Headers) -> u64 {
    let headers: usize = headers.all().map(|(name, value)| name.len() + value.len()).sum();
    let body = Some(req.body().len()).filter(|&size| size <= MOST_COPIED_BYTES);
    (req.target().len() + headers + body.unwrap_or(0)) as u64
}

/// For an OPTIONS or a TRACE that may not be forwarded any further.
fn answer_as_last_hop(req: &Request, res: Responder) -> Result<(), HttpError> {
    if req.method() == "TRACE" {
        // An echo would show a script the credentials that its browser has added.
        return Err(HttpError::new(501, "Max-Forwards is 0, and this proxy does not echo TRACE"));
    }
    res.status(204).end();
    Ok(())
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Proxy({})", self.0.endpoint)
    }
}
