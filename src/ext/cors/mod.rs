//! Cross-origin resource sharing: lets pages from other origins call this server.
//!
//! It needs the Cargo [feature](crate#features) `cors`.
//!
//! ```
//! use lastcall::{Router, cors::Cors};
//!
//! let api = Router::new().get("/status", |_, _, res| res.json(r#"{"up":true}"#));
//! let site = Cors::with_credentials(["https://admin.example.com"])?.around(api);
//! # Ok::<(), lastcall::ConfigError>(())
//! ```

use std::time::Duration;

use crate::common::excerpt;
use crate::common::origin::{Origins, entries};
use crate::proto::syntax::{is_token, list};
use crate::{ConfigError, ErrorRenderer, Handler, HttpError, Loop, Plan, Request, Responder};

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(600);

const REQUEST_METHOD: &str = "Access-Control-Request-Method";
const REQUEST_HEADERS: &str = "Access-Control-Request-Headers";

/// Which other origins' pages may read this server's responses, and what they may send.
///
/// It is the browser that enforces this. A request from an origin that is not listed still reaches
/// the handler, unless it needed a preflight, so this is no substitute for a login.
#[derive(Clone, Debug)]
#[must_use]
pub struct Cors {
    origins: Origins,
    /// Never with any origin, or every site could act as the user who is logged in.
    allows_credentials: bool,
    /// What a preflight may ask for. `*` stands for any.
    methods: Vec<String>,
    headers: Vec<String>,
    exposed_headers: Vec<String>,
    max_age: Duration,
}

impl Cors {
    /// Allows these origins, such as `https://admin.example.com`, or any if one of them is `*`.
    ///
    /// Letter case, spaces around an origin, a final slash and a default port make no difference.
    /// Blank entries are skipped, so `text.split(',')` will do for a setting.
    /// An origin has no path, and no wildcard as in `*.example.com`.
    ///
    /// # Errors
    /// If an entry is not an origin. That includes `null`, which any page can take as its own.
    pub fn new(origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Cors, ConfigError> {
        Origins::new(origins).map(Cors::of)
    }

    /// Like [`new`](Self::new), but their pages may also send the user's cookies.
    ///
    /// # Errors
    /// Also if an entry is `*`.
    pub fn with_credentials(
        origins: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Cors, ConfigError> {
        Ok(Cors { allows_credentials: true, ..Cors::of(Origins::listed(origins)?) })
    }

    fn of(origins: Origins) -> Cors {
        let (methods, headers, exposed_headers) = (tokens(["*"]), tokens(["*"]), Vec::new());
        let max_age = DEFAULT_MAX_AGE;
        Cors { origins, allows_credentials: false, methods, headers, exposed_headers, max_age }
    }

    /// Passes a preflight only for these methods. By default any method passes.
    ///
    /// # Panics
    /// If one is not a valid name.
    #[track_caller]
    pub fn allow_methods(self, methods: impl IntoIterator<Item: AsRef<str>>) -> Cors {
        Cors { methods: tokens(methods), ..self }
    }

    /// Passes a preflight only for these request headers. By default any header passes. A page that
    /// sends JSON needs `Content-Type`.
    ///
    /// # Panics
    /// If one is not a valid name.
    #[track_caller]
    pub fn allow_headers(self, headers: impl IntoIterator<Item: AsRef<str>>) -> Cors {
        Cors { headers: tokens(headers), ..self }
    }

    /// Lets a page read these response headers, such as `Retry-After`. It can read only a few
    /// otherwise.
    ///
    /// # Panics
    /// If one is not a valid name.
    #[track_caller]
    pub fn expose_headers(self, headers: impl IntoIterator<Item: AsRef<str>>) -> Cors {
        Cors { exposed_headers: tokens(headers), ..self }
    }

    /// How long a browser may remember that a preflight passed. The default is ten minutes.
    pub fn max_age(self, max_age: Duration) -> Cors {
        Cors { max_age, ..self }
    }

    /// Answers preflights in front of `handler`, and puts the CORS headers on all of its responses,
    /// and on the errors that the server gives in its place.
    ///
    /// Put it around a whole router, and outside its middleware. A preflight has no cookies, so it
    /// would fail a check for a login.
    ///
    /// The headers include `Vary: Origin`. They are missing only if the request's head cannot be read,
    /// or it arrives during a forced exit.
    ///
    /// A shedder's 503 has them too, but if it answers a preflight the page sees only a failed call. To
    /// let every preflight through, write `cors.around(shedder.around(routes))`.
    pub fn around<H: Handler>(&self, handler: H) -> impl Handler + use<H> {
        WithCors { cors: self.clone(), next: handler }
    }

    /// The value for `Access-Control-Allow-Origin`.
    fn allowed_origin(&self, req: &Request) -> Option<&str> {
        self.origins.allowing(req.header("origin"))
    }

    fn add_headers(&self, mut plan: Plan, req: &Request) -> Plan {
        if !matches!(self.origins, Origins::Any) {
            // Even with no `Origin`, or a cache would give this response to a request that has one.
            plan = plan.header("Vary", "Origin");
        }
        let Some(origin) = self.allowed_origin(req) else { return plan };
        if self.allows_credentials {
            plan = plan.header("Access-Control-Allow-Credentials", "true");
        }
        if !self.exposed_headers.is_empty() {
            plan = plan.header("Access-Control-Expose-Headers", self.exposed_headers.join(", "));
        }
        plan.header("Access-Control-Allow-Origin", origin)
    }

    fn answer_preflight(&self, req: &Request, res: Responder) -> Result<(), HttpError> {
        let [origin, method, headers] = ["Origin", REQUEST_METHOD, REQUEST_HEADERS]
            .map(|it| req.header(it).unwrap_or_default());
        self.allowed_origin(req).ok_or_else(|| refusal("origin", origin))?;
        let mut res = res.header("Vary", format!("{REQUEST_METHOD}, {REQUEST_HEADERS}"));
        check_names("method", method, &self.methods)?;
        check_names("header", headers, &self.headers)?;
        if !headers.is_empty() {
            res = res.header("Access-Control-Allow-Headers", headers);
        }
        res.header("Access-Control-Allow-Methods", method)
            .header("Access-Control-Max-Age", self.max_age.as_secs().to_string())
            .status(204)
            .end();
        Ok(())
    }
}

/// That is a browser's question, before it sends a request that a plain form could not.
fn is_preflight(req: &Request) -> bool {
    req.method() == "OPTIONS"
        && req.header("Origin").is_some()
        && req.header(REQUEST_METHOD).is_some()
}

fn check_names(kind: &str, asked: &str, allowed: &[String]) -> Result<(), HttpError> {
    for name in list(asked.as_bytes()) {
        let is_match = |it: &String| it == "*" || it.as_bytes().eq_ignore_ascii_case(name);
        if !is_token(name) || !allowed.iter().any(is_match) {
            return Err(refusal(kind, &String::from_utf8_lossy(name)));
        }
    }
    Ok(())
}

struct WithCors<H> {
    cors: Cors,
    next: H,
}

impl<H: Handler> Handler for WithCors<H> {
    /// The headers go in the plan, as the server may answer with no `call` at all.
    fn plan(&mut self, lp: &mut Loop, head: &Request) -> Plan {
        let plan = match is_preflight(head) {
            true => Plan::buffer().max_body_bytes(0),
            false => self.next.plan(lp, head),
        };
        self.cors.add_headers(plan, head)
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        match is_preflight(req) {
            true => self.cors.answer_preflight(req, res),
            false => self.next.call(lp, req, res),
        }
    }

    fn error_renderer(&self) -> Option<ErrorRenderer> {
        self.next.error_renderer()
    }
}

fn refusal(kind: &str, name: &str) -> HttpError {
    HttpError::new(403, format!("CORS does not allow the {kind} {:?}", excerpt(name)))
}

#[track_caller]
fn tokens(written: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    let names: Vec<String> = entries(written).collect();
    if let Some(name) = names.iter().find(|name| !is_token(name.as_bytes())) {
        panic!("{name:?} is not the name of a method or a header");
    }
    names
}
