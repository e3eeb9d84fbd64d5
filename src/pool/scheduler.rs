//! The loop's side of a pool: the queue, and which thread has which job.
//!
//! The queue lives here and not among the threads, so a timeout or an abort takes a job out of it
//! with no race against a thread that is about to start it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;
use std::panic::Location;
use std::rc::Rc;

use super::worker::{Output, Report, Reports, Task, Worker};
use super::{PoolError, PoolErrorKind, PoolLimits};
use crate::event_loop::Inbox;
use crate::{AbortListener, AbortSignal, Channel, Guard, Loop, Timer};

/// With more results than this undelivered, a thread waits for the loop.
const REPORTS_IN_TRANSIT: usize = 64;

type Done = Box<dyn FnOnce(&mut Loop, Result<Output, PoolError>)>;
type Closed = Box<dyn FnOnce(&mut Loop)>;

pub(super) struct Job {
    pub task: Task,
    pub done: Done,
    pub from: &'static Location<'static>,
}

struct Waiting {
    number: u64,
    job: Job,
    timer: Timer,
    abort: Option<(AbortSignal, AbortListener)>,
}

impl Waiting {
    fn leave_queue(self, lp: &mut Loop) -> Job {
        lp.clear_timeout(self.timer);
        if let Some((signal, listener)) = self.abort {
            signal.remove_listener(listener);
        }
        self.job
    }
}

/// A thread's place in the pool.
enum Seat {
    Idle(Worker),
    Busy { worker: Worker, done: Done, _job: Guard },
    Leaving { _closing: Guard },
    Left,
}

/// Its cells are never borrowed while application code runs.
pub(super) struct Scheduler {
    name: String,
    limits: PoolLimits,
    inbox: Inbox,
    /// `None` once every thread has ended.
    reports: RefCell<Option<(Reports, Channel)>>,
    seats: RefCell<Vec<Seat>>,
    queue: RefCell<VecDeque<Waiting>>,
    jobs_queued: Cell<u64>,
    is_closing: Cell<bool>,
    on_closed: RefCell<Vec<Closed>>,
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
            limits,
            inbox: lp.inbox().clone(),
            reports: RefCell::default(),
            seats: RefCell::default(),
            queue: RefCell::default(),
            jobs_queued: Cell::new(0),
            is_closing: Cell::new(false),
            on_closed: RefCell::default(),
        });
        let receiver = scheduler.clone();
        let receive = move |lp: &mut Loop, (seat, report)| receiver.receive(lp, seat, report);
        let (sender, channel) = lp.channel(REPORTS_IN_TRANSIT, receive)?;
        lp.unref(channel);
        scheduler.reports.replace(Some((sender, channel)));
        Ok(scheduler)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn count_running(&self) -> usize {
        self.seats.borrow().iter().filter(|seat| matches!(seat, Seat::Busy { .. })).count()
    }

    pub fn count_waiting(&self) -> usize {
        self.queue.borrow().len()
    }

    pub fn submit(self: &Rc<Self>, lp: &mut Loop, job: Job, signal: Option<&AbortSignal>) {
        if let Some(reason) = signal.and_then(AbortSignal::reason) {
            self.refuse(job, self.error(PoolErrorKind::Aborted(reason)));
        } else if self.is_closing.get() {
            self.refuse(job, self.error(PoolErrorKind::Closed));
        } else if self.has_room() {
            self.begin(lp, job);
        } else if self.count_waiting() < self.limits.max_waiting {
            self.enqueue(lp, job, signal);
        } else {
            self.refuse(job, self.error(PoolErrorKind::Full));
        }
    }

    fn has_room(&self) -> bool {
        self.count_running() < self.limits.threads
    }

    fn error(&self, kind: PoolErrorKind) -> PoolError {
        PoolError::new(&self.name, kind)
    }

    fn cannot_open(&self, cause: String) -> PoolError {
        let error = self.error(PoolErrorKind::CannotOpen).because(cause);
        log::warn!("{error}");
        error
    }

    fn refuse(&self, job: Job, error: PoolError) {
        self.inbox.defer(move |lp| {
            drop(job.task);
            (job.done)(lp, Err(error));
        });
    }
}

/// Waiting for a thread.
impl Scheduler {
    fn enqueue(self: &Rc<Self>, lp: &mut Loop, job: Job, signal: Option<&AbortSignal>) {
        let number = self.jobs_queued.replace(self.jobs_queued.get() + 1);
        let scheduler = Rc::downgrade(self);
        let give_up = move |lp: &mut Loop, kind| {
            scheduler.upgrade().inspect(|scheduler| scheduler.give_up(lp, number, kind));
        };
        let abort = signal.map(|signal| {
            let give_up = give_up.clone();
            let listener = signal.on_abort(move |lp, why| give_up(lp, PoolErrorKind::Aborted(why)));
            (signal.clone(), listener)
        });
        let wait = self.limits.wait_timeout;
        let timer = lp.set_timeout(wait, move |lp| give_up(lp, PoolErrorKind::TimedOut));
        // The jobs ahead of this one hold the loop.
        lp.unref(timer);
        self.queue.borrow_mut().push_back(Waiting { number, job, timer, abort });
    }

    fn give_up(&self, lp: &mut Loop, number: u64, kind: PoolErrorKind) {
        let place = self.queue.borrow().binary_search_by_key(&number, |waiting| waiting.number);
        let waiting = place.ok().and_then(|place| self.queue.borrow_mut().remove(place));
        if let Some(waiting) = waiting {
            self.refuse(waiting.leave_queue(lp), self.error(kind));
        }
    }

    fn begin_waiting_jobs(&self, lp: &mut Loop) {
        while self.has_room() {
            let Some(waiting) = self.queue.borrow_mut().pop_front() else { return };
            // A signal's listeners run a little after it fires.
            let aborted = waiting.abort.as_ref().and_then(|(signal, _)| signal.reason());
            let job = waiting.leave_queue(lp);
            match aborted {
                Some(reason) => self.refuse(job, self.error(PoolErrorKind::Aborted(reason))),
                None => self.begin(lp, job),
            }
        }
    }
}

/// Running.
impl Scheduler {
    fn begin(&self, lp: &mut Loop, job: Job) {
        let (seat, worker) = match self.take_idle_worker().map_or_else(|| self.hire(), Ok) {
            Ok(found) => found,
            Err(error) => return self.refuse(job, self.cannot_open(error.to_string())),
        };
        let Job { task, done, from } = job;
        let (thread, file, line) = (self.thread_name(seat), from.file(), from.line());
        let _job = lp.guard(format!("the job from {file}:{line} on thread {thread}"));
        worker.give(task);
        self.seats.borrow_mut()[seat] = Seat::Busy { worker, done, _job };
    }

    fn thread_name(&self, seat: usize) -> String {
        format!("{}-{}", self.name, seat + 1)
    }

    /// The earliest, so that a light load stays on threads whose state is open and warm.
    fn take_idle_worker(&self) -> Option<(usize, Worker)> {
        let seat = self.seats.borrow().iter().position(|seat| matches!(seat, Seat::Idle(_)))?;
        match self.replace(seat, Seat::Left) {
            Seat::Idle(worker) => Some((seat, worker)),
            _ => None,
        }
    }

    fn hire(&self) -> io::Result<(usize, Worker)> {
        let seat = self.seats.borrow().len();
        let sender = self.reports.borrow().as_ref().map(|(sender, _)| sender.clone());
        let sender = sender.ok_or(io::ErrorKind::BrokenPipe)?;
        let worker = Worker::spawn(&self.thread_name(seat), seat, sender)?;
        self.seats.borrow_mut().push(Seat::Left);
        Ok((seat, worker))
    }

    fn replace(&self, seat: usize, with: Seat) -> Seat {
        std::mem::replace(&mut self.seats.borrow_mut()[seat], with)
    }

    fn receive(&self, lp: &mut Loop, seat: usize, report: Report) {
        if let Report::Panicked(panic) | Report::Ended(Err(panic)) = &report {
            lp.fatal(format_args!("{panic} (on thread {})", self.thread_name(seat)));
        }
        let was = self.replace(seat, Seat::Left);
        let result = match report {
            Report::Finished(output) => Ok(output),
            Report::CannotOpen(cause) => Err(self.cannot_open(cause)),
            Report::Panicked(panic) => Err(self.error(PoolErrorKind::Panicked).because(panic)),
            Report::Ended(_) => return self.go_on_closing(lp),
        };
        if let Seat::Busy { worker, done, _job } = was {
            self.replace(seat, Seat::Idle(worker));
            // First, so that a job which `done` submits goes behind those that have waited.
            self.begin_waiting_jobs(lp);
            self.go_on_closing(lp);
            done(lp, result);
        }
    }
}

/// Closing.
impl Scheduler {
    pub fn close(&self, lp: &mut Loop, closed: Closed) {
        for waiting in self.queue.take() {
            self.refuse(waiting.leave_queue(lp), self.error(PoolErrorKind::Closed));
        }
        self.on_closed.borrow_mut().push(closed);
        self.is_closing.set(true);
        self.go_on_closing(lp);
    }

    pub fn close_when_idle(self: &Rc<Self>) {
        self.is_closing.set(true);
        let scheduler = self.clone();
        self.inbox.defer(move |lp| scheduler.go_on_closing(lp));
    }

    /// Dismisses the idle threads, and finishes once all have left.
    fn go_on_closing(&self, lp: &mut Loop) {
        if !self.is_closing.get() {
            return;
        }
        while let Some((seat, worker)) = self.take_idle_worker() {
            let _closing = lp.guard(format!("the closing of thread {}", self.thread_name(seat)));
            self.replace(seat, Seat::Leaving { _closing });
            drop(worker);
        }
        if self.seats.borrow().iter().all(|seat| matches!(seat, Seat::Left)) {
            if let Some((_, channel)) = self.reports.take() {
                lp.destroy(channel);
            }
            self.on_closed.take().into_iter().for_each(|closed| self.inbox.defer(closed));
        }
    }
}
