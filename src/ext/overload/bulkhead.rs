//! Bulkheads: a cap on the work that one route or dependency can have running and waiting.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

/// Why a [`Bulkhead`] gave no permit.
pub use crate::wait::WaitError as BulkheadErrorKind;
use crate::wait::WaitQueue;
use crate::{AbortSignal, CallbackQueue, Handler, HttpError, Loop, Next, Plan, Request, Responder};

/// How much a [`Bulkhead`] lets in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BulkheadLimits {
    /// How many [`Permit`]s there are. 10 by default.
    pub max_running: usize,
    /// How many may wait for one, first come, first served. None by default.
    pub max_waiting: usize,
    /// How long each may wait. 1 s by default.
    pub wait_timeout: Duration,
}

impl Default for BulkheadLimits {
    fn default() -> BulkheadLimits {
        BulkheadLimits { max_running: 10, max_waiting: 0, wait_timeout: Duration::from_secs(1) }
    }
}

/// Caps one kind of work, and refuses the excess at once. Clones are the same bulkhead.
///
/// Put it [`around`](Self::around) a route, or take a [`Permit`] for each call to a dependency:
///
/// ```
/// use std::time::Duration;
/// use lastcall::overload::Bulkhead;
/// use lastcall::{Loop, Router};
///
/// let lp = Loop::new()?;
/// let search = Bulkhead::new(&lp, "search", 5);
/// let routes = Router::new().get("/search", move |lp, _, res| {
///     let permit = search.try_acquire()?;
///     lp.set_timeout(Duration::from_millis(100), move |_| {
///         drop(permit);
///         res.text("found\n");
///     });
///     Ok(())
/// });
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Bulkhead(Rc<Shared>);

struct Shared {
    name: Rc<str>,
    max_running: usize,
    callbacks: CallbackQueue,
    running: Cell<usize>,
    waiters: WaitQueue<Admit>,
}

type Admit = Box<dyn FnOnce(&mut Loop, Result<Permit, BulkheadErrorKind>)>;

impl Bulkhead {
    /// A bulkhead that runs `max_running` and lets none wait. Its errors carry `name`.
    pub fn new(lp: &Loop, name: &str, max_running: usize) -> Bulkhead {
        Bulkhead::with_limits(lp, name, BulkheadLimits { max_running, ..Default::default() })
    }

    /// A bulkhead that may also have a queue.
    pub fn with_limits(lp: &Loop, name: &str, limits: BulkheadLimits) -> Bulkhead {
        // With no cause for the log: under overload there is a refusal for every request.
        HttpError::register(BulkheadError::to_http);
        let label = format!("a wait at the {name} bulkhead");
        Bulkhead(Rc::new(Shared {
            name: name.into(),
            max_running: limits.max_running,
            waiters: WaitQueue::new(label, limits.max_waiting, limits.wait_timeout),
            callbacks: lp.callback_queue().clone(),
            running: Cell::new(0),
        }))
    }

    /// Takes a permit without waiting.
    ///
    /// # Errors
    /// [`BulkheadErrorKind::Full`] if none is free.
    pub fn try_acquire(&self) -> Result<Permit, BulkheadError> {
        self.free_permit().ok_or_else(|| self.refuse(BulkheadErrorKind::Full))
    }

    /// Has the loop call `admit`, exactly once, with a permit or with why there is none. It waits
    /// if the queue has room, and leaves the queue when `signal` fires.
    pub fn acquire(
        &self,
        lp: &mut Loop,
        signal: &AbortSignal,
        admit: impl FnOnce(&mut Loop, Result<Permit, BulkheadError>) + 'static,
    ) {
        let (bulkhead, wanted) = (self.clone(), signal.clone());
        let admit = lp.domain().bind(admit);
        let admit: Admit = Box::new(move |lp, outcome| {
            // Work that nobody wants any more is not begun, even if its turn has just come.
            let outcome =
                wanted.reason().map_or(outcome, |why| Err(BulkheadErrorKind::Aborted(why)));
            admit(lp, outcome.map_err(|kind| bulkhead.refuse(kind)));
        });
        match self.free_permit() {
            Some(permit) => self.0.callbacks.defer(|lp| admit(lp, Ok(permit))),
            None => {
                self.0.waiters.push(lp, admit, Some(signal), |lp, admit, why| admit(lp, Err(why)))
            }
        }
    }

    /// Has each request to `handler` take a permit, and answers 503 with `Retry-After` to those
    /// that get none. When there is no room, that is decided from the head alone, so outer
    /// [middleware](Handler::wrap) does not see the 503.
    ///
    /// The permit is held until the handler lets go of its [`Responder`], so work that goes on
    /// after its 504 still counts.
    pub fn around<H: Handler>(&self, handler: H) -> impl Handler + use<H> {
        let (for_call, for_head) = (self.clone(), self.clone());
        handler
            .wrap(move |lp, req, res, next| for_call.admit(lp, req, res, next))
            .on_head(move |_, _| for_head.plan())
    }

    /// It takes no permit yet, or slow uploads could hold them all.
    fn plan(&self) -> Plan {
        if self.running() < self.0.max_running || !self.0.waiters.is_full() {
            return Plan::buffer();
        }
        Plan::refuse(self.refuse(BulkheadErrorKind::Full).to_http())
    }

    fn admit(
        &self,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
        next: &Next,
    ) -> Result<(), HttpError> {
        if let Some(permit) = self.free_permit() {
            return next.call(lp, req, res.holding(permit));
        }
        let (req, next) = (req.to_owned(), next.clone());
        self.acquire(lp, &res.signal(), move |lp, permit| match permit {
            Ok(permit) => res.holding(permit).answer_with(|res| next.call(lp, &req, res)),
            Err(error) => res.error(error.to_http()),
        });
        Ok(())
    }

    fn running(&self) -> usize {
        self.0.running.get()
    }

    /// Nobody is overtaken: while anyone waits, a dropped permit is handed on and is never free.
    fn free_permit(&self) -> Option<Permit> {
        (self.running() < self.0.max_running).then(|| {
            self.0.running.set(self.running() + 1);
            Permit(self.clone())
        })
    }

    fn refuse(&self, kind: BulkheadErrorKind) -> BulkheadError {
        BulkheadError { name: self.0.name.clone(), kind }
    }

    fn release(&self) {
        if self.0.waiters.is_empty() {
            return self.0.running.set(self.running() - 1);
        }
        let bulkhead = self.clone();
        self.0.callbacks.defer(move |lp| match bulkhead.0.waiters.pop(lp) {
            // Behind those ahead of it that have just been found aborted.
            Some(admit) => lp.callback_queue().defer(|lp| admit(lp, Ok(Permit(bulkhead)))),
            None => bulkhead.release(),
        });
    }
}

impl fmt::Debug for Bulkhead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bulkhead")
            .field("name", &self.0.name)
            .field("running", &self.running())
            .field("waiting", &self.0.waiters.len())
            .finish()
    }
}

/// A place in a [`Bulkhead`], until it is dropped. Move it into the callback that ends the work.
#[derive(Debug)]
#[must_use = "the place is given up once the permit is dropped"]
pub struct Permit(Bulkhead);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// A [`BulkheadErrorKind`], with the name of the bulkhead.
#[derive(Clone, Debug)]
pub struct BulkheadError {
    name: Rc<str>,
    kind: BulkheadErrorKind,
}

impl BulkheadError {
    /// Why there was no permit.
    pub fn kind(&self) -> BulkheadErrorKind {
        self.kind
    }

    /// A 503 with `Retry-After`, for a request that has done nothing yet. `?` gives the same.
    pub fn to_http(&self) -> HttpError {
        HttpError::unavailable(self.to_string())
    }
}

impl fmt::Display for BulkheadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.kind {
            BulkheadErrorKind::Full => write!(f, "the {name} bulkhead is full"),
            BulkheadErrorKind::TimedOut => write!(f, "waited too long at the {name} bulkhead"),
            BulkheadErrorKind::Aborted(reason) => {
                write!(f, "left the {name} bulkhead's queue: {reason}")
            }
        }
    }
}

impl std::error::Error for BulkheadError {}
