//! A multipart body as it arrives: from a `BodyReader`, through the parser, to the listeners.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use super::MultipartLimits;
use super::head::PartHead;
use super::parser::{Event, Parser};
use crate::form::Form;
use crate::stream::{Budget, Feed};
use crate::wait::Latch;
use crate::{AbortReason, AbortSignal, BodyReader, CallbackQueue, HttpError, Loop, Responder};

pub(super) type Outcome<T = ()> = Result<T, HttpError>;
type OnFile = Box<dyn FnMut(&mut Loop, &Rc<Upload>, PartHead) -> Outcome>;

/// Whoever takes the file that is arriving.
pub(super) trait Receiver {
    fn deliver(&self, lp: &mut Loop, data: &[u8]);
    fn end(&self, lp: &mut Loop, outcome: Outcome);
}

pub(super) fn panicked() -> HttpError {
    HttpError::new(500, "the handler panicked")
}

/// What a form and its files share.
pub(super) struct Upload {
    /// Borrowed while listeners run, so no public method touches it.
    parser: RefCell<Parser>,
    pub limits: Cell<MultipartLimits>,
    body: BodyReader,
    budget: Rc<Budget>,
    /// Given up when it gets a listener, which holds this upload.
    signal: Cell<Option<AbortSignal>>,
    pub callbacks: CallbackQueue,
    pub fields: RefCell<Form>,
    /// The one that is arriving. It holds this upload in turn, until it ends.
    pub file: RefCell<Option<Rc<dyn Receiver>>>,
    pub on_file: Cell<Option<OnFile>>,
    has_started: Cell<bool>,
    is_paused: Cell<bool>,
    failure: OnceCell<HttpError>,
    pub ended: Latch<Outcome<Form>>,
}

impl Upload {
    pub fn new(lp: &Loop, res: &Responder, parser: Parser) -> Rc<Upload> {
        Rc::new(Upload {
            parser: RefCell::new(parser),
            limits: Cell::default(),
            body: res.request_body(),
            budget: res.budget().clone(),
            signal: Some(res.signal()).into(),
            callbacks: lp.callback_queue().clone(),
            fields: RefCell::default(),
            file: RefCell::default(),
            on_file: Cell::default(),
            has_started: Cell::default(),
            is_paused: Cell::default(),
            failure: OnceCell::new(),
            ended: Latch::new(lp.callback_queue()),
        })
    }

    pub fn start(self: &Rc<Self>) {
        if self.has_started.replace(true) {
            return;
        }
        let upload = self.clone();
        self.body.on_data(move |lp, _, data| {
            if !upload.has_ended() {
                upload.parser.borrow_mut().push(data);
                upload.advance(lp);
            }
        });
        let upload = self.clone();
        self.body.on_end(move |lp, outcome| match outcome {
            Ok(()) => upload.body_ended(lp),
            Err(error) => {
                upload.fail(error);
                // At once, as a forced exit may leave no later turn for the listeners to tidy up in.
                upload.advance(lp);
            }
        });
    }

    /// A stream for a file's bytes. The upload waits whenever that does not flow.
    pub fn stream(self: &Rc<Self>) -> (Rc<Feed<HttpError>>, BodyReader) {
        let (upload, place) = (Rc::downgrade(self), Rc::new(RefCell::new(Weak::<Feed<_>>::new())));
        let found = place.clone();
        let (feed, stream) = Feed::new(&self.callbacks, move || {
            if let Some((upload, feed)) = upload.upgrade().zip(found.borrow().upgrade()) {
                if feed.is_flowing() { upload.resume() } else { upload.pause() }
            }
        });
        let feed = Rc::new(feed);
        place.replace(Rc::downgrade(&feed));
        feed.read_to_end();
        stream.charge_to(&self.budget);
        self.pause();
        (feed, stream)
    }

    pub fn pause(&self) {
        self.is_paused.set(true);
        self.body.pause();
    }

    pub fn resume(self: &Rc<Self>) {
        if self.is_paused.replace(false) {
            self.advance_soon();
        }
    }

    /// If it is paused, the parser may still hold the last of the body. The request's deadline
    /// bounds that wait. A client that has only stopped sending still gets its answer.
    fn body_ended(self: &Rc<Self>, lp: &mut Loop) {
        self.parser.borrow_mut().push_end();
        self.advance(lp);
        if let Some(signal) = self.signal.take().filter(|_| !self.has_ended()) {
            let upload = self.clone();
            signal.on_abort(move |_, reason| {
                if reason != AbortReason::Disconnected {
                    upload
                        .fail(HttpError::new(504, "the request ended while its upload was paused"));
                }
            });
        }
    }

    /// Gives the listeners what the parser has, and tells them if that was the end.
    fn advance(self: &Rc<Self>, lp: &mut Loop) {
        let mut parser = self.parser.borrow_mut();
        parser.limits = self.limits.get();
        while !self.has_ended() {
            if let Some(error) = self.failure.get() {
                return self.end(lp, Err(error.clone()));
            }
            if self.is_paused.get() {
                return;
            }
            let has_all_input = parser.has_all_input();
            match parser.next_event() {
                Ok(Some(event)) => self.dispatch(lp, event),
                Ok(None) if has_all_input => self.end(lp, Ok(())),
                Ok(None) => return,
                Err(error) => self.fail(error),
            }
        }
    }

    /// Only the loop calls listeners. The body stays paused until the parser has been emptied.
    fn advance_soon(self: &Rc<Self>) {
        let upload = self.clone();
        self.callbacks.defer(move |lp| {
            upload.advance(lp);
            if !upload.is_paused.get() {
                upload.body.resume();
            }
        });
    }

    fn dispatch(self: &Rc<Self>, lp: &mut Loop, event: Event) {
        match event {
            Event::Field { name, value } => {
                let added = self.fields.borrow_mut().push(name.into(), value);
                added.unwrap_or_else(|error| self.fail(error));
            }
            Event::File(head) => self.begin_file(lp, head),
            Event::Data(data) => {
                let file = self.file.borrow().clone();
                file.inspect(|file| file.deliver(lp, data));
            }
            Event::FileEnd => self.end_file(lp, Ok(())),
        }
    }

    fn begin_file(self: &Rc<Self>, lp: &mut Loop, head: PartHead) {
        let Some(mut listener) = self.on_file.take() else {
            return self.fail(head.unwanted_file());
        };
        self.call(lp, |lp| listener(lp, self, head));
        // The listener may have put another in its place.
        self.on_file.set(self.on_file.take().or(Some(listener)));
    }

    fn end_file(&self, lp: &mut Loop, outcome: Outcome) {
        if let Some(file) = self.file.take() {
            file.end(lp, outcome);
        }
    }

    fn end(&self, lp: &mut Loop, outcome: Outcome) {
        self.end_file(lp, outcome.clone());
        self.ended.open(outcome.map(|()| self.fields.borrow().clone()));
        drop(self.on_file.take());
    }

    /// After a panic too, the other listeners have to hear that the upload has failed.
    pub fn call(self: &Rc<Self>, lp: &mut Loop, listener: impl FnOnce(&mut Loop) -> Outcome) {
        let outcome = lp.protect(listener).unwrap_or_else(|| Err(panicked()));
        outcome.unwrap_or_else(|error| self.fail(error));
    }

    /// Only the first error counts.
    pub fn fail(self: &Rc<Self>, error: HttpError) {
        if self.failure.set(error).is_ok() {
            self.advance_soon();
        }
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_open()
    }
}
