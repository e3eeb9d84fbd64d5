//! Asking a new instance, again and again, whether it can serve.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use lastcall::client::{Client, ClientLimits};
use lastcall::mio::Interest;
use lastcall::mio::net::TcpStream;
use lastcall::wait::Latch;
use lastcall::{AbortController, AbortListener, AbortReason, Loop};

/// A refused connection costs next to nothing. A request is work for the application.
const CONNECT_INTERVAL: Duration = Duration::from_millis(10);
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);

/// Clones are the same check.
#[derive(Clone)]
pub struct Check(Rc<Shared>);

struct Shared {
    address: SocketAddr,
    path: Option<String>,
    progress: RefCell<Progress>,
    passed: Latch,
    cancelled: AbortController,
    undo: Cell<Option<AbortListener>>,
}

/// How far the instance has got.
enum Progress {
    NotListening,
    NotAccepting,
    NotAnswering,
    /// What its ready path gave.
    Failing(String),
}

impl Check {
    pub fn start(lp: &mut Loop, address: SocketAddr, path: Option<String>) -> Check {
        let (passed, cancelled) = (Latch::new(lp.callback_queue()), AbortController::new(lp));
        let (progress, undo) = (RefCell::new(Progress::NotListening), Cell::new(None));
        let check = Check(Rc::new(Shared { address, path, progress, passed, cancelled, undo }));
        check.knock(lp);
        check
    }

    pub fn on_ready(&self, callback: impl FnOnce(&mut Loop) + 'static) {
        self.0.passed.on_open(|lp, ()| callback(lp));
    }

    pub fn cancel(&self) {
        self.0.cancelled.abort(AbortReason::Shutdown);
    }

    /// Why it is not ready, and the likely cause.
    pub fn diagnosis(&self) -> String {
        let (address, path) = (self.0.address, self.0.path.as_deref().unwrap_or_default());
        match &*self.0.progress.borrow() {
            Progress::NotListening => format!(
                "nothing listens on {address}; does it ignore PORT? It must listen on the port in \
                 that variable, or take {{port}} in an argument, and on 127.0.0.1"
            ),
            Progress::NotAccepting => {
                format!("it listens on {address}, but accepts no connection; is it stuck?")
            }
            Progress::NotAnswering => format!("it has not answered GET {path} (READY_PATH)"),
            Progress::Failing(outcome) => format!("GET {path} (READY_PATH) {outcome}"),
        }
    }

    /// That a connection succeeds shows only that the kernel has queued it: gunicorn listens before
    /// it has loaded the application. So we close our half, and wait for the server to close its own.
    fn knock(&self, lp: &mut Loop) {
        let check = self.clone();
        let knocking = TcpStream::connect(self.0.address).and_then(|stream| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            lp.register(stream, interest, move |lp, source, stream, _| {
                match check.hear_back(stream) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                    Err(_) => check.knock_again(lp),
                    Ok(()) => {
                        check.0.progress.replace(Progress::NotAnswering);
                        check.ask(lp);
                    }
                }
                lp.destroy(source);
            })
        });
        match knocking {
            Ok(source) => self.on_cancel(move |lp| lp.destroy(source)),
            Err(_) => self.knock_again(lp),
        }
    }

    fn hear_back(&self, stream: &mut TcpStream) -> io::Result<()> {
        // With nobody listening, a socket that is given the very port it calls connects to itself.
        if stream.local_addr()? == self.0.address {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        if stream.peer_addr().is_ok() {
            self.0.progress.replace(Progress::NotAccepting);
            // If this fails, the read says why.
            let _ = stream.shutdown(Shutdown::Write);
        }
        stream.read(&mut [0]).map(drop)
    }

    fn knock_again(&self, lp: &mut Loop) {
        self.0.progress.replace(Progress::NotListening);
        self.later(lp, CONNECT_INTERVAL, Check::knock);
    }

    fn ask(&self, lp: &mut Loop) {
        let Some(path) = &self.0.path else { return self.0.passed.open(()) };
        let mut limits = ClientLimits::default();
        limits.max_idle_per_host = 0;
        let request = Client::new(limits).get(&format!("http://{}{path}", self.0.address));
        let check = self.clone();
        request.signal(&self.0.cancelled.signal()).send(lp, move |lp, result| {
            let outcome = match result.map(|response| response.status()) {
                // The range that Kubernetes passes.
                Ok(200..400) => return check.0.passed.open(()),
                Ok(status) => format!("answers {status}"),
                Err(error) => format!("fails: {error}"),
            };
            check.0.progress.replace(Progress::Failing(outcome));
            check.later(lp, REQUEST_INTERVAL, Check::ask);
        });
    }

    fn later(&self, lp: &mut Loop, delay: Duration, step: fn(&Check, &mut Loop)) {
        let check = self.clone();
        let timer = lp.set_timeout(delay, move |lp| step(&check, lp));
        self.on_cancel(move |lp| lp.clear_timeout(timer));
    }

    /// One step is under way at a time, so this takes the place of what would have undone the last.
    fn on_cancel(&self, undo: impl FnOnce(&mut Loop) + 'static) {
        let signal = self.0.cancelled.signal();
        if let Some(last) = self.0.undo.replace(Some(signal.on_abort(|lp, _| undo(lp)))) {
            signal.remove_listener(last);
        }
    }
}
