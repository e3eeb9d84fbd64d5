//! What the readers of request bodies share: the `Content-Type`, and the body itself.

use super::excerpt;
use crate::{HttpError, Request};

/// The type of a request's body, such as `text/plain; charset=utf-8`.
pub(crate) struct ContentType<'a>(&'a str);

impl ContentType<'_> {
    /// Refuses a compressed body, which would otherwise pass for a malformed one.
    pub fn of<'a>(req: &'a Request) -> Result<ContentType<'a>, HttpError> {
        let coding = req.header("content-encoding").unwrap_or_default();
        if !coding.is_empty() && !coding.eq_ignore_ascii_case("identity") {
            let message = format!("the body cannot have Content-Encoding {:?}", excerpt(coding));
            return Err(HttpError::new(415, message).header("Accept-Encoding", "identity"));
        }
        Ok(ContentType(req.header("content-type").unwrap_or_default()))
    }

    /// `text/plain`, in lower case. It is empty if the request has no type.
    pub fn essence(&self) -> String {
        self.0.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// All that follows the first `;`.
    #[cfg(feature = "form")]
    pub fn parameters(&self) -> &str {
        self.0.split_once(';').unwrap_or_default().1
    }

    /// The 415 for a body that is not of the type `wanted`.
    pub fn refusal(&self, wanted: &str) -> HttpError {
        let found = match &*self.essence() {
            "" => "the request has none".into(),
            other => format!("it is {:?}", excerpt(other)),
        };
        HttpError::new(415, format!("the Content-Type must be {wanted}, but {found}"))
    }
}

/// The whole body, less the byte order mark that some Windows tools put before UTF-8.
pub(crate) fn buffered_body<'a>(req: &'a Request) -> Result<&'a [u8], HttpError> {
    let body = req.body();
    if body.is_unread() {
        return Err(HttpError::internal("the body has not been read: it needs Plan::buffer"));
    }
    Ok(body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body))
}
