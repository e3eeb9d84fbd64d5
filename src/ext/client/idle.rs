//! Connections kept for the next call. They never keep the loop alive.

use std::cell::RefCell;
use std::io::Read;
use std::rc::Rc;

use super::ClientLimits;
use crate::event_loop::poller::Owner;
use crate::event_loop::{Source, Watch};
use crate::sockets::{Transport, unless_blocked};
use crate::util::Moment;
use crate::{CallbackQueue, Handle, Loop, Ready};

pub(super) struct Kept {
    pub transport: Transport,
    pub watch: Watch,
    pub expires: Moment,
    /// After this it is fit only for a request that can be sent again.
    pub fresh_until: Moment,
}

/// Oldest first.
type List = Rc<RefCell<Vec<Kept>>>;

/// One host's idle connections. Dropping it closes them.
#[derive(Default)]
pub(super) struct IdleConnections {
    list: List,
    /// The [`IdleWatcher`], from the first connection on.
    watcher: RefCell<Option<(Handle, CallbackQueue)>>,
}

impl IdleConnections {
    /// Says whether there was room for it. If not, it is closed.
    pub fn keep(&self, lp: &mut Loop, kept: Kept, limits: &ClientLimits) -> bool {
        if self.list.borrow().len() >= limits.max_idle_per_host {
            return false;
        }
        let Some(watcher) = self.watcher(lp) else { return false };
        hand_over(lp, kept.watch, (watcher.0, kept.watch.slot()));
        lp.poller.wake_by(kept.watch, kept.expires);
        self.list.borrow_mut().push(kept);
        true
    }

    /// The newest, so that those which a burst left over grow old and close. Its events go to
    /// `owner` from now on.
    pub fn take(&self, lp: &mut Loop, owner: Owner, now: Moment) -> Option<Kept> {
        let mut list = self.list.borrow_mut();
        // A busy loop may not have got round to closing it.
        list.last().filter(|newest| newest.expires > now)?;
        list.pop().inspect(|kept| hand_over(lp, kept.watch, owner))
    }

    pub fn close_all(&self) {
        let Some((watcher, callbacks)) = self.watcher.take() else { return };
        let watches: Vec<Watch> = self.list.take().into_iter().map(|kept| kept.watch).collect();
        callbacks.defer(move |lp| {
            watches.into_iter().for_each(|watch| lp.poller.unwatch(watch));
            lp.destroy(watcher);
        });
    }

    fn watcher(&self, lp: &mut Loop) -> Option<Handle> {
        let mut watcher = self.watcher.borrow_mut();
        if watcher.is_none() {
            let source = IdleWatcher(self.list.clone());
            let handle = lp.add_source("idle client connections", |_, _| Ok(source)).ok()?;
            lp.unref(handle);
            *watcher = Some((handle, lp.callback_queue().clone()));
        }
        watcher.as_ref().map(|&(handle, _)| handle)
    }
}

impl Drop for IdleConnections {
    fn drop(&mut self) {
        self.close_all();
    }
}

/// Closes an idle connection when its time is up, or when the server closes or sends anything. A
/// connection's part number is the slot of its watch.
struct IdleWatcher(List);

impl IdleWatcher {
    fn close_unless(&self, lp: &mut Loop, slot: u32, is_fit: impl FnOnce(&mut Kept) -> bool) {
        let mut list = self.0.borrow_mut();
        let Some(at) = list.iter().position(|kept| kept.watch.slot() == slot) else { return };
        match is_fit(&mut list[at]) {
            true => lp.poller.wake_by(list[at].watch, list[at].expires),
            false => lp.poller.unwatch(list.remove(at).watch),
        }
    }
}

impl Source for IdleWatcher {
    fn on_ready(&mut self, lp: &mut Loop, slot: u32, ready: Ready) {
        // Readable need not mean data: TLS has messages of its own.
        self.close_unless(lp, slot, |kept| !ready.readable || is_quiet(&mut kept.transport));
    }

    fn on_deadline(&mut self, lp: &mut Loop, slot: u32) {
        let now = lp.clock.cached();
        self.close_unless(lp, slot, |kept| kept.expires > now);
    }

    fn on_close(self: Box<Self>, _: &mut Loop) {}
}

/// Whether an idle connection is still open, with nothing to read.
pub(super) fn is_quiet(transport: &mut Transport) -> bool {
    transport.ready.readable = false;
    matches!(unless_blocked(transport.read(&mut [0])), Ok(None))
}

/// Gives the events and the deadline of `watch` to another source, with no system call.
fn hand_over(lp: &mut Loop, watch: Watch, owner: Owner) {
    if let Some(entry) = lp.poller.entry(watch) {
        entry.owner = owner;
    }
}
