//! Connections kept for the next call. They never keep the loop alive.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::ClientLimits;
use super::transport::Transport;
use crate::event_loop::{Source, Watch};
use crate::{Handle, Loop, Ready};

/// Oldest first, each with the handle of its [`Minder`].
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
        let minded = lp.add_source("idle client connection", |lp, handle| {
            let watch = lp.add_watch(handle, 0);
            transport.move_to(lp, watch).inspect_err(|_| lp.unwatch(watch))?;
            lp.wake_by(watch, lp.moment().after(limits.idle_timeout));
            Ok(Minder { kept: Rc::downgrade(&self.0), handle, watch })
        });
        if let Ok(handle) = minded {
            lp.unref(handle);
            self.0.borrow_mut().push((handle, transport));
        }
    }

    /// The newest, so that those which a burst left over grow old and close.
    pub fn take(&self, lp: &mut Loop, watch: Watch) -> Option<Transport> {
        loop {
            let (minder, mut transport) = self.0.borrow_mut().pop()?;
            lp.destroy(minder);
            // The server's FIN may have come since the poll.
            if transport.is_quiet() && transport.move_to(lp, watch).is_ok() {
                return Some(transport);
            }
        }
    }
}

/// Closes an idle connection when its time is up, or when the server closes or sends anything.
struct Minder {
    kept: Weak<Kept>,
    handle: Handle,
    watch: Watch,
}

impl Source for Minder {
    fn on_ready(&mut self, lp: &mut Loop, _: u32, ready: Ready) {
        let Some(kept) = self.kept.upgrade().filter(|_| ready.readable) else { return };
        let mut kept = kept.borrow_mut();
        // Readable need not mean data: TLS has messages of its own.
        if !kept.iter_mut().any(|(handle, it)| *handle == self.handle && it.is_quiet()) {
            lp.destroy(self.handle);
        }
    }

    fn on_deadline(&mut self, lp: &mut Loop, _: u32) {
        lp.destroy(self.handle);
    }

    fn on_close(self: Box<Self>, lp: &mut Loop) {
        lp.unwatch(self.watch);
        if let Some(kept) = self.kept.upgrade() {
            kept.borrow_mut().retain(|(handle, _)| *handle != self.handle);
        }
    }
}
