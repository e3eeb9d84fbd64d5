//! What `?` makes of an error in a handler. It is here, and not in `http`, as it knows the errors
//! of what is built on `http`.

use std::error::Error;

use crate::HttpError;
use crate::client::ClientError;
use crate::overload::BulkheadError;
use crate::pool::PoolError;
use crate::shutdown::TooLate;

// This is why `HttpError` cannot itself be an `Error`: it would convert into itself twice over.
impl<E: Into<Box<dyn Error>>> From<E> for HttpError {
    fn from(cause: E) -> HttpError {
        response_for(&*cause.into())
    }
}

fn response_for(cause: &(dyn Error + 'static)) -> HttpError {
    if let Some(refusal) = cause.downcast_ref::<BulkheadError>() {
        // Counted, not logged: under overload there is one for every request.
        return refusal.to_http();
    }
    if cause.is::<TooLate>() {
        return HttpError::unavailable(cause.to_string());
    }
    let known = cause.downcast_ref().map(PoolError::to_http);
    let known = known.or_else(|| cause.downcast_ref().map(ClientError::to_http));
    match known {
        Some(error) => error.because(cause.to_string()),
        None => HttpError::internal(cause.to_string()),
    }
}
