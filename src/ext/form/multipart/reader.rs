//! A form with files, as the application sees it.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use super::parser::Parser;
use super::upload::Upload;
use super::{FilePart, MultipartLimits, TYPE};
use crate::common::content_type::ContentType;
use crate::form::Form;
use crate::{BodyReader, HandlerResult, HttpError, Loop, Request, Responder};

impl Request<'_> {
    /// The body, read as a form with files while it arrives. The route's plan must be
    /// [`Plan::stream`](crate::Plan::stream). See [`Multipart`].
    ///
    /// # Errors
    /// A 415 if the `Content-Type` is not `multipart/form-data`, and a 400 if it has no boundary.
    pub fn multipart(&self, lp: &Loop, res: &Responder) -> Result<Multipart, HttpError> {
        let content_type = ContentType::of(self)?;
        if content_type.essence() != TYPE {
            return Err(content_type.refusal(TYPE));
        }
        let parser = Parser::new(content_type.parameters())?;
        Ok(Multipart(Upload::new(lp, res, parser)))
    }
}

/// A form with files, which arrives in constant memory. It comes from [`Request::multipart`].
///
/// Each file goes to [`on_file`](Self::on_file) as it begins. The text fields are kept for
/// [`on_end`](Self::on_end). The body starts to flow when it has either listener, so set both in one go.
///
/// It holds the text fields, one part's headers and up to 64 KiB of input. Those are the application's
/// memory, so `MAX_BUFFERED_BYTES` does not cover them.
///
/// ```
/// use std::{cell::RefCell, fs, fs::File, io::Write, path::Path, rc::Rc};
/// use lastcall::{Handler, Plan, Router, handler};
///
/// // The rest of a form can fail after a file has come, so each is a draft until the end.
/// let draft = |name: &str| Path::new("/var/uploads/.drafts").join(name);
/// let save = handler(move |lp, req, res| {
///     let (upload, names) = (req.multipart(lp, &res)?, Rc::new(RefCell::new(Vec::new())));
///     let begun = names.clone();
///     upload.on_file(move |_, file| {
///         let mut out = File::create_new(draft(&file.safe_file_name()))?;
///         begun.borrow_mut().push(file.safe_file_name());
///         file.on_data(move |_, _, data| Ok(out.write_all(data)?));
///         Ok(())
///     });
///     upload.on_end(move |_, form| {
///         res.answer_with(|res| {
///             let answer = format!("saved: {}\n", form?.require("note")?);
///             for name in names.borrow().iter() {
///                 fs::hard_link(draft(name), Path::new("/var/uploads").join(name))?;
///             }
///             res.text(answer);
///             Ok(())
///         });
///         names.take().iter().for_each(|name| _ = fs::remove_file(draft(name)));
///     });
///     Ok(())
/// });
/// let plan = Plan::stream().max_body_bytes(256 << 20).min_body_rate(10_000);
/// let routes = Router::new().route("POST", "/files", save.with_plan(plan));
/// ```
#[derive(Clone)]
#[must_use = "nothing is read until it has a listener"]
pub struct Multipart(Rc<Upload>);

impl Multipart {
    /// Replaces its default bounds.
    pub fn with_limits(self, limits: MultipartLimits) -> Multipart {
        self.0.limits.set(limits);
        self
    }

    /// Calls `listener` as each file begins. If it returns an error, the upload ends with that.
    ///
    /// A file input in which nothing was chosen is skipped. With no listener, a file is a 422.
    pub fn on_file<R: HandlerResult>(
        &self,
        mut listener: impl FnMut(&mut Loop, &FilePart) -> R + 'static,
    ) {
        let domain = self.0.callbacks.domain();
        if !self.0.has_ended() {
            self.0.on_file.set(Some(Box::new(move |lp, upload, head| {
                domain.enter(lp);
                listener(lp, &FilePart::begin(upload, head)).into_result()
            })));
        }
        self.0.start();
    }

    /// Calls `listener` once, after all the others: with the text fields if the whole form has
    /// come, or else with the first error, be it the client's, the server's or a listener's.
    ///
    /// Answer the request from here. [`Responder::and_then`] fits, and sends the error.
    pub fn on_end(&self, listener: impl FnOnce(&mut Loop, Result<Form, HttpError>) + 'static) {
        self.0.ended.on_open(listener);
        self.0.start();
    }
}

/// The form's only file as a stream, to [pipe](crate::stream::Readable::pipe). It takes the place of
/// [`on_file`](Multipart::on_file). A form with no file, or with several, ends with a 422.
impl From<&Multipart> for BodyReader {
    fn from(form: &Multipart) -> BodyReader {
        let ((feed, stream), has_file) = (form.0.stream(), Rc::new(Cell::new(false)));
        let (for_file, had_file) = (feed.clone(), has_file.clone());
        form.on_file(move |_, file| {
            if had_file.replace(true) {
                return Err(HttpError::new(422, "send only one file"));
            }
            file.feed(for_file.clone());
            Ok(())
        });
        form.on_end(move |_, fields| match fields {
            Ok(_) if !has_file.get() => feed.end(Err(HttpError::new(422, "choose a file"))),
            fields => feed.end(fields.map(drop)),
        });
        stream
    }
}

impl fmt::Debug for Multipart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Multipart").field("has_ended", &self.0.has_ended()).finish_non_exhaustive()
    }
}
