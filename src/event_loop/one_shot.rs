//! An answer that arrives exactly once.

use std::fmt;

use super::{CallbackQueue, Loop};

type Receiver<T> = Box<dyn FnOnce(&mut Loop, Option<T>)>;

/// The duty to send one answer. Its receiver hears even if it is dropped unused.
///
/// ```
/// let mut lp = lastcall::Loop::new()?;
/// let answer = lastcall::wait::OneShot::new(lp.callback_queue(), |lp, code: Option<u8>| {
///     lp.set_exit_code(code.unwrap_or(1));
/// });
/// drop(answer);
/// assert_eq!(lp.run()?.code(), 1);
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "its receiver gets `None` once it is dropped"]
pub struct OneShot<T: 'static> {
    callbacks: CallbackQueue,
    receiver: Option<Receiver<T>>,
}

impl<T> OneShot<T> {
    /// The loop will call `receiver` once: with what is sent, or with `None` if nothing is.
    pub fn new(
        callbacks: &CallbackQueue,
        receiver: impl FnOnce(&mut Loop, Option<T>) + 'static,
    ) -> OneShot<T> {
        let receiver = callbacks.domain().bind(receiver);
        OneShot { callbacks: callbacks.clone(), receiver: Some(Box::new(receiver)) }
    }

    /// Sends the answer. The receiver runs later, from the loop.
    pub fn send(mut self, value: T) {
        self.deliver(Some(value));
    }

    fn deliver(&mut self, value: Option<T>) {
        if let Some(receiver) = self.receiver.take() {
            self.callbacks.defer(|lp| receiver(lp, value));
        }
    }
}

impl<T> Drop for OneShot<T> {
    fn drop(&mut self) {
        self.deliver(None);
    }
}

impl<T> fmt::Debug for OneShot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OneShot").finish_non_exhaustive()
    }
}
