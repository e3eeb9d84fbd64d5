//! A client for one origin, for requests that somebody else has written.

use std::fmt;
use std::rc::Rc;

use super::ClientErrorKind::InvalidRequest;
use super::options::CallOptions;
use super::origin::Origin;
use super::outbound::OutboundRequest;
use super::{Client, ClientError, ClientLimits, RequestBuilder, dns};
use crate::util::Moment;

/// Calls one server with requests as they are, as a proxy must: nothing is escaped, and no `Host` or
/// `User-Agent` is added.
pub struct Endpoint {
    client: Client,
    origin: Rc<Origin>,
}

impl Endpoint {
    /// If `url` has a name, this looks it up, once, and that blocks.
    ///
    /// # Errors
    /// If `url` cannot be called or has a path, or its name has no address.
    pub fn new(url: &str, limits: ClientLimits) -> Result<Endpoint, ClientError> {
        let (origin, "" | "/") = Origin::split(url)? else {
            let cause = "the URL has a path or a query, but requests are sent on with their own";
            return Err(InvalidRequest.because(cause));
        };
        let client = Client::build(limits, None, origin.scheme);
        if origin.ip().is_none() {
            client.pin(&origin, dns::look_up(&origin)?, Moment::NEVER);
        }
        Ok(Endpoint { client, origin: Rc::new(origin) })
    }

    /// Begins a request. A `method` that is not a token, or a `target` with a space or a control
    /// character, fails the call.
    pub fn request(&self, method: &str, target: String) -> RequestBuilder {
        let request = OutboundRequest::verbatim(method.to_owned(), target);
        let options = request.map(|it| CallOptions::new(&self.client, self.origin.clone(), it));
        RequestBuilder(options.ok_or_else(|| InvalidRequest.because("its first line is not valid")))
    }

    /// Its host and port, as in a `Host` header.
    pub fn authority(&self) -> String {
        self.origin.authority()
    }

    /// Closes the connections that are kept for later calls.
    pub fn close_idle_connections(&self) {
        self.client.host(&self.origin).idle.close_all();
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({self})")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}
