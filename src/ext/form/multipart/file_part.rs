//! One file of a form, as the application sees it.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::rc::Rc;

use super::file_name;
use super::head::PartHead;
use super::upload::{Outcome, Receiver, Upload, panicked};
use crate::form::Form;
use crate::stream::Feed;
use crate::{BodyReader, HandlerResult, HttpError, Loop};

type OnData = Box<dyn FnMut(&mut Loop, &FilePart, &[u8]) -> Outcome>;
type OnEnd = Box<dyn FnOnce(&mut Loop, Outcome<u64>) -> Outcome>;

/// One file of a [`Multipart`](super::Multipart). Clones are the same file.
///
/// Its names are the client's text, and prove nothing about its content.
#[derive(Clone)]
pub struct FilePart {
    upload: Rc<Upload>,
    state: Rc<FileState>,
}

#[derive(Default)]
struct FileState {
    head: PartHead,
    size: Cell<u64>,
    on_data: Cell<Option<OnData>>,
    on_end: Cell<Option<OnEnd>>,
    outcome: OnceCell<Outcome<u64>>,
}

impl FilePart {
    pub(super) fn begin(upload: &Rc<Upload>, head: PartHead) -> FilePart {
        let state = Rc::new(FileState { head, ..FileState::default() });
        let file = FilePart { upload: upload.clone(), state };
        upload.file.replace(Some(Rc::new(file.clone())));
        file
    }

    /// The name of the form's field, as in `<input type="file" name="firmware">`.
    pub fn name(&self) -> &str {
        &self.state.head.name
    }

    /// What the client calls the file. It can have `..`, `/` or a line break in it, so never make
    /// a path of it: use [`safe_file_name`](Self::safe_file_name).
    pub fn file_name(&self) -> &str {
        self.state.head.file_name.as_deref().unwrap_or_default()
    }

    /// The file's name, made safe to join to a folder's path. Two files may still get the same one.
    ///
    /// It loses its folders, and any dots or dashes at its start. Control characters and `"*:<>?|`
    /// become `_`. It is cut to 255 bytes with its extension kept, and is `file` if nothing is left.
    /// It still needs escaping in HTML or in a shell's command.
    pub fn safe_file_name(&self) -> String {
        file_name::make_safe(self.file_name())
    }

    /// The text fields that have come so far. A browser sends them in the page's order.
    pub fn fields(&self) -> Form {
        self.upload.fields.borrow().clone()
    }

    /// Calls `listener` with each piece of the file. If it returns an error, the upload ends with
    /// that. With no listener the pieces are thrown away, so [`pause`](Self::pause) to set one later.
    pub fn on_data<R: HandlerResult>(
        &self,
        mut listener: impl FnMut(&mut Loop, &FilePart, &[u8]) -> R + 'static,
    ) {
        let domain = self.upload.callbacks.domain();
        if self.state.outcome.get().is_none() {
            self.state.on_data.set(Some(Box::new(move |lp, file, data| {
                domain.enter(lp);
                listener(lp, file, data).into_result()
            })));
        }
    }

    /// Calls `listener` once: with the file's size if it is whole, or else with the reason why it is
    /// not. Then discard what was received. If it returns an error, the upload ends with that.
    pub fn on_end<R: HandlerResult>(
        &self,
        listener: impl FnOnce(&mut Loop, Result<u64, HttpError>) -> R + 'static,
    ) {
        let domain = self.upload.callbacks.domain();
        self.state.on_end.set(Some(Box::new(move |lp, outcome| {
            domain.enter(lp);
            listener(lp, outcome).into_result()
        })));
        if self.state.outcome.get().is_some() {
            let file = self.clone();
            self.upload.callbacks.defer(move |lp| file.report_end(lp));
        }
    }

    /// Stops the whole upload, and with it the client. No listener is called until
    /// [`resume`](Self::resume), except with an error. Its time counts as that of
    /// [`BodyReader::pause`](crate::BodyReader::pause) does.
    pub fn pause(&self) {
        self.upload.pause();
    }

    /// Lets the upload flow again.
    pub fn resume(&self) {
        self.upload.resume();
    }

    /// Ends the upload with `error`, as returning it from a listener would. It is for a callback that
    /// finds that the file cannot be stored. After the upload's end it does nothing.
    pub fn fail(&self, error: impl Into<HttpError>) {
        self.upload.fail(error.into());
    }

    pub(super) fn feed(&self, feed: Rc<Feed<HttpError>>) {
        self.on_data(move |lp, _, data| feed.push(lp, data).then_some(()).ok_or_else(panicked));
    }

    fn report_end(&self, lp: &mut Loop) {
        if let Some((listener, outcome)) = self.state.on_end.take().zip(self.state.outcome.get()) {
            self.upload.call(lp, |lp| listener(lp, outcome.clone()));
        }
    }
}

impl Receiver for FilePart {
    fn deliver(&self, lp: &mut Loop, data: &[u8]) {
        self.state.size.set(self.state.size.get() + data.len() as u64);
        if let Some(mut listener) = self.state.on_data.take() {
            self.upload.call(lp, |lp| listener(lp, self, data));
            // The listener may have put another in its place.
            self.state.on_data.set(self.state.on_data.take().or(Some(listener)));
        }
    }

    fn end(&self, lp: &mut Loop, outcome: Outcome) {
        self.state.outcome.get_or_init(|| outcome.map(|()| self.state.size.get()));
        // It may hold this file, which holds it.
        drop(self.state.on_data.take());
        self.report_end(lp);
    }
}

/// The file as a stream, to [pipe](crate::stream::Readable::pipe). It takes the place of
/// [`on_data`](FilePart::on_data), and is whole only once the whole form is, as the rest can still fail.
impl From<&FilePart> for BodyReader {
    fn from(file: &FilePart) -> BodyReader {
        let (feed, stream) = file.upload.stream();
        file.feed(feed.clone());
        file.upload.ended.on_open(move |_, form| feed.end(form.map(drop)));
        stream
    }
}

impl fmt::Debug for FilePart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FilePart")
            .field("name", &self.name())
            .field("file_name", &self.file_name())
            .finish_non_exhaustive()
    }
}
