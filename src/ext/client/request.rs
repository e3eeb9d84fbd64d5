//! Putting a request together.

use std::fmt;
use std::time::Duration;

use super::ClientErrorKind::InvalidRequest;
use super::call::{self, CallOptions, Holds};
use super::origin::Origin;
use super::{Client, ClientError, Response};
use crate::proto::OutboundRequest;
use crate::{AbortSignal, Loop};

/// A request that has not been sent. Whatever is wrong with it goes to the callback of
/// [`send`](Self::send), like any other failure.
#[must_use = "nothing happens until `send`"]
pub struct RequestBuilder(Result<CallOptions, ClientError>);

impl RequestBuilder {
    pub(super) fn new(client: &Client, method: &str, url: &str) -> RequestBuilder {
        RequestBuilder(Origin::split(url).and_then(|(origin, target)| {
            let request = OutboundRequest::new(method, &origin.authority(), target)
                .ok_or_else(|| InvalidRequest.because(format!("{method:?} is not a method")))?;
            let (timeout, holds) = (client.limits().total_timeout, Holds::Resources);
            Ok(CallOptions {
                client: client.clone(),
                origin,
                request,
                signal: None,
                timeout,
                holds,
            })
        }))
    }

    /// Adds a header. A name that is not valid, or a value with CR, LF or another control
    /// character, fails the call.
    ///
    /// `Host` replaces the URL's, and `User-Agent` the default. `Content-Length` and
    /// `Transfer-Encoding` are the client's to write, and are ignored.
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> RequestBuilder {
        RequestBuilder(self.0.and_then(|mut options| {
            let added = options.request.add_header(name, value.as_ref());
            added
                .map_err(|fault| InvalidRequest.because(format!("the header {name:?} {fault}")))?;
            Ok(options)
        }))
    }

    /// Adds `name=value` to the URL's query, escaping both.
    pub fn query(self, name: &str, value: &str) -> RequestBuilder {
        self.with(|options| options.request.add_query(name, value))
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> RequestBuilder {
        self.with(|options| options.request.body = body.into())
    }

    /// Ends the call, and closes its connection, when `signal` fires. Give it
    /// [`Responder::signal`](crate::Responder::signal), and a request's deadline covers its calls.
    pub fn signal(self, signal: &AbortSignal) -> RequestBuilder {
        self.with(|options| options.signal = Some(signal.clone()))
    }

    /// Replaces the [`total_timeout`](super::ClientLimits::total_timeout) for this call.
    /// The connect and response timeouts still apply.
    pub fn total_timeout(self, timeout: Duration) -> RequestBuilder {
        self.with(|options| options.timeout = timeout)
    }

    /// Lets a shutdown close its resources while the call goes on.
    pub(crate) fn unguarded(self) -> RequestBuilder {
        self.with(|options| options.holds = Holds::Loop)
    }

    /// Starts the call. The loop calls `done` later, exactly once. Until then the call holds a
    /// [guard](Loop::guard), so the loop stays alive and a shutdown closes no resource.
    pub fn send(
        self,
        lp: &mut Loop,
        done: impl FnOnce(&mut Loop, Result<Response, ClientError>) + 'static,
    ) {
        call::start(lp, self.0, Box::new(lp.domain().bind(done)));
    }

    fn with(mut self, change: impl FnOnce(&mut CallOptions)) -> RequestBuilder {
        if let Ok(options) = &mut self.0 {
            change(options);
        }
        self
    }
}

impl fmt::Debug for RequestBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RequestBuilder").field(&self.0.as_ref().map(CallOptions::label)).finish()
    }
}
