//! What the two kinds of stream have in common: a source on the loop, and an end.

use std::cell::{Cell, OnceCell};
use std::io;
use std::rc::Rc;

use crate::wait::Latch;
use crate::{CallbackQueue, IoSource, Loop};

pub(super) struct State {
    /// It owns the descriptor.
    pub source: OnceCell<IoSource>,
    pub callbacks: CallbackQueue,
    is_woken: Cell<bool>,
    closed: Latch<Result<(), Rc<io::Error>>>,
}

impl State {
    pub fn new(lp: &Loop) -> State {
        let callbacks = lp.callback_queue().clone();
        let closed = Latch::new(&callbacks);
        State { source: OnceCell::new(), callbacks, is_woken: Cell::new(false), closed }
    }

    /// Has the loop call the source, with or without an event.
    pub fn wake(&self) {
        if !self.is_woken.replace(true) {
            self.with_source(Loop::resume);
        }
    }

    /// The source is being called.
    pub fn woke(&self) {
        self.is_woken.set(false);
    }

    pub fn set_referenced(&self, lp: &mut Loop, is_referenced: bool) {
        match self.source.get() {
            Some(&source) if is_referenced => lp.add_ref(source),
            Some(&source) => lp.unref(source),
            None => {}
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.value().is_some()
    }

    /// Only the first result counts.
    pub fn close(&self, result: io::Result<()>) {
        if !self.is_closed() {
            self.with_source(|lp, source| lp.destroy(source));
            self.closed.open(result.map_err(Rc::new));
        }
    }

    pub fn on_close(&self, listener: impl FnOnce(&mut Loop, io::Result<()>) + 'static) {
        // An `io::Error` cannot be cloned, and each listener gets its own.
        let copy = |error: Rc<io::Error>| match error.raw_os_error() {
            Some(code) => io::Error::from_raw_os_error(code),
            None => io::Error::new(error.kind(), error.to_string()),
        };
        self.closed.on_open(move |lp, result| listener(lp, result.map_err(copy)));
    }

    fn with_source(&self, act: fn(&mut Loop, IoSource)) {
        if let Some(&source) = self.source.get() {
            self.callbacks.defer(move |lp| act(lp, source));
        }
    }
}
