//! HTML forms: [`Request::form`] reads text fields, and [`Request::multipart`] streams files.
//!
//! It needs the Cargo [feature](crate#features) `form`.
//!
//! ```
//! use lastcall::Router;
//!
//! let routes = Router::new().post("/network", |_, req, res| {
//!     let form = req.form()?;
//!     let (host, port) = (form.require("host")?, form.parse::<u16>("port")?);
//!     res.text(format!("{host}:{port}\n"));
//!     Ok(())
//! });
//! ```
//!
//! [`Multipart`] has the example of an upload.

mod fields;
mod multipart;

pub use fields::Form;
pub use multipart::{FilePart, Multipart, MultipartLimits};

use crate::common::content_type::{ContentType, buffered_body};
use crate::{HttpError, Request};

/// A field costs far more memory than the two bytes that it takes to send one.
const MAX_FIELDS: usize = 10_000;

const URLENCODED: &str = "application/x-www-form-urlencoded";

impl Request<'_> {
    /// The body, read as a form of text fields.
    ///
    /// It can be URL-encoded, as a `<form>` sends it, or `multipart/form-data`, as a script's
    /// `FormData` does. For files, see [`multipart`](Self::multipart).
    ///
    /// In a URL-encoded body, `+` is a space, and a `%` without two hex digits stays a `%`. Browsers
    /// encode a form as its page is encoded, and `Responder::html` declares UTF-8.
    ///
    /// # Errors
    /// - 415 for any other `Content-Type`.
    /// - 400 if it is malformed, or a field is not UTF-8.
    /// - 413 if it has more than 10,000 fields.
    /// - 422 if it has a file.
    pub fn form(&self) -> Result<Form, HttpError> {
        let content_type = ContentType::of(self)?;
        match &*content_type.essence() {
            URLENCODED => Form::from_urlencoded(buffered_body(self)?, MAX_FIELDS),
            multipart::TYPE => {
                multipart::parse_text(&content_type, buffered_body(self)?, MAX_FIELDS)
            }
            _ => Err(content_type.refusal(&format!("{URLENCODED} or {}", multipart::TYPE))),
        }
    }
}
