//! One of a pool's threads. It is given one task at a time, and knows nothing of the queue.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::{io, thread};

use crate::Sender;
use crate::event_loop::exit::describe_panic;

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
pub(super) struct Worker(mpsc::Sender<Task>);

impl Worker {
    /// `first` makes the state that the thread begins with.
    pub fn spawn(
        name: &str,
        number: usize,
        to: Reports,
        first: impl FnOnce() -> ThreadState + Send + 'static,
    ) -> io::Result<Worker> {
        let (sender, tasks) = mpsc::channel();
        let report = move |report| {
            // Fails only when the loop is gone, and then nobody is left to tell.
            let _ = to.send((number, report));
        };
        // The thread is never joined: one that is stuck must not hold the exit. It blocks no
        // signal, since a job's child process would inherit that and could not be stopped.
        thread::Builder::new().name(name.into()).spawn(move || work(first(), tasks, report))?;
        Ok(Worker(sender))
    }

    pub fn give(&self, task: Task) {
        // The thread receives for as long as this sender lasts.
        let _ = self.0.send(task);
    }
}

fn work(mut state: ThreadState, tasks: mpsc::Receiver<Task>, report: impl Fn(Report)) {
    for task in tasks {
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

pub(super) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| describe_panic(&*panic))
}
