//! The two ways to ask a copy whether it can serve.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use lastcall::client::{ClientError, ClientErrorKind, ClientLimits, Endpoint, Response};
use lastcall::mio::Interest;
use lastcall::mio::net::TcpStream;
use lastcall::{AbortController, AbortReason, AbortSignal, Loop, Timer};

use crate::cli::ReadyPath;

pub enum Finding {
    Passed,
    Refused,
    /// Says what it did, with the likely cure.
    Failed(String),
    /// We could not ask, which is no fault of the application's.
    Unknown,
}

type Done = Rc<dyn Fn(&mut Loop, Finding)>;

/// What is under way for one copy. None of it keeps the loop alive.
#[derive(Default)]
pub struct Checks {
    next_step: Cell<Option<Timer>>,
    /// The check that is waited for, and its latest repeat.
    unanswered: RefCell<Vec<AbortController>>,
}

impl Checks {
    /// It takes the place of the step that was planned before.
    pub fn plan(&self, lp: &mut Loop, delay: Duration, step: impl FnOnce(&mut Loop) + 'static) {
        let timer = lp.set_timeout(delay, step);
        lp.unref(timer);
        self.next_step.replace(Some(timer)).inspect(|&last| lp.clear_timeout(last));
    }

    /// Asks for `path`, or with none only knocks. The caller bounds the wait.
    pub fn make(
        &self,
        lp: &mut Loop,
        address: SocketAddr,
        path: Option<&ReadyPath>,
        done: impl Fn(&mut Loop, Finding) + 'static,
    ) {
        self.cancel_all_but(1);
        let controller = AbortController::new(lp);
        let (cancelled, signal) = (controller.signal(), controller.signal());
        self.unanswered.borrow_mut().push(controller);
        let done: Done = Rc::new(move |lp, finding| {
            if !signal.is_aborted() {
                done(lp, finding);
            }
        });
        match path {
            Some(path) => ask(lp, address, path.clone(), &cancelled, done),
            None => knock(lp, address, &cancelled, done),
        }
    }

    pub fn cancel(&self, lp: &mut Loop) {
        self.cancel_all_but(0);
        self.next_step.take().inspect(|&timer| lp.clear_timeout(timer));
    }

    fn cancel_all_but(&self, count: usize) {
        let mut unanswered = self.unanswered.borrow_mut();
        unanswered.iter().skip(count).for_each(|it| it.abort(AbortReason::Cancelled));
        unanswered.truncate(count);
    }
}

/// That a connection succeeds shows only that the kernel has queued it: gunicorn listens before
/// it has loaded the application. So we close our half, and wait for the server to close its own.
fn knock(lp: &mut Loop, address: SocketAddr, cancelled: &AbortSignal, done: Done) {
    let (answered, interest) = (done.clone(), Interest::READABLE | Interest::WRITABLE);
    let knocking = TcpStream::connect(address).and_then(|stream| {
        lp.register(stream, interest, move |lp, source, stream, _| {
            let Some(finding) = hear_back(stream) else { return };
            lp.destroy(source);
            answered(lp, finding);
        })
    });
    match knocking {
        Ok(source) => {
            lp.unref(source);
            cancelled.on_abort(move |lp, _| lp.destroy(source));
        }
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => done(lp, Finding::Refused),
        Err(_) => done(lp, Finding::Unknown),
    }
}

fn hear_back(stream: &mut TcpStream) -> Option<Finding> {
    if stream.peer_addr().is_ok() {
        // If this fails, the read says why.
        let _ = stream.shutdown(Shutdown::Write);
    }
    Some(match stream.read(&mut [0]).as_ref().map_err(io::Error::kind) {
        Ok(_) => Finding::Passed,
        Err(ErrorKind::WouldBlock) => return None,
        Err(ErrorKind::ConnectionRefused) => Finding::Refused,
        Err(kind) => Finding::Failed(format!("a connection to it fails: {kind}")),
    })
}

fn ask(lp: &mut Loop, address: SocketAddr, ready: ReadyPath, cancelled: &AbortSignal, done: Done) {
    let mut limits = ClientLimits::default();
    limits.max_idle_per_host = 0;
    (limits.connect_timeout, limits.response_timeout, limits.total_timeout) =
        (Duration::MAX, Duration::MAX, Duration::MAX);
    let Ok(endpoint) = Endpoint::new(&format!("http://{address}"), limits) else {
        return done(lp, Finding::Unknown);
    };
    let host = if ready.host.is_empty() { endpoint.authority() } else { ready.host.clone() };
    let request = (endpoint.request("GET", ready.path.clone()))
        .header("Host", host.as_str())
        .header("User-Agent", "lastcall-check")
        .header("X-Forwarded-Proto", if ready.is_https { "https" } else { "http" });
    request.signal(cancelled).unguarded().send(lp, move |lp, it| done(lp, judge(&ready, it)));
}

fn judge(ready: &ReadyPath, result: Result<Response, ClientError>) -> Finding {
    let outcome = match result.map(|response| response.status()) {
        Ok(200..300) => return Finding::Passed,
        Ok(status) => format!("answers {status}{}", cure(ready, status)),
        Err(error) if error.is_shortage() => return Finding::Unknown,
        Err(error) if error.kind() == ClientErrorKind::Connect => return Finding::Refused,
        Err(error) => format!("fails: {error}"),
    };
    Finding::Failed(format!("GET {} (--ready-path) {outcome}", ready.path))
}

/// Django gives both answers before any of the application's code has run.
fn cure(ready: &ReadyPath, status: u16) -> &'static str {
    match status {
        300..400 if ready.is_https => {
            ", and only 2xx counts; have it trust X-Forwarded-Proto, or exempt that path from redirects"
        }
        300..400 => ", and only 2xx counts; if that leads to HTTPS, give --ready-scheme https",
        400 | 403 | 404 | 421 => {
            "; if it takes only certain hosts, as with Django's ALLOWED_HOSTS, give one as --ready-host"
        }
        _ => "",
    }
}
