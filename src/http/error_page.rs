//! How an application shapes the body of every error.

use std::fmt;
use std::rc::Rc;

use super::{HttpError, Request};
use crate::proto::syntax::is_header_value;

/// The body of an error response. See [`Handler::render_errors`](crate::Handler::render_errors).
#[derive(Clone, Debug)]
pub struct ErrorPage {
    pub(super) content_type: &'static str,
    pub(super) body: Vec<u8>,
}

impl ErrorPage {
    /// A body of any type, such as `application/problem+json`.
    ///
    /// # Panics
    /// If `content_type` has a control character.
    pub fn new(content_type: &'static str, body: impl Into<Vec<u8>>) -> ErrorPage {
        assert!(is_header_value(content_type.as_bytes()), "{content_type:?} is not a media type");
        ErrorPage { content_type, body: body.into() }
    }

    /// A `text/plain` body.
    pub fn text(body: impl Into<String>) -> ErrorPage {
        ErrorPage::new("text/plain; charset=utf-8", body.into())
    }

    /// A `text/html` body. It is not escaped, and an error's message may quote the client.
    pub fn html(body: impl Into<String>) -> ErrorPage {
        ErrorPage::new("text/html; charset=utf-8", body.into())
    }

    /// An `application/json` body, already serialised.
    pub fn json(body: impl Into<Vec<u8>>) -> ErrorPage {
        ErrorPage::new("application/json", body)
    }
}

/// The function that was given to [`Handler::render_errors`](crate::Handler::render_errors).
#[derive(Clone)]
pub struct ErrorRenderer(pub(super) Rc<Render>);

type Render = dyn Fn(&HttpError, &Request) -> ErrorPage;

impl fmt::Debug for ErrorRenderer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrorRenderer").finish_non_exhaustive()
    }
}
