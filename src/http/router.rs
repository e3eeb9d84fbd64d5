//! Choosing a handler by method and path.

use std::fmt;

use super::request::RequestHead;
use super::{Handler, HandlerResult, HttpError, Plan, Request, Responder, pattern};
use crate::Loop;
use crate::proto::Method;
use crate::proto::syntax::is_token;

struct Route {
    method: Method,
    method_name: String,
    pattern: String,
    has_params: bool,
    handler: Box<dyn Handler>,
}

impl Route {
    fn takes(&self, method: Method, path: &str, head: &RequestHead) -> bool {
        self.method == method
            && (method != Method::Other || self.method_name == head.method_name())
            && match self.has_params || head.is_path_escaped {
                true => pattern::matches(&self.pattern, path),
                false => self.pattern == path,
            }
    }

    /// Calls `use_handler` with a request that knows the route's parameters.
    fn enter<T>(
        &mut self,
        req: &Request,
        use_handler: impl FnOnce(&mut dyn Handler, &Request) -> T,
    ) -> T {
        match self.has_params {
            true => use_handler(&mut *self.handler, &req.routed_by(&self.pattern)),
            false => use_handler(&mut *self.handler, req),
        }
    }
}

/// A handler that picks another by the request's method and path.
///
/// In a pattern, `{name}` matches one segment and a final `{*name}` matches the rest of the path;
/// [`Request::param`] gives their values. The most specific pattern wins, whatever the order they
/// were added in. A GET route also answers HEAD. An unknown path gets 404, and a known path with
/// another method gets 405 with `Allow`.
///
/// ```
/// use lastcall::Router;
///
/// let routes = Router::new()
///     .get("/users/me", |_, _, res| res.text("you\n"))
///     .get("/users/{id}", |_, req, res| {
///         let id: u32 = req.parse_param("id")?;
///         res.text(format!("user {id}\n"));
///         Ok(())
///     });
/// ```
#[derive(Default)]
#[must_use]
pub struct Router {
    routes: Vec<Route>,
    fallback: Option<Box<dyn Handler>>,
    /// A closure has no plan of its own, so with only closures a request need be routed only once.
    has_planners: bool,
}

macro_rules! method_shortcuts {
    ($($name:ident $method:literal,)*) => {$(
        #[doc = concat!("Adds a ", $method, " route with a closure. See [`route`](Self::route).")]
        #[track_caller]
        pub fn $name<F, R>(self, pattern: &str, closure: F) -> Router
        where
            F: FnMut(&mut Loop, &Request, Responder) -> R + 'static,
            R: HandlerResult,
        {
            self.add($method.into(), pattern, Box::new(closure))
        }
    )*};
}

impl Router {
    /// A router with no routes.
    pub fn new() -> Router {
        Router::default()
    }

    method_shortcuts! {
        get "GET",
        post "POST",
        put "PUT",
        patch "PATCH",
        delete "DELETE",
    }

    /// Adds a route for any method, with any kind of handler.
    ///
    /// # Panics
    /// If the method or the pattern is not valid, or the route is already there.
    #[track_caller]
    pub fn route(mut self, method: &str, pattern: &str, handler: impl Handler) -> Router {
        self.has_planners = true;
        self.add(method.to_ascii_uppercase(), pattern, Box::new(handler))
    }

    /// Has `handler` answer the paths that no route knows, in place of the 404.
    pub fn fallback(mut self, handler: impl Handler) -> Router {
        self.fallback = Some(Box::new(handler));
        self.has_planners = true;
        self
    }

    #[track_caller]
    fn add(mut self, method: String, pattern: &str, handler: Box<dyn Handler>) -> Router {
        let is_same =
            |r: &Route| r.method_name == method && pattern::are_equivalent(&r.pattern, pattern);
        let is_repeat = self.routes.iter().any(is_same);
        let fault = pattern::fault(pattern)
            .or((!is_token(method.as_bytes())).then_some("the method is not valid"))
            .or(is_repeat.then_some("it is already there"));
        if let Some(fault) = fault {
            panic!("cannot add the route {method} {pattern}: {fault}");
        }
        let rank = pattern::specificity(pattern);
        let place = self.routes.partition_point(|r| pattern::specificity(&r.pattern) <= rank);
        let has_params = pattern.contains('{');
        self.routes.insert(
            place,
            Route {
                method: Method::of(&method),
                method_name: method,
                pattern: pattern.into(),
                has_params,
                handler,
            },
        );
        self
    }

    #[inline(always)]
    fn find(&self, req: &Request) -> Option<usize> {
        let (head, path) = (req.head(), req.path());
        let found = self.routes.iter().position(|route| route.takes(head.method, path, head));
        if found.is_none() && head.method == Method::Head {
            return self.routes.iter().position(|route| route.takes(Method::Get, path, head));
        }
        found
    }

    /// For a request that no route takes: the fallback, or else the 404 or 405.
    #[cold]
    fn miss(&mut self, req: &Request) -> Result<&mut dyn Handler, HttpError> {
        let mut allowed = Vec::new();
        for route in self.routes.iter().filter(|r| pattern::matches(&r.pattern, req.path())) {
            let head = (route.method == Method::Get).then_some("HEAD");
            for method in std::iter::once(&*route.method_name).chain(head) {
                if !allowed.contains(&method) {
                    allowed.push(method);
                }
            }
        }
        if !allowed.is_empty() {
            let allowed = allowed.join(", ");
            let error = HttpError::new(405, format!("this path allows only {allowed}"));
            return Err(error.header("Allow", allowed));
        }
        self.fallback.as_deref_mut().ok_or(HttpError::new(404, "no route has this path"))
    }
}

impl Handler for Router {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        if !self.has_planners && !head.body().is_unread() {
            return Plan::buffer();
        }
        if let Some(found) = self.find(head) {
            return self.routes[found].enter(head, |handler, head| handler.plan(lp, head));
        }
        match self.miss(head) {
            Ok(fallback) => fallback.plan(lp, head),
            Err(error) if head.body().is_unread() => Plan::refuse(error),
            // With no upload to spare, it goes through `call`, so that middleware sees it.
            Err(_) => Plan::buffer(),
        }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        match self.find(req) {
            Some(found) => self.routes[found].enter(req, |handler, req| handler.call(lp, req, res)),
            None => self.miss(req)?.call(lp, req, res),
        }
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.routes.iter().map(|r| (&r.method_name, &r.pattern))).finish()
    }
}
