//! Putting a request together.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use super::ClientErrorKind::InvalidRequest;
use super::origin::Origin;
use super::outbound::{Holds, OutboundBody, OutboundRequest};
use super::{Call, CallListener, Client, ClientError, Response, call};
use crate::proto::Framing;
use crate::proto::syntax::{ByteSet, is_token};
use crate::proto::url::push_escaped;
use crate::{AbortSignal, Loop};

/// What a target may have as it is. A `%` is taken to start an escape already.
static TARGET: ByteSet = ByteSet::alphanumeric_and(b"-._~%!$&'()*+,;=:@/?[]");

/// Some servers, such as GitHub's API, refuse a request that has none.
const USER_AGENT: &str = concat!("lastcall/", env!("CARGO_PKG_VERSION"));

type Done = Box<dyn FnOnce(&mut Loop, Result<Response, ClientError>)>;

/// A request that has not been sent. Whatever is wrong with it goes to the callback of
/// [`send`](Self::send), like any other failure.
#[must_use = "nothing happens until `send`"]
pub struct RequestBuilder(pub(super) Result<Box<OutboundRequest>, ClientError>);

impl RequestBuilder {
    pub(super) fn new(client: &Client, method: &str, url: &str) -> RequestBuilder {
        RequestBuilder(Origin::split(url).and_then(|(origin, path_and_query)| {
            if !is_token(method.as_bytes()) {
                return Err(InvalidRequest.because(format!("{method:?} is not a method")));
            }
            let mut target = String::from(if path_and_query.starts_with('/') { "" } else { "/" });
            push_escaped(&mut target, path_and_query, &TARGET);
            let (authority, host) = (origin.authority(), client.host(origin));
            let mut request = OutboundRequest::new(host, method.to_ascii_uppercase(), target);
            request.set_default("Host", &authority);
            request.set_default("User-Agent", USER_AGENT);
            Ok(request)
        }))
    }

    /// Adds a header. A name that is not valid, or a value with CR, LF or another control
    /// character, fails the call.
    ///
    /// `Host` replaces the URL's, and `User-Agent` the default, which is `lastcall/VERSION`.
    /// `Content-Length` and `Transfer-Encoding` are the client's to write, and are ignored.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> RequestBuilder {
        self.add_header(name, value.as_ref());
        self
    }

    fn add_header(&mut self, name: &str, value: &[u8]) {
        let Ok(request) = &mut self.0 else { return };
        if let Err(fault) = request.add_header(name, value) {
            self.0 = Err(InvalidRequest.because(format!("the header {name:?} {fault}")));
        }
    }

    /// Adds `name=value` to the URL's query, escaping both.
    pub fn query(self, name: &str, value: &str) -> RequestBuilder {
        self.with(|request| request.add_query(name, value))
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> RequestBuilder {
        self.shared_body(Rc::new(body.into()))
    }

    /// Sets a body that others hold too, such as [a request's](crate::Body::into_shared). It is not copied.
    pub fn shared_body(self, body: Rc<Vec<u8>>) -> RequestBuilder {
        let body = if body.is_empty() { OutboundBody::Empty } else { OutboundBody::Whole(body) };
        self.with(|request| request.body = body)
    }

    /// Says that the body will come through [`Call::write`], for a call that is started with
    /// [`stream`](Self::stream). With no `length` it is sent in chunks.
    pub fn streamed_body(self, length: Option<u64>) -> RequestBuilder {
        let framing = length.map_or(Framing::Chunked, Framing::Length);
        self.with(|request| request.body = OutboundBody::Streamed(framing))
    }

    /// Asks the server to switch to `protocol`, for a call that is started with
    /// [`stream`](Self::stream). After a 101 the call carries that protocol's bytes both ways, until
    /// the server closes.
    pub fn upgrade(self, protocol: impl AsRef<[u8]>) -> RequestBuilder {
        let asking = self.header("Connection", "Upgrade").header("Upgrade", protocol);
        asking.with(|request| request.may_switch = true)
    }

    /// Ends the call, and closes its connection, when `signal` fires. Give it
    /// [`Responder::signal`](crate::Responder::signal), and a request's deadline covers its calls.
    pub fn signal(self, signal: &AbortSignal) -> RequestBuilder {
        self.with(|request| request.signal = Some(signal.clone()))
    }

    /// Replaces the [`total_timeout`](super::ClientLimits::total_timeout) for this call.
    /// The connect and response timeouts still apply.
    pub fn total_timeout(self, timeout: Duration) -> RequestBuilder {
        self.with(|request| request.total_timeout = timeout)
    }

    /// Also ends the call, as a `ResponseTimeout`, if no byte moves in either direction for this
    /// long. It suits a stream, whose [`total_timeout`](Self::total_timeout) has to be long.
    pub fn silence_timeout(self, timeout: Duration) -> RequestBuilder {
        self.with(|request| request.silence_timeout = timeout)
    }

    /// Lets a shutdown close its resources while the call goes on.
    pub fn unguarded(self) -> RequestBuilder {
        self.with(|request| request.holds = Holds::Loop)
    }

    /// Starts the call. The loop calls `done` later, exactly once. Until then the call holds a
    /// [guard](Loop::guard), so the loop stays alive and a shutdown closes no resource.
    pub fn send(
        self,
        lp: &mut Loop,
        done: impl FnOnce(&mut Loop, Result<Response, ClientError>) + 'static,
    ) {
        self.collect(lp, Box::new(done));
    }

    fn collect(self, lp: &mut Loop, done: Done) {
        let request = self.0.and_then(|request| {
            match request.may_switch || matches!(request.body, OutboundBody::Streamed(_)) {
                true => Err(InvalidRequest.because("a streamed body or an upgrade needs `stream`")),
                false => Ok(request),
            }
        });
        call::start(lp, request, Box::new(Collector { response: None, done }));
    }

    /// Starts the call, and gives `listener` the response as it arrives, in constant memory and with
    /// no limit on the body's size. The timeouts apply as they do to [`send`](Self::send).
    ///
    /// The call keeps the loop alive, but holds no [guard](Loop::guard). If a shutdown is to wait
    /// for it, keep a guard or a [`Responder`](crate::Responder) in `listener`.
    #[track_caller]
    pub fn stream(self, lp: &mut Loop, listener: impl CallListener) -> Call {
        let unbounded = self.with(|request| {
            (request.max_body_bytes, request.holds) = (u64::MAX, Holds::LoopUnnamed);
        });
        call::start(lp, unbounded.0, Box::new(listener))
    }

    pub(super) fn with(mut self, change: impl FnOnce(&mut OutboundRequest)) -> RequestBuilder {
        if let Ok(request) = &mut self.0 {
            change(request);
        }
        self
    }
}

/// Makes a whole response of a streamed one.
struct Collector {
    response: Option<Response>,
    done: Done,
}

impl CallListener for Collector {
    fn on_response(&mut self, _: &mut Loop, _: &Call, response: Response) {
        self.response = Some(response);
    }

    fn on_data(&mut self, _: &mut Loop, _: &Call, data: &[u8]) {
        self.response.iter_mut().for_each(|response| response.body.extend_from_slice(data));
    }

    fn on_end(self: Box<Self>, lp: &mut Loop, result: Result<(), ClientError>) {
        let Collector { response, done } = *self;
        done(lp, result.map(|()| response.expect("a call that succeeds has had a response")));
    }
}

impl fmt::Debug for RequestBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestBuilder").field(&self.0.as_ref().map(|it| it.label())).finish()
    }
}
