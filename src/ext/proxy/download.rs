//! A response's body on its way to the client, no faster than the client takes it.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use super::boundary::{Boundaries, Events};
use crate::client::Call;
use crate::{AbortListener, AbortSignal, BodyWriter, Responder};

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

    /// The body has no end of its own, so it ends when the server or the proxy closes.
    pub fn carry_events(self: &Rc<Self>, closing: AbortSignal, is_encoded: bool) {
        self.events.set((!is_encoded).then(Events::default));
        let (for_server, for_proxy) = (Rc::downgrade(self), Rc::downgrade(self));
        self.writer.on_server_close(move |_, _| wind_up(&for_server));
        let listener = closing.on_abort(move |_, _| wind_up(&for_proxy));
        self.closing.set(Some((closing, listener)));
    }

    pub fn pass_on(&self, mut data: &[u8]) {
        if let Some(mut events) = self.events.get() {
            data = events.pass(data, self.is_winding_up.get());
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

    fn end_if_wound_up(&self) {
        if self.is_winding_up.get() && self.events.get().is_none_or(|it| it.is_at_boundary()) {
            self.writer.end();
            self.call.abort();
        }
    }
}

fn wind_up(download: &Weak<Download>) {
    if let Some(download) = download.upgrade() {
        download.is_winding_up.set(true);
        download.end_if_wound_up();
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some((signal, listener)) = self.closing.take() {
            signal.remove_listener(listener);
        }
    }
}
