//! The error that a handler returns, which is also a response.

use std::any::TypeId;
use std::borrow::Cow;
use std::error::Error;
use std::fmt;
use std::sync::{PoisonError, RwLock};

type Conversion = dyn Fn(&(dyn Error + 'static)) -> Option<HttpError> + Send + Sync;

/// One for each type of error that has been [registered](HttpError::register).
static CONVERSIONS: RwLock<Vec<(TypeId, &Conversion)>> = RwLock::new(Vec::new());

/// A failed request: a status, and a message that becomes the body, as plain text or by way of
/// the application's [renderer](crate::Handler::render_errors).
///
/// `?` turns any other error into a 500. Its text goes to the log and not to the client, as it
/// may say more than a stranger should know. An error of a [registered](Self::register) type becomes
/// the response that fits it, as those of this crate's pools, bulkheads and client do.
///
/// ```
/// use lastcall::{HttpError, Router};
///
/// let routes = Router::new().get("/motd", |_, req, res| {
///     if req.header("authorization").is_none() {
///         return Err(HttpError::new(401, "who are you?").header("WWW-Authenticate", "Basic"));
///     }
///     res.text(std::fs::read_to_string("/etc/motd")?);
///     Ok(())
/// });
/// ```
#[derive(Clone, Debug)]
pub struct HttpError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    status: u16,
    message: Cow<'static, str>,
    headers: Vec<(Cow<'static, str>, String)>,
    private_cause: Option<String>,
}

impl HttpError {
    /// An error whose `message` the client will see.
    #[cold]
    pub fn new(status: u16, message: impl Into<Cow<'static, str>>) -> HttpError {
        let message = message.into();
        HttpError(Box::new(Details { status, message, headers: Vec::new(), private_cause: None }))
    }

    /// 503 with `Retry-After`, which tells the client that nothing was done and it may try again.
    pub fn unavailable(message: impl Into<Cow<'static, str>>) -> HttpError {
        HttpError::new(503, message).header("Retry-After", "1")
    }

    /// Has `?` in any handler turn an `E` into what `convert` gives, in place of a 500. Only the
    /// first call for a type counts.
    ///
    /// ```
    /// use std::num::ParseIntError;
    /// use lastcall::HttpError;
    ///
    /// HttpError::register(|error: &ParseIntError| HttpError::new(400, error.to_string()));
    /// assert_eq!(HttpError::from("seven".parse::<u8>().unwrap_err()).status(), 400);
    /// ```
    pub fn register<E: Error + 'static>(convert: fn(&E) -> HttpError) {
        let mut known = CONVERSIONS.write().unwrap_or_else(PoisonError::into_inner);
        if known.iter().all(|(kind, _)| *kind != TypeId::of::<E>()) {
            let conversion: Box<Conversion> =
                Box::new(move |cause| cause.downcast_ref().map(convert));
            known.push((TypeId::of::<E>(), Box::leak(conversion)));
        }
    }

    /// Adds a header to the response.
    pub fn header(mut self, name: impl Into<Cow<'static, str>>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// The response's status.
    pub fn status(&self) -> u16 {
        self.0.status
    }

    /// What the client is told.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// A 500 whose cause goes to the log, and not to the client.
    pub(crate) fn internal(private_cause: impl Into<String>) -> HttpError {
        HttpError::new(500, "internal server error").because(private_cause.into())
    }

    /// Adds a cause that goes to the log, and not to the client.
    pub fn because(mut self, private_cause: String) -> HttpError {
        self.0.private_cause = Some(private_cause);
        self
    }

    pub(super) fn headers(&self) -> &[(Cow<'static, str>, String)] {
        &self.0.headers
    }

    pub(super) fn private_cause(&self) -> Option<&str> {
        self.0.private_cause.as_deref()
    }
}

// This is why `HttpError` cannot itself be an `Error`: it would convert into itself twice over.
impl<E: Into<Box<dyn Error>>> From<E> for HttpError {
    fn from(cause: E) -> HttpError {
        let cause = cause.into();
        // A copy, as a conversion may register another.
        let known = CONVERSIONS.read().unwrap_or_else(PoisonError::into_inner).clone();
        let converted = known.iter().find_map(|(_, convert)| convert(&*cause));
        converted.unwrap_or_else(|| HttpError::internal(cause.to_string()))
    }
}

impl fmt::Display for HttpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.status(), self.private_cause().unwrap_or(self.message()))
    }
}
