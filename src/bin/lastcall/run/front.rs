//! The handler of every request: it forwards to the copy that serves, or waits for one.

use std::cell::{Cell, RefCell};
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;

use lastcall::proxy::{Proxy, ProxyLimits};
use lastcall::wait::{WaitError, WaitQueue};
use lastcall::{Config, Handler, HttpError, Loop, Plan, Request, Responder};

use super::assets::Assets;
use super::machine::Route;

/// Clones are the same front.
#[derive(Clone)]
pub struct Front(Rc<Shared>);

struct Shared {
    /// The last that served. Even while requests are held, it makes the plans and serves its assets.
    upstream: RefCell<Rc<Upstream>>,
    buffers_requests: bool,
    route: Cell<Route>,
    /// Whether a request that cannot reach the copy is kept for the next.
    has_fallback: Cell<bool>,
    switches: Cell<u64>,
    held: WaitQueue<(Request<'static>, Responder)>,
}

/// How one copy is served.
pub struct Upstream {
    pub proxy: Proxy,
    assets: Assets,
}

impl Upstream {
    pub fn new(address: SocketAddr, assets: Assets) -> Result<Rc<Upstream>, String> {
        let proxy = Proxy::new(&format!("http://{address}"), ProxyLimits::default());
        Ok(Rc::new(Upstream { proxy: proxy.map_err(|error| error.to_string())?, assets }))
    }
}

impl Front {
    /// It holds requests until it is first [switched](Self::switch).
    pub fn new(config: &Config, buffers_requests: bool) -> Result<Front, String> {
        let (most, longest) = (config.limits.max_connections, config.restart_timeout);
        let held = WaitQueue::new("a request that waits for the application", most, longest);
        // This one is only asked for its plans.
        let upstream = Upstream::new((Ipv4Addr::LOCALHOST, 1).into(), Assets::default())?.into();
        let (route, (has_fallback, switches)) = (Route::Hold.into(), Default::default());
        Ok(Front(Rc::new(Shared {
            upstream,
            buffers_requests,
            route,
            has_fallback,
            switches,
            held,
        })))
    }

    /// The requests that were held go that way too.
    pub fn switch(
        &self,
        lp: &mut Loop,
        route: Route,
        to: Option<&Rc<Upstream>>,
        has_fallback: bool,
    ) {
        self.0.route.set(route);
        self.0.has_fallback.set(has_fallback);
        self.0.switches.set(self.0.switches.get() + 1);
        to.inspect(|&to| _ = self.0.upstream.replace(to.clone()));
        if route == Route::Hold {
            return;
        }
        while let Some((req, res)) = self.0.held.pop(lp) {
            self.try_again(lp, &req, res);
        }
    }

    fn try_again(&self, lp: &mut Loop, req: &Request, res: Responder) {
        res.answer_with(|res| self.clone().call(lp, req, res));
    }

    /// A port refuses a moment before we hear that its copy has died. Unless we have heard by now,
    /// the request waits for that news.
    fn fallback(&self) -> impl FnOnce(&mut Loop, &Request, Responder) + use<> {
        let (front, switches) = (self.clone(), self.0.switches.get());
        move |lp, req, res| match front.0.switches.get() == switches {
            true => front.hold(lp, req, res),
            false => front.try_again(lp, req, res),
        }
    }

    fn hold(&self, lp: &mut Loop, req: &Request, res: Responder) {
        let signal = res.close_signal();
        self.0.held.push(lp, (req.to_owned(), res), Some(&signal), |_, (_, res), why| {
            if !matches!(why, WaitError::Aborted(_)) {
                refuse(res);
            }
        });
    }
}

impl Handler for Front {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        match self.0.buffers_requests {
            true => Plan::buffer(),
            false => self.0.upstream.borrow().proxy.clone().plan(lp, head),
        }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        let upstream = self.0.upstream.borrow().clone();
        let Upstream { proxy, assets } = &*upstream;
        match self.0.route.get() {
            _ if assets.take(lp, req) => assets.call(lp, req, res)?,
            Route::To(_) if self.0.has_fallback.get() => {
                proxy.call_or(lp, req, res, self.fallback())?
            }
            Route::To(_) => proxy.clone().call(lp, req, res)?,
            Route::Hold => self.hold(lp, req, res),
            Route::Refuse => refuse(res),
        }
        Ok(())
    }
}

/// The application has not seen the request, so it is safe to send it again.
fn refuse(res: Responder) {
    res.error(HttpError::unavailable("the application is not ready"));
}
