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

use super::exposure::PrivatePort;

/// A listener is open to other machines until we have seen it. But a look can hold up the loop for
/// some milliseconds, and a request is work for the application.
const LOOK_INTERVAL: Duration = Duration::from_millis(40);
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);

/// Clones are the same check.
#[derive(Clone)]
pub struct Check(Rc<Shared>);

struct Shared {
    port: Rc<PrivatePort>,
    /// Each tries the next of the addresses that may lead there.
    knocks: Cell<usize>,
    path: Option<String>,
    progress: RefCell<Progress>,
    /// Opens with the address at which it is ready, or with why it may not serve.
    ended: Latch<Result<SocketAddr, String>>,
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
    pub fn start(lp: &mut Loop, port: Rc<PrivatePort>, path: Option<String>) -> Check {
        let check = Check(Rc::new(Shared {
            port,
            knocks: Cell::new(0),
            path,
            progress: RefCell::new(Progress::NotListening),
            ended: Latch::new(lp.callback_queue()),
            cancelled: AbortController::new(lp),
            undo: Cell::new(None),
        }));
        check.look(lp);
        check
    }

    pub fn on_end(&self, callback: impl FnOnce(&mut Loop, Result<SocketAddr, String>) + 'static) {
        self.0.ended.on_open(callback);
    }

    pub fn cancel(&self) {
        self.0.cancelled.abort(AbortReason::Shutdown);
    }

    /// Why it is not ready, and the likely cause.
    pub fn diagnosis(&self) -> String {
        let (port, path) = (self.0.port.number(), self.0.path.as_deref().unwrap_or_default());
        match &*self.0.progress.borrow() {
            Progress::NotListening => format!(
                "nothing listens on port {port}; does it ignore PORT? It must listen on the port in \
                 that variable, or take {{port}} in an argument"
            ),
            Progress::NotAccepting => {
                format!("it listens on port {port}, but accepts no connection; is it stuck?")
            }
            Progress::NotAnswering => format!("it has not answered GET {path} (--ready-path)"),
            Progress::Failing(outcome) => format!("GET {path} (--ready-path) {outcome}"),
        }
    }

    fn look(&self, lp: &mut Loop) {
        match self.0.port.secure() {
            Err(why) => self.0.ended.open(Err(why)),
            Ok(addresses) if addresses.is_empty() => self.look_again(lp),
            Ok(addresses) => {
                let turn = self.0.knocks.replace(self.0.knocks.get() + 1);
                self.knock(lp, addresses[turn % addresses.len()]);
            }
        }
    }

    fn look_again(&self, lp: &mut Loop) {
        self.0.progress.replace(Progress::NotListening);
        self.later(lp, LOOK_INTERVAL, Check::look);
    }

    /// That a connection succeeds shows only that the kernel has queued it: gunicorn listens before
    /// it has loaded the application. So we close our half, and wait for the server to close its own.
    fn knock(&self, lp: &mut Loop, address: SocketAddr) {
        let check = self.clone();
        let knocking = TcpStream::connect(address).and_then(|stream| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            lp.register(stream, interest, move |lp, source, stream, _| {
                match check.hear_back(stream) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                    Err(_) => check.look_again(lp),
                    Ok(()) => {
                        check.0.progress.replace(Progress::NotAnswering);
                        check.ask(lp, address);
                    }
                }
                lp.destroy(source);
            })
        });
        match knocking {
            Ok(source) => self.on_cancel(move |lp| lp.destroy(source)),
            Err(_) => self.look_again(lp),
        }
    }

    fn hear_back(&self, stream: &mut TcpStream) -> io::Result<()> {
        if stream.peer_addr().is_ok() {
            self.0.progress.replace(Progress::NotAccepting);
            // If this fails, the read says why.
            let _ = stream.shutdown(Shutdown::Write);
        }
        stream.read(&mut [0]).map(drop)
    }

    fn ask(&self, lp: &mut Loop, address: SocketAddr) {
        let Some(path) = &self.0.path else { return self.pass(address) };
        let mut limits = ClientLimits::default();
        limits.max_idle_per_host = 0;
        let request = Client::new(limits).get(&format!("http://{address}{path}"));
        let check = self.clone();
        request.signal(&self.0.cancelled.signal()).send(lp, move |lp, result| {
            let outcome = match result.map(|response| response.status()) {
                Ok(200..300) => return check.pass(address),
                // Django redirects to HTTPS before any of the application's code has run.
                Ok(status @ 300..400) => {
                    format!(
                        "answers {status}, and only 2xx counts; exempt that path from redirects"
                    )
                }
                Ok(status) => format!("answers {status}"),
                Err(error) => format!("fails: {error}"),
            };
            check.0.progress.replace(Progress::Failing(outcome));
            check.later(lp, REQUEST_INTERVAL, move |check, lp| check.ask(lp, address));
        });
    }

    /// It may have opened further listeners since the first.
    fn pass(&self, address: SocketAddr) {
        self.0.ended.open(self.0.port.secure().map(|_| address));
    }

    fn later(
        &self,
        lp: &mut Loop,
        delay: Duration,
        step: impl FnOnce(&Check, &mut Loop) + 'static,
    ) {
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
