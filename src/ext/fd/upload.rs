//! What a client sends, as something that can be piped to a descriptor.

use crate::form::FilePart;
use crate::{BodyReader, HttpError, Loop};

/// What [`Writable::pipe_from`](super::Writable::pipe_from) reads: a request's whole body, or one file
/// of a form.
pub trait Upload: sealed::Flow {}

impl Upload for BodyReader {}
impl Upload for FilePart {}

mod sealed {
    use super::{HttpError, Loop};

    pub trait Flow: Clone + 'static {
        fn listen(
            &self,
            on_data: impl Fn(&Self, &[u8]) + 'static,
            on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
        );
        fn pause(&self);
        fn resume(&self);
    }
}

impl sealed::Flow for BodyReader {
    fn listen(
        &self,
        on_data: impl Fn(&Self, &[u8]) + 'static,
        on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
    ) {
        self.on_data(move |_, body, data| on_data(body, data));
        self.on_end(on_end);
    }

    fn pause(&self) {
        BodyReader::pause(self);
    }

    fn resume(&self) {
        BodyReader::resume(self);
    }
}

impl sealed::Flow for FilePart {
    fn listen(
        &self,
        on_data: impl Fn(&Self, &[u8]) + 'static,
        on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
    ) {
        self.on_data(move |_, file, data| on_data(file, data));
        self.on_end(|lp, size| on_end(lp, size.map(drop)));
    }

    fn pause(&self) {
        FilePart::pause(self);
    }

    fn resume(&self) {
        FilePart::resume(self);
    }
}
