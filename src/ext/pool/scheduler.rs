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

enum Thread {
    Idle(Worker),
    Busy { worker: Worker, done: Done, domain: Domain, _job: Guard },
    Ending { _closing: Guard },
    Ended,
}

impl Thread {
    fn domain(&self) -> Domain {
        match self {
            Thread::Busy { domain, .. } => domain.clone(),
            _ => Domain::default(),
        }
    }
}

/// Its cells are never borrowed while application code runs.
pub(super) struct Scheduler {
    name: String,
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
        let scheduler = Rc::new(Scheduler {
            name: name.into(),
            queue: WaitQueue::new(
                format!("a wait for pool {name}"),
                limits.max_waiting,
                limits.wait_timeout,
            ),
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
        let (index, worker) = self.start_thread(move || {
            let state = catch(open).and_then(|opened| opened);
            // Fails only when the wait below is over.
            let _ = tell.send(state.as_ref().err().cloned());
            state.ok()
        })?;
        let failure = told.recv_timeout(OPEN_TIMEOUT);
        match failure.unwrap_or_else(|_| Some(format!("no answer in {OPEN_TIMEOUT:?}"))) {
            Some(cause) => return Err(io::Error::other(self.cannot_open(cause))),
            None => self.replace(index, Thread::Idle(worker)),
        };
        Ok(())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn count_running(&self) -> usize {
        self.threads.borrow().iter().filter(|thread| matches!(thread, Thread::Busy { .. })).count()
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
        self.count_running() < self.limits.threads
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
        let (index, worker) =
            match self.take_idle_worker().map_or_else(|| self.start_thread(|| None), Ok) {
                Ok(found) => found,
                Err(error) => return self.refuse(job, self.cannot_open(error.to_string())),
            };
        let Job { task, done, domain, from } = job;
        let (name, file, line) = (self.thread_name(index), from.file(), from.line());
        let _job = lp.guard(format!("the job from {file}:{line} on thread {name}"));
        worker.give(task);
        self.threads.borrow_mut()[index] = Thread::Busy { worker, done, domain, _job };
    }

    fn thread_name(&self, index: usize) -> String {
        format!("{}-{}", self.name, index + 1)
    }

    /// The earliest, so that a light load stays on threads whose state is open and warm.
    fn take_idle_worker(&self) -> Option<(usize, Worker)> {
        let index =
            self.threads.borrow().iter().position(|thread| matches!(thread, Thread::Idle(_)))?;
        match self.replace(index, Thread::Ended) {
            Thread::Idle(worker) => Some((index, worker)),
            _ => None,
        }
    }

    fn start_thread(
        &self,
        first: impl FnOnce() -> ThreadState + Send + 'static,
    ) -> io::Result<(usize, Worker)> {
        let index = self.threads.borrow().len();
        let sender = self.reports.borrow().as_ref().map(|(sender, _)| sender.clone());
        let sender = sender.ok_or(io::ErrorKind::BrokenPipe)?;
        let worker = Worker::spawn(&self.thread_name(index), index, sender, first)?;
        self.threads.borrow_mut().push(Thread::Ended);
        Ok((index, worker))
    }

    fn replace(&self, index: usize, with: Thread) -> Thread {
        std::mem::replace(&mut self.threads.borrow_mut()[index], with)
    }

    fn receive(&self, lp: &mut Loop, index: usize, report: Report) {
        let was = self.replace(index, Thread::Ended);
        if let Report::Panicked(panic) | Report::Ended(Err(panic)) = &report {
            lp.panicked(was.domain(), format!("{panic} (on thread {})", self.thread_name(index)));
        }
        let result = match report {
            Report::Finished(output) => Ok(output),
            Report::CannotOpen(cause) => {
                Err(self.cannot_open(cause)).inspect_err(|error| self.refusals.note(lp, error))
            }
            Report::Panicked(panic) => Err(self.error(PoolErrorKind::Panicked).because(panic)),
            Report::Ended(_) => return self.go_on_closing(lp),
        };
        if let Thread::Busy { worker, done, _job, .. } = was {
            self.replace(index, Thread::Idle(worker));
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
        while let Some((index, worker)) = self.take_idle_worker() {
            let _closing = lp.guard(format!("the closing of thread {}", self.thread_name(index)));
            self.replace(index, Thread::Ending { _closing });
            drop(worker);
        }
        if self.threads.borrow().iter().all(|thread| matches!(thread, Thread::Ended)) {
            if let Some((_, channel)) = self.reports.take() {
                lp.destroy(channel);
            }
            self.refusals.log();
            self.closed.open(());
        }
    }
}
