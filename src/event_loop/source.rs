//! What the loop asks of anything that does I/O on it.

use super::Loop;

/// What an I/O source may be ready for. It is a hint: only the read or write itself is sure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ready {
    /// A read may return data, the end of the stream or an error.
    pub readable: bool,
    /// A write may go through or return an error.
    pub writable: bool,
    /// The peer has stopped sending, or the source has failed. Data may still be unread.
    pub hung_up: bool,
    /// Something exceptional has happened, such as an edge on a GPIO line in sysfs. It needs
    /// `Interest::PRIORITY`, which only Linux has.
    pub priority: bool,
}

impl Ready {
    pub(crate) fn add(&mut self, more: Ready) {
        self.readable |= more.readable;
        self.writable |= more.writable;
        self.hung_up |= more.hung_up;
        self.priority |= more.priority;
    }
}

/// A server, for example. It may own many sockets, each with a `Watch` and a `part` number of its
/// own choosing. It calls application code through `Loop::protect`.
pub(crate) trait Source {
    /// The poll phase: `part` has an event, or asked to be resumed.
    fn on_ready(&mut self, lp: &mut Loop, part: u32, ready: Ready);

    /// The timers phase: the time that it gave to `wake_by` has come.
    fn on_deadline(&mut self, _lp: &mut Loop, _part: u32) {}

    /// The flush phase, if it was asked for with `request_flush`.
    fn on_flush(&mut self, _lp: &mut Loop) {}

    /// The handle has been closed: give back the watches.
    fn on_close(self: Box<Self>, lp: &mut Loop);

    /// For [`Loop::active_handles`].
    fn details(&self) -> Vec<String> {
        Vec::new()
    }
}
