//! The loop's side of a pool: the queue, and which thread has which job.
//!
//! The queue lives here and not among the threads, so a timeout or an abort takes a job out of it
//! with no race against a thread that is about to start it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use super::refusals::Refusals;
use super::worker::{Output, Report, Reports, Task, ThreadState, Worker, catch};
use super::{PoolError, PoolErrorKind, PoolLimits};
use crate::wait::{Latch, WaitError, WaitQueue};
use crate::{AbortSignal, CallbackQueue, Channel, Domain, Guard, Loop};

/// With more results than this undelivered, a thread waits for the loop.
const REPORTS_IN_TRANSIT: usize = 64;

/// With this many jobs waiting, the streams that feed the pool are paused. Other jobs then wait little.
const BACKLOG: usize = 64;

/// For the first thread's state.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

type Done = Box<dyn FnOnce(&mut Loop, Result<Output, PoolError>)>;

pub(super) struct Job {
    pub task: Task,
    pub done: Done,
    pub domain: Domain,
    pub from: &'static Location<'static>,
}

impl Job {
    fn fail(self, lp: &mut Loop, error: PoolError, refusals: &Rc<Refusals>) {
        refusals.note(lp, &error);
        drop(self.task);
        (self.done)(lp, Err(error));
    }
}

struct Thread {
    /// `None` once it has been told to end.
    worker: Option<Worker>,
    job: Option<(Done, Domain)>,
    /// While it runs a job, or drops its state.
    guard: Option<Guard>,
}

impl Thread {
    fn is_idle(&self) -> bool {
        self.worker.is_some() && self.guard.is_none()
    }
}

/// Its cells are never borrowed while application code runs.
pub(super) struct Scheduler {
    pub name: String,
    limits: PoolLimits,
    callbacks: CallbackQueue,
    /// `None` once every thread has ended.
    reports: RefCell<Option<(Reports, Channel)>>,
    threads: RefCell<Vec<Thread>>,
    queue: WaitQueue<Job>,
    refusals: Rc<Refusals>,
    /// Each resumes a stream.
    paused: RefCell<Vec<Box<dyn FnOnce()>>>,
    is_closing: Cell<bool>,
    closed: Latch,
}

impl Scheduler {
    pub fn start(lp: &mut Loop, name: &str, limits: PoolLimits) -> io::Result<Rc<Scheduler>> {
        if limits.threads == 0 || name.contains('\0') {
            let message =
                format!("pool {name:?} needs at least one thread, and a name with no NUL");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let label = format!("a wait for pool {name}");
        let scheduler = Rc::new(Scheduler {
            name: name.into(),
            queue: WaitQueue::new(label, limits.max_waiting, limits.wait_timeout),
            limits,
            callbacks: lp.callback_queue().clone(),
            reports: RefCell::default(),
            threads: RefCell::default(),
            refusals: Rc::default(),
            paused: RefCell::default(),
            is_closing: Cell::new(false),
            closed: Latch::new(lp.callback_queue()),
        });
        let receiver = scheduler.clone();
        let receive = move |lp: &mut Loop, (index, report)| receiver.receive(lp, index, report);
        let (sender, channel) = lp.channel(REPORTS_IN_TRANSIT, receive)?;
        lp.unref(channel);
        scheduler.reports.replace(Some((sender, channel)));
        Ok(scheduler)
    }

    /// Blocks until a thread has opened its state.
    pub fn open_first_thread(
        &self,
        open: impl FnOnce() -> Result<Box<dyn Any>, String> + Send + 'static,
    ) -> io::Result<()> {
        let (tell, told) = mpsc::channel();
        let index = self.start_thread(move || {
            let state = catch(open).and_then(|opened| opened);
            // Fails only when the wait below is over.
            let _ = tell.send(state.as_ref().err().cloned());
            state.ok()
        })?;
        let timed_out = |_| Some(format!("no answer in {OPEN_TIMEOUT:?}"));
        let Some(cause) = told.recv_timeout(OPEN_TIMEOUT).unwrap_or_else(timed_out) else {
            return Ok(());
        };
        // It may be stuck, so the close must not wait for it.
        self.threads.borrow_mut()[index].worker = None;
        Err(io::Error::other(self.cannot_open(cause)))
    }

    pub fn submit(&self, lp: &mut Loop, job: Job, signal: Option<&AbortSignal>) {
        if let Some(reason) = signal.and_then(AbortSignal::reason) {
            self.refuse(job, self.error(PoolErrorKind::Aborted(reason)));
        } else if self.is_closing.get() {
            self.refuse(job, self.error(PoolErrorKind::Closed));
        } else if self.has_room() {
            self.begin(lp, job);
        } else {
            let (name, refusals) = (self.name.clone(), self.refusals.clone());
            let timeout = signal.map_or(Duration::MAX, |_| self.limits.abortable_wait_timeout);
            self.queue.push_within(lp, timeout, job, signal, move |lp, job, why| {
                let kind = match why {
                    WaitError::Full => PoolErrorKind::Full,
                    WaitError::TimedOut => PoolErrorKind::TimedOut,
                    WaitError::Aborted(reason) => PoolErrorKind::Aborted(reason),
                };
                job.fail(lp, PoolError::new(&name, kind), &refusals);
            });
        }
    }

    fn has_room(&self) -> bool {
        self.threads.borrow().iter().filter(|it| it.job.is_some()).count() < self.limits.threads
    }

    pub fn is_behind(&self) -> bool {
        !self.has_room() && self.queue.len() >= BACKLOG.min(self.limits.max_waiting / 2)
    }

    pub fn on_room(&self, resume: impl FnOnce() + 'static) {
        self.paused.borrow_mut().push(Box::new(resume));
    }

    fn error(&self, kind: PoolErrorKind) -> PoolError {
        PoolError::new(&self.name, kind)
    }

    fn cannot_open(&self, cause: String) -> PoolError {
        self.error(PoolErrorKind::CannotOpen).because(cause)
    }

    fn refuse(&self, job: Job, error: PoolError) {
        let refusals = self.refusals.clone();
        self.callbacks.defer(move |lp| job.fail(lp, error, &refusals));
    }
}

/// Running.
impl Scheduler {
    fn begin_waiting_jobs(&self, lp: &mut Loop) {
        while self.has_room() {
            let Some(job) = self.queue.pop(lp) else { return };
            self.begin(lp, job);
        }
    }

    fn begin(&self, lp: &mut Loop, job: Job) {
        // The earliest, so that a light load stays on threads whose state is open and warm.
        let idle = self.threads.borrow().iter().position(Thread::is_idle);
        let index = match idle.map_or_else(|| self.start_thread(|| None), Ok) {
            Ok(index) => index,
            Err(error) => return self.refuse(job, self.cannot_open(error.to_string())),
        };
        let Job { task, done, domain, from } = job;
        let (name, file, line) = (self.thread_name(index), from.file(), from.line());
        let guard = lp.guard(format!("the job from {file}:{line} on thread {name}"));
        let thread = &mut self.threads.borrow_mut()[index];
        (thread.job, thread.guard) = (Some((done, domain)), Some(guard));
        thread.worker.as_ref().inspect(|worker| worker.give(task));
    }

    fn thread_name(&self, index: usize) -> String {
        format!("{}-{}", self.name, index + 1)
    }

    fn start_thread(
        &self,
        first: impl FnOnce() -> ThreadState + Send + 'static,
    ) -> io::Result<usize> {
        let index = self.threads.borrow().len();
        let sender = self.reports.borrow().as_ref().map(|(sender, _)| sender.clone());
        let sender = sender.ok_or(io::ErrorKind::BrokenPipe)?;
        let worker = Worker::spawn(&self.thread_name(index), index, sender, first)?;
        self.threads.borrow_mut().push(Thread { worker: Some(worker), job: None, guard: None });
        Ok(index)
    }

    fn receive(&self, lp: &mut Loop, index: usize, report: Report) {
        let (done, domain) = self.threads.borrow_mut()[index].job.take().unzip();
        // It lasts until `done` has returned.
        let _guard = self.threads.borrow_mut()[index].guard.take();
        if let Report::Panicked(panic) | Report::Ended(Err(panic)) = &report {
            let message = format!("{panic} (on thread {})", self.thread_name(index));
            lp.panicked(domain.unwrap_or_default(), message);
        }
        let result = match report {
            Report::Finished(output) => Ok(output),
            Report::CannotOpen(cause) => {
                Err(self.cannot_open(cause)).inspect_err(|error| self.refusals.note(lp, error))
            }
            Report::Panicked(panic) => Err(self.error(PoolErrorKind::Panicked).because(panic)),
            Report::Ended(_) => return self.go_on_closing(lp),
        };
        if let Some(done) = done {
            // First, so that a job which `done` submits goes behind those that have waited.
            self.begin_waiting_jobs(lp);
            if !self.is_behind() {
                self.paused.take().into_iter().for_each(|resume| resume());
            }
            self.go_on_closing(lp);
            done(lp, result);
        }
    }
}

/// Closing.
impl Scheduler {
    pub fn close(&self, lp: &mut Loop, closed: impl FnOnce(&mut Loop) + 'static) {
        while let Some(job) = self.queue.pop(lp) {
            self.refuse(job, self.error(PoolErrorKind::Closed));
        }
        self.closed.on_open(|lp, ()| closed(lp));
        self.is_closing.set(true);
        self.go_on_closing(lp);
    }

    pub fn close_when_idle(self: &Rc<Self>) {
        self.is_closing.set(true);
        let scheduler = self.clone();
        self.callbacks.defer(move |lp| scheduler.go_on_closing(lp));
    }

    /// Dismisses the idle threads, and finishes once all have ended.
    fn go_on_closing(&self, lp: &mut Loop) {
        if !self.is_closing.get() {
            return;
        }
        for (index, thread) in self.threads.borrow_mut().iter_mut().enumerate() {
            if thread.is_idle() {
                let label = format!("the closing of thread {}", self.thread_name(index));
                (thread.worker, thread.guard) = (None, Some(lp.guard(label)));
            }
        }
        if self.threads.borrow().iter().all(|thread| thread.guard.is_none()) {
            if let Some((_, channel)) = self.reports.take() {
                lp.destroy(channel);
            }
            self.refusals.log();
            self.closed.open(());
        }
    }
}
