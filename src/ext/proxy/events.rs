//! A forwarded event stream, which a close interrupts between two events.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::boundary::{Boundaries, Events};
use crate::client::Call;
use crate::{AbortSignal, BodyWriter, Loop};

pub(super) struct EventRelay {
    writer: BodyWriter,
    call: Call,
    /// Where the events begin and end, unless they are compressed.
    events: Cell<Option<Events>>,
    is_winding_up: Cell<bool>,
}

impl EventRelay {
    pub fn new(writer: BodyWriter, call: &Call, is_encoded: bool) -> Rc<EventRelay> {
        let events = Cell::new((!is_encoded).then(Events::default));
        Rc::new(EventRelay { writer, call: call.clone(), events, is_winding_up: Cell::new(false) })
    }

    /// Nothing tells a feed that never ends from an answer that soon will. So when the server or the
    /// proxy closes, the body has `grace` to end by itself.
    pub fn pipe(self: Rc<Self>, closing: AbortSignal, grace: Duration) {
        let (for_server, for_proxy) = (Rc::downgrade(&self), Rc::downgrade(&self));
        self.writer.on_server_close(move |lp, _| wind_up_after(lp, grace, for_server));
        let listener = closing.on_abort(move |lp, _| wind_up_after(lp, grace, for_proxy));
        let (relay, writer) = (self.clone(), self.writer.clone());
        self.call.response().pipe_with(&self.writer, move |_, _, data| relay.pass_on(data));
        self.call.response().on_end(move |_, ended| {
            closing.remove_listener(listener);
            if ended.is_ok() { writer.end() } else { writer.abort() }
        });
    }

    pub fn pass_on(&self, mut data: &[u8]) {
        if let Some(mut events) = self.events.get() {
            data = events.pass(data, self.is_winding_up.get() && !self.call.has_whole_response());
            self.events.set(Some(events));
        }
        // Only a closed body can refuse, and the pipe sees to that.
        let _ = self.writer.write(data);
        self.end_if_wound_up();
    }

    fn wind_up(&self) {
        self.is_winding_up.set(true);
        self.end_if_wound_up();
    }

    fn end_if_wound_up(&self) {
        let is_between_events = self.events.get().is_none_or(|it| it.is_at_boundary());
        if self.is_winding_up.get() && is_between_events && !self.call.has_whole_response() {
            self.writer.interrupt();
            self.call.abort();
        }
    }
}

/// The other half of a drain's time is for reaching the end of an event, and delivering it.
fn wind_up_after(lp: &mut Loop, grace: Duration, relay: Weak<EventRelay>) {
    let wind_up_in = |lp: &mut Loop, wait, relay: Weak<EventRelay>| {
        let timer = lp.set_timeout(wait, move |_| _ = relay.upgrade().map(|it| it.wind_up()));
        lp.unref(timer);
    };
    wind_up_in(lp, lp.drain_time_left().map_or(grace, |left| grace.min(left / 2)), relay.clone());
    // A stop signal brings the deadline of a replaced process forward.
    let listener = lp.on_deadline_change(move |lp, left| wind_up_in(lp, left / 2, relay.clone()));
    let timer = lp.set_timeout(grace, move |lp| lp.remove_deadline_listener(listener));
    lp.unref(timer);
}
