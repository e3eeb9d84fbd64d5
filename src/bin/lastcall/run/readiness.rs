//! Asking a new copy, again and again, until it can serve.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use lastcall::wait::Latch;
use lastcall::{AbortController, AbortReason, Loop};

use super::check::{self, Finding};
use super::exposure::PrivatePort;
use crate::cli::ReadyPath;

/// A listener is open to other machines until we have seen it. But a look can hold up the loop for
/// some milliseconds, and a request is work for the application.
const LOOK_INTERVAL: Duration = Duration::from_millis(40);
const REQUEST_INTERVAL: Duration = Duration::from_millis(100);

pub struct Readiness {
    port: Rc<PrivatePort>,
    /// Each tries the next of the addresses that may lead there.
    knocks: Cell<usize>,
    path: Option<ReadyPath>,
    progress: RefCell<Progress>,
    /// Opens with the address at which it is ready, or with why it may not serve.
    pub ended: Latch<Result<SocketAddr, String>>,
    cancelled: AbortController,
}

/// How far the copy has got.
enum Progress {
    NotListening,
    NotAccepting,
    NotAnswering,
    Failing(String),
}

impl Readiness {
    pub fn start(lp: &mut Loop, port: Rc<PrivatePort>, path: Option<ReadyPath>) -> Rc<Readiness> {
        let readiness = Rc::new(Readiness {
            port,
            knocks: Cell::new(0),
            path,
            progress: RefCell::new(Progress::NotListening),
            ended: Latch::new(lp.callback_queue()),
            cancelled: AbortController::new(lp),
        });
        readiness.clone().look(lp);
        readiness
    }

    pub fn cancel(&self) {
        self.cancelled.abort(AbortReason::Cancelled);
        self.ended.open(Err("nobody waits for it".into()));
    }

    /// Why it is not ready, and the likely cause.
    pub fn diagnosis(&self) -> String {
        let (port, path) = (self.port.number(), self.path.as_ref().map_or("", |it| &it.path));
        match &*self.progress.borrow() {
            Progress::NotListening => format!(
                "nothing listens on port {port}; does it ignore PORT? It must listen on the port in \
                 that variable, or take {{port}} in an argument"
            ),
            Progress::NotAccepting => {
                format!("it listens on port {port}, but accepts no connection; is it stuck?")
            }
            Progress::NotAnswering => format!("it has not answered GET {path} (--ready-path)"),
            Progress::Failing(why) => why.clone(),
        }
    }

    fn look(self: Rc<Self>, lp: &mut Loop) {
        match self.port.secure() {
            Err(why) => self.ended.open(Err(why)),
            Ok(addresses) if addresses.is_empty() => self.look_again(lp),
            Ok(addresses) => {
                let turn = self.knocks.replace(self.knocks.get() + 1);
                self.knock(lp, addresses[turn % addresses.len()]);
            }
        }
    }

    fn look_again(self: Rc<Self>, lp: &mut Loop) {
        self.progress.replace(Progress::NotListening);
        self.later(lp, LOOK_INTERVAL, Readiness::look);
    }

    fn knock(self: Rc<Self>, lp: &mut Loop, address: SocketAddr) {
        self.progress.replace(Progress::NotAccepting);
        check::knock(lp, address, &self.cancelled.signal(), move |lp, finding| match finding {
            Finding::Passed => {
                self.progress.replace(Progress::NotAnswering);
                self.clone().ask(lp, address);
            }
            _ => self.clone().look_again(lp),
        });
    }

    fn ask(self: Rc<Self>, lp: &mut Loop, address: SocketAddr) {
        let Some(path) = self.path.clone() else { return self.pass(address) };
        check::ask(lp, address, &path, &self.cancelled.signal(), move |lp, finding| {
            match finding {
                Finding::Passed => return self.pass(address),
                Finding::Refused => return self.look_again(lp),
                Finding::Failed(why) => _ = self.progress.replace(Progress::Failing(why)),
                Finding::Unknown => {}
            }
            self.later(lp, REQUEST_INTERVAL, move |it, lp| it.ask(lp, address));
        });
    }

    /// It may have opened further listeners since the first.
    fn pass(&self, address: SocketAddr) {
        self.ended.open(self.port.secure().map(|_| address));
    }

    fn later(
        self: Rc<Self>,
        lp: &mut Loop,
        delay: Duration,
        step: impl FnOnce(Rc<Self>, &mut Loop) + 'static,
    ) {
        let timer = lp.set_timeout(delay, move |lp| {
            if !self.cancelled.signal().is_aborted() {
                step(self, lp);
            }
        });
        lp.unref(timer);
    }
}
