//! A bounded channel from other threads to the loop.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SendError, SyncSender, TryRecvError, TrySendError};
use std::{fmt, io};

use mio::Waker;

use super::handles::handle_id;
use super::{Domain, Handle, Loop, Ready, Source, Watch};

/// So that a fast sender cannot keep the loop to itself.
const MESSAGES_PER_TURN: usize = 256;

handle_id! {
    /// The id of the receiving end of a [`Loop::channel`].
    Channel
}

/// Sends messages to a loop from any thread. See [`Loop::channel`].
pub struct Sender<T> {
    queue: SyncSender<T>,
    /// Declared after the queue, so that the loop wakes to find this sender already gone.
    waker: LoopWaker,
}

/// Also wakes the loop when it is dropped.
#[derive(Clone)]
struct LoopWaker(Arc<Waker>);

impl LoopWaker {
    fn wake(&self) {
        // Fails only when the loop is gone, and then nobody is left to tell.
        let _ = self.0.wake();
    }
}

impl Drop for LoopWaker {
    fn drop(&mut self) {
        self.wake();
    }
}

impl<T> Sender<T> {
    /// Sends without waiting. If the channel is full or closed, the error has the message.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.queue.try_send(message).inspect(|()| self.waker.wake())
    }

    /// Waits until the channel has room, or is closed. On the loop's own thread that would be
    /// for ever: use [`try_send`](Self::try_send) there.
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.queue.send(message).inspect(|()| self.waker.wake())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Sender { queue: self.queue.clone(), waker: self.waker.clone() }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

struct Receiving<T, F> {
    handle: Handle,
    watch: Watch,
    queue: Receiver<T>,
    callback: F,
    domain: Domain,
}

impl<T, F: FnMut(&mut Loop, T)> Source for Receiving<T, F> {
    fn on_ready(&mut self, lp: &mut Loop, _part: u32, _ready: Ready) {
        for _ in 0..MESSAGES_PER_TURN {
            if lp.handles.role(self.handle).is_none() {
                return; // The last message made the callback close the channel.
            }
            match self.queue.try_recv() {
                Ok(message) => lp.protect(|lp| {
                    self.domain.enter(lp);
                    (self.callback)(lp, message);
                }),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => return lp.destroy(self.handle),
            };
        }
        lp.poller.resume(self.watch);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.poller.unwatch(self.watch);
    }
}

impl Loop {
    /// Opens a channel that holds up to `capacity` messages (at least one), and calls `callback`
    /// on the loop with each.
    ///
    /// The channel keeps the loop alive until every [`Sender`] is dropped and every message
    /// delivered, unless it is [unreferenced](Self::unref) or [destroyed](Self::destroy).
    ///
    /// ```
    /// let mut lp = lastcall::Loop::new()?;
    /// let (sender, _channel) = lp.channel(8, |lp, code: u8| lp.set_exit_code(code))?;
    /// std::thread::spawn(move || sender.send(7));
    /// assert_eq!(lp.run()?.code(), 7);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    #[track_caller]
    pub fn channel<T: Send + 'static>(
        &mut self,
        capacity: usize,
        callback: impl FnMut(&mut Loop, T) + 'static,
    ) -> io::Result<(Sender<T>, Channel)> {
        let waker = LoopWaker(self.poller.waker()?);
        let (sender, queue) = mpsc::sync_channel(capacity.max(1));
        let handle = self.add_source("channel", |lp, handle| {
            let watch = lp.poller.watch_waker((handle.0, 0));
            Ok(Receiving { handle, watch, queue, callback, domain: lp.domain() })
        })?;
        Ok((Sender { queue: sender, waker }, Channel(handle)))
    }
}
