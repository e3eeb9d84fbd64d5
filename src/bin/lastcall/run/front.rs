//! The handler of every request: it forwards to the copy that serves, or waits for one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use lastcall::proxy::Proxy;
use lastcall::wait::{WaitError, WaitQueue};
use lastcall::{Config, Handler, HttpError, Loop, Plan, Request, Responder};

use super::assets::Assets;

/// Clones are the same front.
#[derive(Clone)]
pub struct Front(Rc<Shared>);

struct Shared {
    /// The last that served. It makes the plans, even while requests are held.
    upstream: RefCell<Proxy>,
    /// Those of that copy. They need no process, so they are served while other requests are held.
    assets: RefCell<Assets>,
    buffers_requests: bool,
    way: RefCell<Way>,
    switches: Cell<u64>,
    held: WaitQueue<(Request<'static>, Responder)>,
}

#[derive(Clone)]
pub enum Way {
    Hold,
    /// With a fallback, a request that cannot reach the copy is kept for the next.
    Forward {
        to: Proxy,
        assets: Assets,
        has_fallback: bool,
    },
    Refuse,
}

impl Front {
    /// It holds requests until it is first [switched](Self::switch).
    pub fn new(first: Proxy, config: &Config, buffers_requests: bool) -> Front {
        let (most, longest) = (config.limits.max_connections, config.restart_timeout);
        let held = WaitQueue::new("a request that waits for the application", most, longest);
        let (upstream, way) = (RefCell::new(first), RefCell::new(Way::Hold));
        let (assets, switches) = Default::default();
        Front(Rc::new(Shared { upstream, assets, buffers_requests, way, switches, held }))
    }

    /// The requests that were held go that way too.
    pub fn switch(&self, lp: &mut Loop, way: Way) {
        self.0.way.replace(way.clone());
        self.0.switches.set(self.0.switches.get() + 1);
        match way {
            Way::Hold => return,
            Way::Forward { to, assets, .. } => {
                self.0.upstream.replace(to);
                self.0.assets.replace(assets);
            }
            Way::Refuse => {}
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
            false => self.0.upstream.borrow_mut().plan(lp, head),
        }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        if self.0.assets.borrow().take(lp, req) {
            return self.0.assets.borrow().call(lp, req, res);
        }
        let way = self.0.way.borrow().clone();
        match way {
            Way::Forward { to, has_fallback: true, .. } => {
                return to.call_or(lp, req, res, self.fallback());
            }
            Way::Forward { mut to, .. } => return to.call(lp, req, res),
            Way::Hold => self.hold(lp, req, res),
            Way::Refuse => refuse(res),
        }
        Ok(())
    }
}

/// The application has not seen the request, so it is safe to send it again.
fn refuse(res: Responder) {
    res.error(HttpError::unavailable("the application is not ready"));
}
