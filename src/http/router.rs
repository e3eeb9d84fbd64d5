//! Choosing a handler by method and path.

use std::fmt;
use std::rc::Rc;

use super::pattern::Wildcard;
use super::route_tree::{RouteTree, WHOLE_SERVER};
use super::{Handler, HandlerResult, HttpError, Plan, Request, Responder, pattern};
use crate::Loop;
use crate::proto::Method;
use crate::proto::syntax::is_token;

struct Route {
    kind: Kind,
    pattern: Rc<str>,
    wildcard: Wildcard,
    handler: Box<dyn Handler>,
}

#[derive(PartialEq)]
enum Kind {
    Endpoint {
        method: Method,
        method_name: String,
        has_params: bool,
    },
    /// It takes every method, and every path below its pattern.
    Mount,
}

/// Why no route takes a request.
#[derive(PartialEq)]
enum Miss {
    UnknownPath,
    OtherMethod,
}

impl Route {
    fn takes(&self, wanted: Method, req: &Request) -> bool {
        let Kind::Endpoint { method, method_name, .. } = &self.kind else { return true };
        *method == wanted && (wanted != Method::Other || method_name == req.method())
    }

    /// `None` for a mount.
    fn method_name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Endpoint { method_name, .. } => Some(method_name),
            Kind::Mount => None,
        }
    }

    /// Calls `use_handler` with a request that knows the route's parameters, if they can be decoded.
    /// If they cannot, no other route is tried: that could be a way round this one's guard.
    fn enter<T>(
        &mut self,
        req: &Request,
        use_handler: impl FnOnce(&mut dyn Handler, &Request) -> T,
    ) -> Result<T, HttpError> {
        if req.head().is_path_escaped {
            pattern::check_values(&self.pattern, req.route_path(), self.wildcard)?;
        }
        let handler = &mut *self.handler;
        Ok(match self.kind {
            Kind::Endpoint { has_params: false, .. } => use_handler(handler, req),
            Kind::Endpoint { .. } => use_handler(handler, &req.routed_by(&self.pattern)),
            Kind::Mount => use_handler(handler, &req.mounted_at(&self.pattern)),
        })
    }
}

/// A handler that picks another by the request's method and path.
///
/// In a pattern, `{name}` matches one segment and a final `{*name}` matches the rest of the path;
/// [`Request::param`] gives their values, and one that cannot be decoded gets 400. The most specific
/// pattern wins, whatever the order they were added in. A GET route also answers HEAD. An unknown
/// path gets 404, and a known path with another method gets 405 with `Allow`. That goes for OPTIONS
/// too, unless it has a route. Its pattern may also be `*`, which is how a client asks about the
/// server as a whole.
///
/// Patterns are compared one segment at a time, and plain text beats `{name}`, which beats `{*name}`.
/// Plain text matches even if the client has percent-encoded it, and `{name}` never matches an empty
/// segment. Routes are kept in a tree, so finding one takes no longer when there are many.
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
    tree: RouteTree,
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
            self.add($method.into(), pattern, Wildcard::Text, Box::new(closure))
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
        options "OPTIONS",
    }

    /// Adds a route for any method, with any kind of handler. That handler is the judge of a
    /// `{*wildcard}` that cannot be decoded, as it may have a use for the bytes. To get the usual 400,
    /// read it with [`Request::parse_param`].
    ///
    /// # Panics
    /// If the method or the pattern is not valid, or the route is already there.
    #[track_caller]
    pub fn route(mut self, method: &str, pattern: &str, handler: impl Handler) -> Router {
        self.has_planners = true;
        self.add(method.to_ascii_uppercase(), pattern, Wildcard::Path, Box::new(handler))
    }

    /// Gives `handler` every request for `prefix` and the paths below it, unless a route of this
    /// router is more specific. The prefix may have `{parameters}`.
    ///
    /// A mounted router's patterns leave the prefix out. Its middleware runs only for its own
    /// requests, and its 404 and 405 stand: they do not fall back to this router.
    ///
    /// ```
    /// use lastcall::{Handler, Router};
    ///
    /// let api = Router::new()
    ///     .get("/users/{id}", |_, req, res| res.text(req.path())) // GET /api/users/7
    ///     .wrap(|lp, req, res, next| next.call(lp, req, res.header("Cache-Control", "no-store")));
    /// let site = Router::new().get("/", |_, _, res| res.text("home\n")).mount("/api", api);
    /// ```
    ///
    /// # Panics
    /// If the prefix is not a valid pattern, has a wildcard, or is mounted already.
    #[track_caller]
    pub fn mount(mut self, prefix: &str, handler: impl Handler) -> Router {
        let (pattern, handler) = (prefix.strip_suffix('/').unwrap_or(prefix), Box::new(handler));
        let below = format!("{pattern}/{{*rest}}");
        let places = [pattern, &below];
        let route =
            Route { kind: Kind::Mount, pattern: pattern.into(), wildcard: Wildcard::Path, handler };
        if let Some(fault) = pattern::fault(&below).or_else(|| self.insert(route, &places).err()) {
            panic!("cannot mount at {prefix}: {fault}");
        }
        self.has_planners = true;
        self
    }

    /// Has `handler` answer the paths that no route knows, in place of the 404.
    pub fn fallback(mut self, handler: impl Handler) -> Router {
        self.fallback = Some(Box::new(handler));
        self.has_planners = true;
        self
    }

    #[track_caller]
    fn add(
        mut self,
        method: String,
        pattern: &str,
        wildcard: Wildcard,
        handler: Box<dyn Handler>,
    ) -> Router {
        let kind = Kind::Endpoint {
            method: Method::of(&method),
            method_name: method.clone(),
            has_params: pattern.contains('{'),
        };
        let route = Route { kind, pattern: pattern.into(), wildcard, handler };
        let is_whole_server = method == "OPTIONS" && pattern == WHOLE_SERVER;
        let fault = pattern::fault(pattern)
            .filter(|_| !is_whole_server)
            .or((!is_token(method.as_bytes())).then_some("the method is not valid"))
            .or_else(|| self.insert(route, &[pattern]).err());
        if let Some(fault) = fault {
            panic!("cannot add the route {method} {pattern}: {fault}");
        }
        self
    }

    fn insert(&mut self, route: Route, patterns: &[&str]) -> Result<(), &'static str> {
        let (new, routes) = (self.routes.len(), &mut self.routes);
        routes.push(route);
        for pattern in patterns {
            let here = self.tree.routes_at(pattern);
            if here.iter().any(|&old| routes[old].method_name() == routes[new].method_name()) {
                return Err("it is already there");
            }
            // A route for one method is more specific than a mount, which stays last.
            here.insert(here.partition_point(|&old| routes[old].kind != Kind::Mount), new);
        }
        Ok(())
    }

    #[inline(always)]
    fn find_where(&self, req: &Request, mut accepts: impl FnMut(&Route) -> bool) -> Option<usize> {
        let is_escaped = req.head().is_path_escaped;
        self.tree.find(req.route_path(), is_escaped, &mut |route| accepts(&self.routes[route]))
    }

    /// A HEAD that has no route of its own goes where a GET would.
    #[inline(always)]
    fn find(&self, req: &Request) -> Result<usize, Miss> {
        let (mut method, mut miss) = (req.head().method, Miss::UnknownPath);
        if method == Method::Head {
            match self.find_where(req, |route| route.takes(Method::Head, req)) {
                Some(own) if self.routes[own].kind != Kind::Mount => return Ok(own),
                _ => method = Method::Get,
            }
        }
        let found = self.find_where(req, |route| {
            miss = Miss::OtherMethod;
            route.takes(method, req)
        });
        found.ok_or(miss)
    }

    /// For a request that no route takes: the fallback, or else the 404 or 405.
    fn miss(&mut self, req: &Request, miss: Miss) -> Result<&mut dyn Handler, HttpError> {
        if miss == Miss::OtherMethod {
            let allowed = self.allowed_methods(req);
            let error = HttpError::new(405, format!("this path allows only {allowed}"));
            return Err(error.header("Allow", allowed));
        }
        self.fallback.as_deref_mut().ok_or_else(|| HttpError::new(404, "no route has this path"))
    }

    fn allowed_methods(&self, req: &Request) -> String {
        let mut allowed = Vec::<String>::new();
        self.find_where(req, |route| {
            let head = route.takes(Method::Get, req).then_some("HEAD");
            for method in route.method_name().into_iter().chain(head) {
                if !allowed.iter().any(|it| it == method) {
                    allowed.push(method.into());
                }
            }
            false
        });
        allowed.join(", ")
    }
}

impl Handler for Router {
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        if !self.has_planners && !head.body().is_unread() {
            return Plan::buffer();
        }
        let plan = match self.find(head) {
            Ok(found) => self.routes[found].enter(head, |handler, head| handler.plan(lp, head)),
            Err(miss) => self.miss(head, miss).map(|fallback| fallback.plan(lp, head)),
        };
        match plan {
            Ok(plan) => plan,
            Err(error) if head.body().is_unread() => Plan::refuse(error),
            // With no upload to spare, it goes through `call`, so that middleware sees it.
            Err(_) => Plan::buffer(),
        }
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        // For middleware that is a `Handler` of its own, and so has no `Next`.
        let res = res.passed_on();
        match self.find(req) {
            Ok(found) => {
                self.routes[found].enter(req, |handler, req| handler.call(lp, req, res))?
            }
            Err(miss) => self.miss(req, miss)?.call(lp, req, res),
        }
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.routes.iter().map(|r| (r.method_name().unwrap_or("*"), &r.pattern)))
            .finish()
    }
}
