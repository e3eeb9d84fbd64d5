//! The handler that forwards requests.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::ProxyLimits;
use crate::client::{self, Client, ClientError, ClientLimits};
use crate::{Handler, HttpError, Loop, Request, Responder};

type Closed = Box<dyn FnOnce(&mut Loop)>;

/// Forwards every request to one upstream server. Clones are the same proxy.
#[derive(Clone)]
pub struct Proxy(Rc<Shared>);

struct Shared {
    url: String,
    client: RefCell<Client>,
    uses: Cell<usize>,
    closed: RefCell<Vec<Closed>>,
}

impl Proxy {
    /// A proxy to `url`.
    ///
    /// # Errors
    /// If `url` cannot be called.
    pub fn new(url: &str, limits: ProxyLimits) -> Result<Proxy, ClientError> {
        client::check_url(url)?;
        let client = Client::new(ClientLimits {
            idle_timeout: limits.idle_timeout,
            max_calls_per_host: usize::MAX,
            ..ClientLimits::default()
        });
        let (uses, closed) = Default::default();
        Ok(Proxy(Rc::new(Shared { url: url.into(), client: client.into(), uses, closed })))
    }

    /// Calls `callback` once nothing uses the upstream any more.
    pub fn close(&self, lp: &mut Loop, callback: impl FnOnce(&mut Loop) + 'static) {
        self.0.closed.borrow_mut().push(Box::new(callback));
        self.settle(lp);
    }

    fn settle(&self, lp: &Loop) {
        if self.0.uses.get() == 0 {
            for callback in self.0.closed.take() {
                self.0.client.replace(Client::new(ClientLimits::default()));
                lp.callback_queue().defer(callback);
            }
        }
    }
}

impl Handler for Proxy {
    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        let url = format!("{}{}", self.0.url, req.target());
        let call = self.0.client.borrow().request(req.method(), &url).signal(&res.signal());
        let headers = req.headers().filter(|(name, _)| !name.eq_ignore_ascii_case("connection"));
        let call = headers.fold(call, |call, (name, value)| call.header(name, value));
        let proxy = self.clone();
        proxy.0.uses.set(proxy.0.uses.get() + 1);
        call.body(req.body().to_vec()).send(lp, move |lp, outcome| {
            match outcome {
                Ok(response) => (response.headers())
                    .fold(res.status(response.status()), |res, (name, it)| res.header(name, it))
                    .bytes(response.body()),
                Err(error) => res.error(error),
            }
            proxy.0.uses.set(proxy.0.uses.get() - 1);
            proxy.settle(lp);
        });
        Ok(())
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Proxy").field(&self.0.url).finish()
    }
}
