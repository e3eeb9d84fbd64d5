//! A response's body on its way to the client, no faster than the client takes it.

use std::cell::Cell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::boundary::{Boundaries, Events};
use crate::client::Call;
use crate::{AbortListener, AbortSignal, BodyWriter, Loop, Responder};

pub(super) struct Download {
    writer: BodyWriter,
    call: Call,
    /// Where the events begin and end, if the body has events and they can be seen.
    events: Cell<Option<Events>>,
    is_winding_up: Cell<bool>,
    closing: Cell<Option<(AbortSignal, AbortListener)>>,
}

impl Download {
    pub fn new(res: Responder, length: Option<u64>, call: &Call) -> Rc<Download> {
        let writer = res.stream_of(length);
        // The call has a silence timeout of its own.
        writer.allow_silence();
        let (events, is_winding_up, closing) = Default::default();
        Rc::new(Download { writer, call: call.clone(), events, is_winding_up, closing })
    }

    /// Nothing tells a feed that never ends from an answer that soon will. So when the server or the
    /// proxy closes, the body has `grace` to end by itself.
    pub fn carry_events(self: &Rc<Self>, closing: AbortSignal, grace: Duration, is_encoded: bool) {
        self.events.set((!is_encoded).then(Events::default));
        let (for_server, for_proxy) = (Rc::downgrade(self), Rc::downgrade(self));
        self.writer.on_server_close(move |lp, _| wind_up_after(lp, grace, for_server));
        let listener = closing.on_abort(move |lp, _| wind_up_after(lp, grace, for_proxy));
        self.closing.set(Some((closing, listener)));
    }

    pub fn pass_on(&self, mut data: &[u8]) {
        if let Some(mut events) = self.events.get() {
            data = events.pass(data, self.is_winding_up.get() && !self.call.has_whole_response());
            self.events.set(Some(events));
        }
        // There is room, or the call would be paused. So only a closed body can refuse.
        if self.writer.write(data).is_err() {
            return self.call.abort();
        }
        self.end_if_wound_up();
        if !self.writer.is_writable() {
            let call = self.call.clone();
            call.pause();
            // Asking is what reserves the room.
            self.writer.on_writable(move |_, writer| match writer.is_writable() {
                true => call.resume(),
                false => call.abort(),
            });
        }
    }

    pub fn end(&self, is_whole: bool) {
        if is_whole { self.writer.end() } else { self.writer.abort() }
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
fn wind_up_after(lp: &mut Loop, grace: Duration, download: Weak<Download>) {
    let wind_up_in = |lp: &mut Loop, wait, download: Weak<Download>| {
        let timer = lp.set_timeout(wait, move |_| _ = download.upgrade().map(|it| it.wind_up()));
        lp.unref(timer);
    };
    wind_up_in(
        lp,
        lp.drain_time_left().map_or(grace, |left| grace.min(left / 2)),
        download.clone(),
    );
    // A stop signal brings the deadline of a replaced process forward.
    let listener =
        lp.on_deadline_change(move |lp, left| wind_up_in(lp, left / 2, download.clone()));
    let timer = lp.set_timeout(grace, move |lp| lp.remove_deadline_listener(listener));
    lp.unref(timer);
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some((signal, listener)) = self.closing.take() {
            signal.remove_listener(listener);
        }
    }
}
