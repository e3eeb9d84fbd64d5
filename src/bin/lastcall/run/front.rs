//! The handler of every request: it forwards to the instance that serves, or waits for the first.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use lastcall::proxy::Proxy;
use lastcall::wait::{WaitError, WaitQueue};
use lastcall::{Config, Handler, HttpError, Loop, Plan, Request, Responder};

/// Clones are the same front.
#[derive(Clone)]
pub struct Front(Rc<Shared>);

struct Shared {
    upstream: RefCell<Proxy>,
    state: Cell<State>,
    held: WaitQueue<(Request<'static>, Responder)>,
}

#[derive(Clone, Copy)]
enum State {
    Holding,
    Forwarding,
    /// The application never became ready.
    Refusing,
}

impl Front {
    /// It holds requests until it is first [switched](Self::switch_to).
    pub fn new(first: Proxy, config: &Config) -> Front {
        let (most, longest) = (config.limits.max_connections, config.restart_timeout);
        let held = WaitQueue::new("a request that waits for the application", most, longest);
        let (upstream, state) = (RefCell::new(first), Cell::new(State::Holding));
        Front(Rc::new(Shared { upstream, state, held }))
    }

    pub fn switch_to(&self, lp: &mut Loop, upstream: Proxy) {
        self.0.upstream.replace(upstream);
        self.enter(lp, State::Forwarding);
    }

    pub fn refuse_all(&self, lp: &mut Loop) {
        self.enter(lp, State::Refusing);
    }

    fn enter(&self, lp: &mut Loop, state: State) {
        self.0.state.set(state);
        while let Some((req, res)) = self.0.held.pop(lp) {
            res.answer_with(|res| self.clone().call(lp, &req, res));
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
        self.0.upstream.borrow_mut().plan(lp, head)
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        match self.0.state.get() {
            State::Forwarding => return self.0.upstream.borrow_mut().call(lp, req, res),
            State::Holding => self.hold(lp, req, res),
            State::Refusing => refuse(res),
        }
        Ok(())
    }
}

/// The application has not seen the request, so it is safe to send it again.
fn refuse(res: Responder) {
    res.error(HttpError::unavailable("the application is not ready"));
}
