//! One of a pool's threads. It is given one task at a time, and knows nothing of the queue.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use crate::event_loop::describe_panic;
use crate::{Sender, sys};

pub(super) type Output = Box<dyn Any + Send>;
/// `None` until it has been opened.
pub(super) type ThreadState = Option<Box<dyn Any>>;
/// Fails if the thread's state cannot be opened.
pub(super) type Task = Box<dyn FnOnce(&mut ThreadState) -> Result<Output, String> + Send>;

/// Each goes with the number of its thread.
pub(super) type Reports = Sender<(usize, Report)>;

/// What a thread tells the loop.
pub(super) enum Report {
    Finished(Output),
    CannotOpen(String),
    Panicked(String),
    /// It has dropped its state, which may have panicked.
    Ended(Result<(), String>),
}

/// The loop's end of a thread. Dropping it makes the thread end after its task.
pub(super) struct Worker(Arc<Mailbox>);

#[derive(Default)]
struct Mailbox {
    orders: Mutex<Orders>,
    changed: Condvar,
}

#[derive(Default)]
struct Orders {
    task: Option<Task>,
    is_dismissed: bool,
}

impl Worker {
    pub fn spawn(name: &str, number: usize, to: Reports) -> io::Result<Worker> {
        let mailbox = Arc::new(Mailbox::default());
        let worker = Worker(mailbox.clone());
        let report = move |report| {
            // Fails only when the loop is gone, and then nobody is left to tell.
            let _ = to.send((number, report));
        };
        // The thread is never joined: one that is stuck must not hold the exit.
        let builder = thread::Builder::new().name(name.into());
        sys::with_signals_blocked(|| builder.spawn(move || work(&mailbox, report)))?;
        Ok(worker)
    }

    pub fn give(&self, task: Task) {
        self.0.lock().task = Some(task);
        self.0.changed.notify_one();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.lock().is_dismissed = true;
        self.0.changed.notify_one();
    }
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, Orders> {
        self.orders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for_task(&self) -> Option<Task> {
        let is_empty = |orders: &mut Orders| orders.task.is_none() && !orders.is_dismissed;
        let orders = self.changed.wait_while(self.lock(), is_empty);
        orders.unwrap_or_else(PoisonError::into_inner).task.take()
    }
}

fn work(mailbox: &Mailbox, report: impl Fn(Report)) {
    let mut state = None;
    while let Some(task) = mailbox.wait_for_task() {
        report(match catch(|| task(&mut state)) {
            Ok(Ok(output)) => Report::Finished(output),
            Ok(Err(cause)) => Report::CannotOpen(cause),
            Err(panic) => {
                // It may be half-way through a transaction, so no later job gets it. A second
                // panic would add nothing to the first.
                let _ = catch(|| drop(state.take()));
                Report::Panicked(panic)
            }
        });
    }
    report(Report::Ended(catch(|| drop(state))));
}

fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| describe_panic(&*panic))
}
