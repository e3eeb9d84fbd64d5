//! A client for one origin, for requests that somebody else has written.

use std::fmt;
use std::rc::Rc;

use super::ClientErrorKind::InvalidRequest;
use super::host::Host;
use super::origin::Origin;
use super::outbound::OutboundRequest;
use super::{ClientError, ClientLimits, RequestBuilder, Shared, dns};
use crate::proto::syntax::is_token;
use crate::util::Moment;

/// Calls one server with requests as they are, as a proxy must: nothing is escaped, and no `Host` or
/// `User-Agent` is added.
pub struct Endpoint(Rc<Host>);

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
        let host = Host::new(Shared::new(limits, None, origin.is_https), origin);
        if host.origin.ip().is_none() {
            host.addresses.set(dns::look_up(&host.origin)?, Moment::NEVER);
        }
        Ok(Endpoint(host))
    }

    /// Begins a request. A `method` that is not a token, or a `target` with a space or a control
    /// character, fails the call.
    pub fn request(&self, method: &str, target: String) -> RequestBuilder {
        let is_one_word = !target.is_empty() && target.bytes().all(|it| it > b' ' && it != 0x7f);
        RequestBuilder(match is_token(method.as_bytes()) && is_one_word {
            true => Ok(OutboundRequest::new(self.0.clone(), method.to_owned(), target)),
            false => Err(InvalidRequest.because("its first line is not valid")),
        })
    }

    /// Its host and port, as in a `Host` header.
    pub fn authority(&self) -> String {
        self.0.origin.authority()
    }

    /// How many bytes the server has sent in all, heads included.
    pub fn bytes_read(&self) -> u64 {
        self.0.bytes_read.get()
    }

    /// Closes the connections that are kept for later calls.
    pub fn close_idle_connections(&self) {
        self.0.idle.close_all();
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({self})")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.origin.fmt(f)
    }
}
