//! What a client sends, as something that can be written to a descriptor.

use std::cell::Cell;
use std::rc::Rc;

use crate::form::{FilePart, Multipart};
use crate::{BodyReader, HttpError, Loop};

/// What [`spool`](super::spool) and [`Writable::pipe_from`](super::Writable::pipe_from) read: a
/// request's body, one file of a form, or a whole form, which stands for its only file. A form with no
/// file, or with several, is a 422.
///
/// Each is whole only once the whole request has arrived, as the rest of a form can still fail.
pub trait Upload: sealed::Flow {}

impl Upload for BodyReader {}
impl Upload for FilePart {}
impl Upload for Multipart {}

mod sealed {
    use super::{HttpError, Loop};

    pub trait Flow: Clone + 'static {
        fn listen(
            &self,
            on_data: impl Fn(&mut Loop, &Self, &[u8]) + 'static,
            on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
        );
        fn pause(&self);
        fn resume(&self);
    }
}

impl sealed::Flow for BodyReader {
    fn listen(
        &self,
        on_data: impl Fn(&mut Loop, &Self, &[u8]) + 'static,
        on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
    ) {
        self.on_data(on_data);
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
        on_data: impl Fn(&mut Loop, &Self, &[u8]) + 'static,
        on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
    ) {
        self.on_data(on_data);
        self.on_form_end(on_end);
    }

    fn pause(&self) {
        FilePart::pause(self);
    }

    fn resume(&self) {
        FilePart::resume(self);
    }
}

impl sealed::Flow for Multipart {
    fn listen(
        &self,
        on_data: impl Fn(&mut Loop, &Self, &[u8]) + 'static,
        on_end: impl FnOnce(&mut Loop, Result<(), HttpError>) + 'static,
    ) {
        let form = self.clone();
        let listener = move |lp: &mut Loop, _: &FilePart, data: &[u8]| on_data(lp, &form, data);
        let unused = Rc::new(Cell::new(Some(listener)));
        let for_file = unused.clone();
        self.on_file(move |_, file| {
            file.on_data(for_file.take().ok_or(HttpError::new(422, "send only one file"))?);
            Ok(())
        });
        self.on_end(move |lp, fields| match (fields, unused.take()) {
            (Ok(_), Some(_)) => on_end(lp, Err(HttpError::new(422, "choose a file"))),
            (fields, _) => on_end(lp, fields.map(drop)),
        });
    }

    fn pause(&self) {
        Multipart::pause(self);
    }

    fn resume(&self) {
        Multipart::resume(self);
    }
}
