//! Load shedding: 503 for the requests that the loop reaches too late.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use crate::{ErrorRenderer, Handler, HttpError, Loop, Plan, Request, Responder};

/// A busy process must not be taken for a dead one, nor go dark when its figures matter most.
const PROBES: [&str; 3] = ["/readyz", "/livez", "/metrics"];

/// An overload is over once a whole period of this length has had no shed.
const CALM: Duration = Duration::from_secs(1);

/// Answers 503 with `Retry-After`, from the head alone, while [`Loop::delay`] is above a limit.
/// Clones are the same shedder.
///
/// Each request is judged by itself, so there is no switch to flap: the loop serves all that it
/// can reach in time and refuses only the excess. `/readyz`, `/livez` and `/metrics` are spared.
///
/// [`Lifecycle::serve`](crate::Lifecycle::serve) uses one when `SHED_DELAY_MS` is set. For a
/// server of your own:
///
/// ```
/// use std::time::Duration;
/// use lastcall::Router;
/// use lastcall::overload::Shedder;
///
/// let shedder = Shedder::new(Duration::from_millis(50));
/// shedder.spare("/healthz");
/// let routes = shedder.around(Router::new().get("/", |_, _, res| res.text("ok\n")));
/// ```
#[derive(Clone, Debug)]
pub struct Shedder(Rc<Shared>);

#[derive(Debug)]
struct Shared {
    max_delay: Duration,
    spared: RefCell<Vec<String>>,
    count: Cell<u64>,
    is_shedding: Cell<bool>,
}

impl Shedder {
    /// A shedder that refuses requests while the loop runs more than `max_delay` late.
    pub fn new(max_delay: Duration) -> Shedder {
        let spared = RefCell::new(PROBES.map(String::from).into());
        Shedder(Rc::new(Shared { max_delay, spared, count: 0.into(), is_shedding: false.into() }))
    }

    /// Never sheds a request for exactly this path.
    pub fn spare(&self, path: impl Into<String>) {
        self.0.spared.borrow_mut().push(path.into());
    }

    /// Puts the shedder in front of `handler`. That is not called for a request that is shed, but it
    /// does [plan](Handler::plan) it, so the 503 has its CORS headers and its error renderer.
    pub fn around<H: Handler>(&self, handler: H) -> impl Handler + use<H> {
        Shedding { shedder: self.clone(), next: handler }
    }

    /// How many requests it has refused.
    pub fn refused(&self) -> u64 {
        self.0.count.get()
    }

    fn judge(&self, lp: &mut Loop, head: &Request) -> Plan {
        let delay = lp.delay();
        if delay <= self.0.max_delay || self.0.spared.borrow().iter().any(|it| it == head.path()) {
            return Plan::buffer();
        }
        if !self.0.is_shedding.replace(true) {
            log::warn!("shedding load: the loop runs {} ms late", delay.as_millis());
            self.watch_for_calm(lp);
        }
        self.0.count.set(self.refused() + 1);
        Plan::refuse(HttpError::unavailable("the server is overloaded"))
    }

    /// So that an overload is two lines in the log, however long it lasts.
    fn watch_for_calm(&self, lp: &mut Loop) {
        let (shedder, before) = (self.clone(), self.refused());
        let mut last_seen = before + 1;
        let timer = lp.set_interval(CALM, move |lp, timer| {
            let count = shedder.refused();
            if std::mem::replace(&mut last_seen, count) == count {
                log::info!("no longer shedding load; requests refused: {}", count - before);
                shedder.0.is_shedding.set(false);
                lp.clear_interval(timer);
            }
        });
        lp.set_label(timer, "the watch for the end of an overload");
        lp.unref(timer);
    }
}

struct Shedding<H> {
    shedder: Shedder,
    next: H,
}

impl<H: Handler> Handler for Shedding<H> {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        self.shedder.judge(lp, head).or(self.next.plan(lp, head))
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        self.next.call(lp, req, res)
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        self.next.error_renderer()
    }
}
