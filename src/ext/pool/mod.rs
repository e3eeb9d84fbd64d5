//! Named pools of threads, for database drivers and other calls that would block the loop.
//!
//! It needs the Cargo [feature](crate#features) `pool`.
//!
//! A job runs on one of the pool's threads, and its result comes back to a callback on the loop.
//!
//! ```
//! use lastcall::pool::{Pool, PoolLimits};
//! use lastcall::{Loop, Router};
//!
//! let mut lp = Loop::new()?;
//! let disk = Pool::new(&mut lp, "disk", PoolLimits::default())?;
//! let routes = Router::new().get("/motd", move |lp, _, res| {
//!     let read = |_: &mut ()| std::fs::read_to_string("/etc/motd");
//!     disk.run_unless(lp, &res.signal(), read, res.and_then(|_, text, res| {
//!         res.text(text);
//!         Ok(())
//!     }));
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

mod error;
mod output;
mod refusals;
mod scheduler;
mod worker;

use std::any::Any;
use std::fmt::{self, Display};
use std::io;
use std::panic::Location;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use error::{PoolError, PoolErrorKind};
pub use output::{JobError, JobOutput};
use scheduler::{Job, Scheduler};
use worker::{Output, ThreadState};

use crate::stream::{Readable, StreamError};
use crate::{AbortSignal, Domain, Loop};

/// The bounds of a [`Pool`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolLimits {
    /// How many jobs run at once. 4 by default, as in libuv.
    pub threads: usize,
    /// How many more may wait for a thread; the rest are refused at once. 4,096 by default.
    pub max_waiting: usize,
    /// How long a job may wait for a thread. 30 s by default.
    pub wait_timeout: Duration,
    /// A further bound on that for [`run_unless`](Pool::run_unless), whose client is better off with
    /// a quick 503. 1 s by default.
    pub abortable_wait_timeout: Duration,
}

impl Default for PoolLimits {
    fn default() -> PoolLimits {
        PoolLimits {
            threads: 4,
            max_waiting: 4096,
            wait_timeout: Duration::from_secs(30),
            abortable_wait_timeout: Duration::from_secs(1),
        }
    }
}

/// Runs blocking jobs on threads of its own, first come first served. Clones are the same pool.
///
/// A thread starts when a job finds none free, and stays until the pool closes. Each has an `S`
/// to itself, such as a connection. An idle pool does not keep the loop alive. A running job holds
/// a [`Guard`](crate::Guard), so a shutdown waits for it, up to its deadline, before it closes any
/// resource. A panic in a job counts as one in the code that gave it, and so is
/// [fatal](Loop::fatal) by default.
///
/// When the last clone is dropped, the jobs already given still run, and then the threads end.
///
/// Refused jobs, but for aborted ones, are counted in the log, in one line a second at most.
///
/// The threads block no signal, so a child that a job starts can be stopped like any other. A signal
/// may therefore reach a job, and fail a call that has a timeout with `ErrorKind::Interrupted`. The job
/// should repeat that call.
pub struct Pool<S = ()> {
    owner: Rc<Owner>,
    open: Arc<dyn Fn() -> Result<S, String> + Send + Sync>,
}

/// The loop holds the scheduler too, so this is what notices the last clone going.
struct Owner(Rc<Scheduler>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.close_when_idle();
    }
}

impl Pool {
    /// A pool whose threads keep no state. `name` is for logs, errors and the threads' names.
    ///
    /// # Errors
    /// If `limits` allows no thread, or the loop cannot make a channel.
    pub fn new(lp: &mut Loop, name: &str, limits: PoolLimits) -> io::Result<Pool> {
        Pool::with_lazy_state(lp, name, limits, || Ok::<(), String>(()))
    }
}

impl<S: 'static> Pool<S> {
    /// A pool in which each thread calls `open` before its first job, lends the result to each of
    /// its jobs, and drops it when the pool closes. The state never leaves its thread, so it needs
    /// no `Send`.
    ///
    /// It blocks until the first thread has its state, for up to 30 s, so call it as the program starts.
    /// If a later `open` fails, or a job panics, the thread opens a new state for its next job.
    ///
    /// ```no_run
    /// use std::{io::Write, net::TcpStream};
    /// use lastcall::pool::{Pool, PoolLimits};
    ///
    /// lastcall::Lifecycle::run(|lp, lifecycle| {
    ///     let connect = || TcpStream::connect("127.0.0.1:6379");
    ///     let cache = Pool::with_state(lp, "cache", PoolLimits::default(), connect)?;
    ///     cache.close_with(lifecycle);
    ///     cache.run(lp, |socket| socket.write_all(b"PING\r\n"), |_, sent| println!("{sent:?}"));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Errors
    /// If that first `open` fails, and as for [`new`](Pool::new).
    pub fn with_state<E: Display>(
        lp: &mut Loop,
        name: &str,
        limits: PoolLimits,
        open: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> io::Result<Pool<S>> {
        let pool = Pool::with_lazy_state(lp, name, limits, open)?;
        let open = pool.open.clone();
        pool.owner.0.open_first_thread(move || Ok(Box::new(open()?)))?;
        Ok(pool)
    }

    /// Like [`with_state`](Self::with_state), for a program that must start while its database is
    /// down. Nothing opens until a job needs it. If `open` fails then so does that job, and the
    /// thread's next job tries again.
    ///
    /// # Errors
    /// As for [`new`](Pool::new).
    pub fn with_lazy_state<E: Display>(
        lp: &mut Loop,
        name: &str,
        limits: PoolLimits,
        open: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> io::Result<Pool<S>> {
        let owner = Rc::new(Owner(Scheduler::start(lp, name, limits)?));
        Ok(Pool { owner, open: Arc::new(move || open().map_err(|error| error.to_string())) })
    }

    /// Runs `job` on a thread. `done` is called later and exactly once, with one `Result`. Its
    /// error is a [`JobError`] if `job` returns a `Result`, and otherwise a [`PoolError`].
    ///
    /// A job may return a `Result`, `()`, a `bool`, a number, text, or an `Option` or `Vec` of those.
    /// Return any other value as `Ok::<_, Infallible>(value)`.
    #[track_caller]
    pub fn run<T: JobOutput>(
        &self,
        lp: &mut Loop,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
        done: impl FnOnce(&mut Loop, Result<T::Value, T::Error>) + 'static,
    ) {
        self.owner.0.submit(lp, self.erase(lp.domain(), job, done), None);
    }

    /// Like [`run`](Self::run), but drops `job` if `signal` fires before it has a thread.
    ///
    /// Nothing can stop a job that has begun. `done` then waits for its result, so whatever `done`
    /// holds, such as a permit, is held until the work really ends.
    #[track_caller]
    pub fn run_unless<T: JobOutput>(
        &self,
        lp: &mut Loop,
        signal: &AbortSignal,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
        done: impl FnOnce(&mut Loop, Result<T::Value, T::Error>) + 'static,
    ) {
        self.owner.0.submit(lp, self.erase(lp.domain(), job, done), Some(signal));
    }

    /// Like [`run`](Self::run), but lends `data` to `job`, and gives it back to `done` whether the job
    /// worked, failed or was refused.
    #[track_caller]
    pub fn run_with<D: Send + 'static, T: JobOutput>(
        &self,
        lp: &mut Loop,
        data: D,
        job: impl FnOnce(&mut S, &D) -> T + Send + 'static,
        done: impl FnOnce(&mut Loop, Result<T::Value, T::Error>, D) + 'static,
    ) {
        let kept = Arc::new(Mutex::new(data));
        let lent = kept.clone();
        let job = move |state: &mut S| job(state, &lent.lock().expect("its only lock"));
        self.run(lp, job, |lp, result| {
            let data = Arc::into_inner(kept).expect("the job is gone").into_inner();
            done(lp, result, data.unwrap_or_else(PoisonError::into_inner));
        });
    }

    /// Pauses `input` if jobs are piling up, and resumes it when there is room. Call it after each
    /// job that `input` gives rise to, and its sender waits where it would have been refused.
    pub fn throttle<E: StreamError>(&self, input: &Readable<E>) {
        if self.owner.0.is_behind() {
            input.pause();
            let input = input.clone();
            self.owner.0.on_room(move || input.resume());
        }
    }

    /// Refuses new jobs and those that are waiting. Calls `closed` once the running ones have
    /// ended and every thread has dropped its state.
    pub fn close(&self, lp: &mut Loop, closed: impl FnOnce(&mut Loop) + 'static) {
        self.owner.0.close(lp, closed);
    }

    pub(crate) fn name(&self) -> &str {
        &self.owner.0.name
    }

    /// Hides the types, so that jobs of every type can share one queue.
    #[track_caller]
    fn erase<T: JobOutput>(
        &self,
        domain: Domain,
        job: impl FnOnce(&mut S) -> T + Send + 'static,
        done: impl FnOnce(&mut Loop, Result<T::Value, T::Error>) + 'static,
    ) -> Job {
        let open = self.open.clone();
        let task = move |slot: &mut ThreadState| {
            let state: &mut Box<dyn Any> = match slot {
                Some(state) => state,
                None => slot.insert(Box::new(open()?)),
            };
            Ok(Box::new(job(state.downcast_mut().expect("this pool's state"))) as Output)
        };
        let done = move |lp: &mut Loop, result: Result<Output, PoolError>| {
            done(lp, T::flatten(result.map(|it| *it.downcast().expect("this job's output"))));
        };
        let done = Box::new(domain.clone().bind(done));
        Job { task: Box::new(task), done, domain, from: Location::caller() }
    }
}

impl<S> Clone for Pool<S> {
    fn clone(&self) -> Self {
        Pool { owner: self.owner.clone(), open: self.open.clone() }
    }
}

impl<S> fmt::Debug for Pool<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.owner.0.name).finish()
    }
}
