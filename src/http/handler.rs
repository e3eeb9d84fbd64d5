//! Handlers, and the ways to wrap one in another.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::{ErrorPage, ErrorRenderer, HttpError, PanicPolicy, Plan, Request, Responder};
use crate::{Domain, Loop};

/// Answers requests. Closures are handlers, and so is a [`Router`](crate::Router).
///
/// A handler runs on the loop's thread, so it needs no `Send` or `Sync`, and it must not block.
/// To answer later, move the [`Responder`] into a callback.
pub trait Handler: 'static {
    /// Decides what to do with a request from its head, before any of its body is read.
    ///
    /// A handler around another returns that one's plan, which has its limits and refusals, and may
    /// add to it with [`Plan::or`]. One that wraps nothing can return [`Plan::buffer`], as a closure does.
    ///
    /// There is no default, so that a wrapper cannot forget:
    ///
    /// ```compile_fail,E0046
    /// use lastcall::{Handler, HttpError, Loop, Request, Responder};
    ///
    /// struct Around<H>(H);
    ///
    /// impl<H: Handler> Handler for Around<H> {
    ///     fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    ///         self.0.call(lp, req, res)
    ///     }
    /// }
    /// ```
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan;

    /// Answers a request. An error becomes the response, unless one was already given.
    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError>;

    /// Puts `middleware` in front of this handler. It may answer by itself, or add to the
    /// responder and pass it on to `next`, at once or from a callback. A request that is refused
    /// before its body is read never reaches it.
    ///
    /// A closure that calls a router is no substitute. The server would not see that router's plans, so
    /// a route with an `on_head` or a `with_plan` answers 500 and logs why.
    ///
    /// ```
    /// use lastcall::{Handler, Router};
    ///
    /// let routes = Router::new()
    ///     .get("/", |_, _, res| res.text("ok\n"))
    ///     .wrap(|lp, req, res, next| next.call(lp, req, res.header("X-Frame-Options", "DENY")));
    /// ```
    fn wrap<M>(self, middleware: M) -> impl Handler
    where
        Self: Sized,
        M: FnMut(&mut Loop, &Request, Responder, &Next) -> Result<(), HttpError>,
        M: 'static,
    {
        Wrapped { next: Next(Rc::new(RefCell::new(self))), middleware }
    }

    /// Puts a look at each request's head in front of this handler, to refuse it or to set its
    /// limits. Where both set a limit, the inner handler's stands.
    ///
    /// ```
    /// use lastcall::{Handler, HttpError, Plan, Router};
    ///
    /// let routes = Router::new()
    ///     .post("/upload", |_, _, res| res.status(204).end())
    ///     .on_head(|_, head| match head.header("authorization") {
    ///         Some(_) => Plan::buffer(),
    ///         None => Plan::refuse(HttpError::new(403, "uploads need a token")),
    ///     });
    /// ```
    fn on_head<P>(self, planner: P) -> impl Handler
    where
        Self: Sized,
        P: FnMut(&mut Loop, &Request) -> Plan + 'static,
    {
        Planned { next: self, planner, has_planned: false }
    }

    /// Gives every request to this handler the same limits.
    fn with_plan(self, plan: Plan) -> impl Handler
    where
        Self: Sized,
    {
        self.on_head(move |_, _| plan.clone())
    }

    /// Has `render` make the body of every error: those that handlers return, the router's 404 and
    /// 405, and the server's own, such as 408, 413 and 504. The status and the headers stay.
    ///
    /// The innermost renderer on a request's way is used. A request whose head could not be read has
    /// no way, so it gets the outermost handler's, with an empty method and target.
    ///
    /// So does one that arrives during a forced exit. A response that a handler builds, such as
    /// `res.status(404).text(..)`, is never rendered.
    ///
    /// ```
    /// use lastcall::{ErrorPage, Handler, Router};
    ///
    /// let routes = Router::new().render_errors(|error, _req| {
    ///     ErrorPage::text(format!("Sorry ({}): {}\n", error.status(), error.message()))
    /// });
    /// ```
    fn render_errors<R>(self, render: R) -> impl Handler
    where
        Self: Sized,
        R: Fn(&HttpError, &Request) -> ErrorPage + 'static,
    {
        Rendered { next: self, renderer: ErrorRenderer(Rc::new(render)) }
    }

    /// The renderer for errors that come before a request reaches any handler. A handler that you
    /// write around another should return that one's.
    fn error_renderer(&self) -> Option<ErrorRenderer> {
        None
    }

    /// Chooses what a panic does in this handler, and in every callback that it sets going.
    ///
    /// A panic is still fatal in a callback that was set up outside any request, in an error renderer,
    /// in middleware further out, and in a hook for the whole process, such as `on_close` or
    /// `on_complete`. A WebSocket whose request fails closes with 1011.
    ///
    /// ```
    /// use lastcall::{Handler, PanicPolicy, Router};
    ///
    /// let routes = Router::new()
    ///     .get("/bug", |lp, _, _res| _ = lp.set_immediate(|_| panic!("only this request fails")))
    ///     .panic_policy(PanicPolicy::FailRequest);
    /// ```
    fn panic_policy(self, policy: PanicPolicy) -> impl Handler
    where
        Self: Sized,
    {
        WithPanicPolicy { next: self, policy }
    }
}

/// What a handler closure may return: `()`, or `Result<(), HttpError>` so that it can use `?`.
pub trait HandlerResult: sealed::IntoResult {}

impl HandlerResult for () {}
impl HandlerResult for Result<(), HttpError> {}

mod sealed {
    use super::HttpError;

    pub trait IntoResult {
        fn into_result(self) -> Result<(), HttpError>;
    }

    impl IntoResult for () {
        fn into_result(self) -> Result<(), HttpError> {
            Ok(())
        }
    }

    impl IntoResult for Result<(), HttpError> {
        fn into_result(self) -> Result<(), HttpError> {
            self
        }
    }
}

impl<F, R> Handler for F
where
    F: FnMut(&mut Loop, &Request, Responder) -> R + 'static,
    R: HandlerResult,
{
    fn plan(&mut self, _: &mut Loop, _: &Request) -> Plan {
        Plan::buffer()
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        self(lp, req, res).into_result()
    }
}

/// Returns `closure` as it is. Rust cannot infer a closure's argument types from `impl Handler`,
/// and this saves spelling them out.
pub fn handler<F, R>(closure: F) -> F
where
    F: FnMut(&mut Loop, &Request, Responder) -> R + 'static,
    R: HandlerResult,
{
    closure
}

/// Makes a handler that is also given `state`. This is how handlers share state: keep it in an
/// `Rc`, with a `Cell` or `RefCell` around what changes.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use lastcall::{Router, with_state};
///
/// let visits = Rc::new(Cell::new(0));
/// let routes = Router::new().get("/", with_state(&visits, |visits, _, _, res| {
///     visits.set(visits.get() + 1);
///     res.text(format!("visit {}\n", visits.get()));
/// }));
/// ```
pub fn with_state<S, F, R>(
    state: &S,
    mut closure: F,
) -> impl FnMut(&mut Loop, &Request, Responder) -> R + use<S, F, R>
where
    S: Clone,
    F: FnMut(&S, &mut Loop, &Request, Responder) -> R,
{
    let state = state.clone();
    move |lp, req, res| closure(&state, lp, req, res)
}

impl Handler for Box<dyn Handler> {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        (**self).plan(lp, head)
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        (**self).call(lp, req, res)
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        (**self).error_renderer()
    }
}

/// The handler behind a middleware. Clone it to call it from a callback.
///
/// ```
/// use std::time::Duration;
/// use lastcall::{Handler, Router};
///
/// let delayed = Router::new().wrap(|lp, req, res, next| {
///     let (req, next) = (req.to_owned(), next.clone());
///     lp.set_timeout(Duration::from_millis(10), move |lp| {
///         res.answer_with(|res| next.call(lp, &req, res));
///     });
///     Ok(())
/// });
/// ```
#[derive(Clone)]
pub struct Next(Rc<RefCell<dyn Handler>>);

impl Next {
    /// Calls the handler. The headers that `res` has by now stay, even if that fails.
    pub fn call(&self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        // The loop runs one callback at a time, so it is free unless it was handed its own `Next`.
        let handler = self.0.try_borrow_mut();
        let mut handler = handler.map_err(|_| HttpError::internal("a handler called itself"))?;
        handler.call(lp, req, res.passed_on())
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}

struct Wrapped<M> {
    next: Next,
    middleware: M,
}

impl<M> Handler for Wrapped<M>
where
    M: FnMut(&mut Loop, &Request, Responder, &Next) -> Result<(), HttpError> + 'static,
{
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        self.next.0.borrow_mut().plan(lp, head)
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        (self.middleware)(lp, req, res, &self.next)
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        self.next.0.borrow().error_renderer()
    }
}

struct Planned<H, P> {
    next: H,
    planner: P,
    /// A closure that calls a handler never asks for its plan, and so would skip a login check.
    has_planned: bool,
}

impl<H: Handler, P: FnMut(&mut Loop, &Request) -> Plan + 'static> Handler for Planned<H, P> {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        self.has_planned = true;
        let outer = (self.planner)(lp, head);
        if outer.refusal().is_none() {
            return self.next.plan(lp, head).or(outer);
        }
        self.next.error_renderer().into_iter().for_each(|it| head.extensions().insert(it));
        outer
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        if !self.has_planned {
            return Err(HttpError::internal(
                "a handler was called without its plan, which has its limits and refusals: \
                 put code around it with `wrap`, or pass `Handler::plan` on",
            ));
        }
        self.next.call(lp, req, res)
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        self.next.error_renderer()
    }
}

struct Rendered<H> {
    next: H,
    renderer: ErrorRenderer,
}

impl<H: Handler> Handler for Rendered<H> {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        head.extensions().insert(self.renderer.clone());
        self.next.plan(lp, head)
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        self.next.call(lp, req, res)
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        Some(self.renderer.clone())
    }
}

struct WithPanicPolicy<H> {
    next: H,
    policy: PanicPolicy,
}

impl<H: Handler> Handler for WithPanicPolicy<H> {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        within(self.policy.domain(lp, head, None), lp, |lp| self.next.plan(lp, head))
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        within(self.policy.domain(lp, req, Some(&res)), lp, |lp| self.next.call(lp, req, res))
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        self.next.error_renderer()
    }
}

/// A panic skips the way back, so the loop finds `domain` current when it catches that.
fn within<T>(domain: Domain, lp: &mut Loop, code: impl FnOnce(&mut Loop) -> T) -> T {
    let outer = lp.domain();
    domain.enter(lp);
    let result = code(lp);
    outer.enter(lp);
    result
}
