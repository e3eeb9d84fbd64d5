//! Connections kept for the next call. They never keep the loop alive.

use std::cell::RefCell;
use std::io::Read;
use std::rc::{Rc, Weak};

use super::ClientLimits;
use crate::event_loop::{Source, Watch};
use crate::net::{Transport, unless_blocked};
use crate::{Handle, Loop, Ready};

/// Oldest first, each with the handle of its [`IdleWatcher`].
type Kept = RefCell<Vec<(Handle, Transport)>>;

/// One host's idle connections. Dropping it closes them.
#[derive(Default)]
pub(super) struct IdleConnections(Rc<Kept>);

impl IdleConnections {
    /// Closes `transport` instead if there is no room for it.
    pub fn keep(&self, lp: &mut Loop, mut transport: Transport, limits: &ClientLimits) {
        if self.0.borrow().len() >= limits.max_idle_per_host {
            return;
        }
        let watched = lp.add_source("idle client connection", |lp, handle| {
            let watch = lp.poller.add_watch((handle.0, 0));
            transport.move_to(lp, watch).inspect_err(|_| lp.poller.unwatch(watch))?;
            lp.poller.wake_by(watch, lp.clock.read().after(limits.idle_timeout));
            Ok(IdleWatcher { kept: Rc::downgrade(&self.0), handle, watch })
        });
        if let Ok(handle) = watched {
            lp.unref(handle);
            self.0.borrow_mut().push((handle, transport));
        }
    }

    /// The newest, so that those which a burst left over grow old and close.
    pub fn take(&self, lp: &mut Loop, watch: Watch) -> Option<Transport> {
        loop {
            let (watcher, mut transport) = self.0.borrow_mut().pop()?;
            lp.destroy(watcher);
            // The server's FIN may have come since the poll.
            if is_quiet(&mut transport) && transport.move_to(lp, watch).is_ok() {
                return Some(transport);
            }
        }
    }
}

/// Closes an idle connection when its time is up, or when the server closes or sends anything.
struct IdleWatcher {
    kept: Weak<Kept>,
    handle: Handle,
    watch: Watch,
}

impl Source for IdleWatcher {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        let Some(kept) = self.kept.upgrade().filter(|_| ready.readable) else { return };
        let mut kept = kept.borrow_mut();
        // Readable need not mean data: TLS has messages of its own.
        if !kept.iter_mut().any(|(handle, it)| *handle == self.handle && is_quiet(it)) {
            lp.destroy(self.handle);
        }
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        lp.destroy(self.handle);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.poller.unwatch(self.watch);
        if let Some(kept) = self.kept.upgrade() {
            kept.borrow_mut().retain(|(handle, _)| *handle != self.handle);
        }
    }
}

/// Whether an idle connection is still open, with nothing to read.
fn is_quiet(transport: &mut Transport) -> bool {
    matches!(unless_blocked(transport.read(&mut [0])), Ok(None))
}
