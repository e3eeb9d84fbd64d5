//! A bounded channel from other threads to the loop.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SendError, SyncSender, TryRecvError, TrySendError};
use std::{fmt, io};

use mio::Waker;

use super::handles::handle_id;
use super::poll::WAKER_TOKEN;
use super::{Handle, Loop, Ready, Source, Watch};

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
    bell: Bell,
}

#[derive(Clone)]
struct Bell(Arc<Waker>);

impl Bell {
    fn ring(&self) {
        // Fails only when the loop is gone, and then nobody is left to tell.
        let _ = self.0.wake();
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        self.ring();
    }
}

impl<T> Sender<T> {
    /// Sends without waiting. If the channel is full or closed, the error has the message.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.queue.try_send(message).inspect(|()| self.bell.ring())
    }

    /// Waits until the channel has room, or is closed. On the loop's own thread that would be
    /// for ever: use [`try_send`](Self::try_send) there.
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.queue.send(message).inspect(|()| self.bell.ring())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Sender { queue: self.queue.clone(), bell: self.bell.clone() }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

/// mio allows one waker per poll, so all channels share it, and a wake looks at each of them.
#[derive(Default)]
pub(super) struct Channels {
    waker: Option<Arc<Waker>>,
    open: Vec<Watch>,
}

struct Receiving<T, F> {
    handle: Handle,
    watch: Watch,
    queue: Receiver<T>,
    callback: F,
}

impl<T, F: FnMut(&mut Loop, T)> Source for Receiving<T, F> {
    fn on_ready(&mut self, lp: &mut Loop, _part: u32, _ready: Ready) {
        for _ in 0..MESSAGES_PER_TURN {
            if lp.handles.role(self.handle).is_none() {
                return; // The last message made the callback close the channel.
            }
            match self.queue.try_recv() {
                Ok(message) => lp.protect(|lp| (self.callback)(lp, message)),
                Err(TryRecvError::Empty) => return,
                Err(TryRecvError::Disconnected) => return lp.destroy(self.handle),
            };
        }
        lp.resume_next_turn(self.watch);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.channels.open.retain(|&watch| watch != self.watch);
        lp.unwatch(self.watch);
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
        let bell = Bell(self.waker()?);
        let (sender, queue) = mpsc::sync_channel(capacity.max(1));
        let handle = self.add_source("channel", |lp, handle| {
            let watch = lp.add_watch(handle, 0);
            lp.channels.open.push(watch);
            Ok(Receiving { handle, watch, queue, callback })
        })?;
        Ok((Sender { queue: sender, bell }, Channel(handle)))
    }

    fn waker(&mut self) -> io::Result<Arc<Waker>> {
        if let Some(waker) = &self.channels.waker {
            return Ok(waker.clone());
        }
        let waker = Arc::new(Waker::new(self.registry(), WAKER_TOKEN)?);
        Ok(self.channels.waker.insert(waker).clone())
    }

    pub(super) fn wake_channels(&mut self) {
        for watch in self.channels.open.clone() {
            self.dispatch_ready(watch, Ready::default());
        }
    }
}
