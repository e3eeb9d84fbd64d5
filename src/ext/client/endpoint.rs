//! A client for one origin, for requests that somebody else has written.

use std::fmt;
use std::rc::Rc;

use super::ClientErrorKind::InvalidRequest;
use super::call::CallOptions;
use super::origin::Origin;
use super::{Client, ClientError, ClientLimits, RequestBuilder, dns};
use crate::proto::OutboundRequest;
use crate::util::Moment;

pub(crate) struct Endpoint {
    client: Client,
    origin: Rc<Origin>,
}

impl Endpoint {
    /// If `url` has a name, this looks it up, once, and that blocks.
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

    /// Begins a call that sends `request` as it is.
    pub fn request(&self, request: OutboundRequest) -> RequestBuilder {
        RequestBuilder(Ok(CallOptions::new(&self.client, self.origin.clone(), request)))
    }

    pub fn authority(&self) -> String {
        self.origin.authority()
    }

    pub fn close_idle_connections(&self) {
        self.client.host(&self.origin).idle.close_all();
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}
