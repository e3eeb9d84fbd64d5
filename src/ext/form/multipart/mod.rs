//! `multipart/form-data` (RFC 7578), which is how a form sends files.
//!
//! `parser` turns bytes into events with no I/O, and `upload` joins it to a request's body.

mod file_name;
mod file_part;
mod head;
mod parameters;
mod parser;
mod reader;
#[cfg(test)]
mod tests;
mod upload;

pub use file_part::FilePart;
pub use reader::Multipart;

use super::Form;
use crate::HttpError;
use crate::common::content_type::ContentType;
use parser::{Event, Parser};

pub(super) const TYPE: &str = "multipart/form-data";

/// The bounds of one [`Multipart`]. A form that passes one gets 413.
///
/// Files are never held, so their only bound is the route's
/// [`max_body_bytes`](crate::Plan::max_body_bytes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MultipartLimits {
    /// How many fields and files there may be. The default is 1,000.
    pub max_parts: usize,
    /// The size of one part's headers, which have its name. The default is 8 KiB.
    pub max_head_bytes: usize,
    /// The size of all the text fields together, with their names. The default is 64 KiB.
    pub max_text_bytes: usize,
}

impl Default for MultipartLimits {
    fn default() -> MultipartLimits {
        MultipartLimits { max_parts: 1000, max_head_bytes: 8 * 1024, max_text_bytes: 64 * 1024 }
    }
}

/// Reads a whole body that should have no files.
pub(super) fn parse_text(
    content_type: &ContentType,
    body: &[u8],
    max_parts: usize,
) -> Result<Form, HttpError> {
    let mut parser = Parser::new(content_type.parameters())?;
    // The limit on the body's size has bounded the text already.
    parser.limits = MultipartLimits { max_parts, max_text_bytes: usize::MAX, ..parser.limits };
    parser.push(body);
    parser.push_end();
    let mut form = Form::default();
    while let Some(event) = parser.next_event()? {
        match event {
            Event::Field { name, value } => form.push(name.into(), value)?,
            Event::File(head) => return Err(head.unwanted_file()),
            Event::Data(_) | Event::FileEnd => {}
        }
    }
    Ok(form)
}
