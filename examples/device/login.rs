//! One password, and a cookie for each browser that has given it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lastcall::cookie::{Cookie, SameSite};
use lastcall::proxy::RealClient;
use lastcall::{
    AbortController, AbortReason, AbortSignal, HttpError, Loop, Plan, Request, Responder,
};
use subtle::ConstantTimeEq;

pub const PASSWORD_VARIABLE: &str = "ADMIN_PASSWORD";
const COOKIE: &str = "__Host-session";
const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// A further login ends the oldest session.
const MAX_SESSIONS: usize = 16;
/// After a wrong password nobody may try for this long, which makes guessing slow.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct Sessions {
    password: String,
    open: RefCell<VecDeque<Session>>,
    paused_until: Cell<Option<Instant>>,
}

struct Session {
    token: String,
    ended: AbortSignal,
    closed: AbortController,
}

/// The gate checks a request only as it begins. Whatever goes on after that must listen to this.
pub struct SessionEnd(AbortSignal);

impl SessionEnd {
    pub fn of(req: &Request) -> Result<AbortSignal, HttpError> {
        Ok(req.extensions().require::<SessionEnd>()?.0.clone())
    }
}

impl Sessions {
    pub fn new(password: String) -> Sessions {
        Sessions { password, open: RefCell::default(), paused_until: Cell::new(None) }
    }

    /// Looks only at the head, so a stranger's upload is refused before any of it is read.
    pub fn gate(self: &Rc<Self>) -> impl Fn(&mut Loop, &Request) -> Plan + use<> {
        let sessions = self.clone();
        move |_, head| {
            if !is_from_our_page(head) {
                return Plan::refuse(HttpError::new(
                    403,
                    "only this device's own page may call it",
                ));
            }
            let open = sessions.open.borrow();
            let Some(session) = open.iter().find(|it| it.is_of(head) && !it.ended.is_aborted())
            else {
                return Plan::refuse(HttpError::new(401, "log in first"));
            };
            head.extensions().insert(SessionEnd(session.ended.clone()));
            Plan::buffer()
        }
    }
}

impl Session {
    fn new(lp: &mut Loop, token: String) -> Session {
        let (closed, expired) =
            (AbortController::new(lp), AbortSignal::timeout(lp, SESSION_LIFETIME));
        Session { token, ended: AbortSignal::any(lp, [&closed.signal(), &expired]), closed }
    }

    fn is_of(&self, req: &Request) -> bool {
        req.cookie(COOKIE).is_some_and(|token| is_same_secret(&token, &self.token))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.closed.abort(AbortReason::Cancelled);
    }
}

/// It goes before the page too, so that nobody is asked for a password that would travel in the clear.
pub fn require_https(_: &mut Loop, head: &Request) -> Plan {
    match RealClient::of(head).is_https() {
        true => Plan::buffer(),
        false => Plan::refuse(HttpError::new(403, "open this address with https://")),
    }
}

/// `SameSite` keeps the cookie from other sites, but not from another port of this host.
fn is_from_our_page(head: &Request) -> bool {
    head.header("origin")
        .is_none_or(|origin| origin.strip_prefix("https://") == head.header("host"))
}

/// `==` stops at the first difference, so its time would tell how much of a guess was right.
fn is_same_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

type Handled = Result<(), HttpError>;

pub fn log_in(sessions: &Rc<Sessions>, lp: &mut Loop, req: &Request, res: Responder) -> Handled {
    if sessions.paused_until.get() > Some(lp.now()) {
        return Err(HttpError::new(429, "wait a second, and try again").header("Retry-After", "1"));
    }
    if !is_same_secret(req.form()?.require("password")?, &sessions.password) {
        sessions.paused_until.set(Some(lp.now() + PAUSE_AFTER_FAILURE));
        return Err(HttpError::new(401, "that is not the password"));
    }
    let token = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
    res.set_cookie(Cookie::new(COOKIE, &token).same_site(SameSite::Strict))?.status(204).end();
    let mut open = sessions.open.borrow_mut();
    open.push_front(Session::new(lp, token));
    open.truncate(MAX_SESSIONS);
    Ok(())
}

pub fn log_out(sessions: &Rc<Sessions>, _: &mut Loop, req: &Request, res: Responder) -> Handled {
    sessions.open.borrow_mut().retain(|session| !session.is_of(req));
    res.set_cookie(Cookie::removal(COOKIE))?.status(204).end();
    Ok(())
}
