//! A request body that the application takes as it arrives.

use crate::http::HttpError;
use crate::stream::{Readable, StreamError};

/// Takes a request's body as it arrives, in constant memory. It needs
/// [`Plan::stream`](crate::Plan::stream), and comes from
/// [`Responder::request_body`](crate::Responder::request_body). Clones read the same body.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use lastcall::{Handler, Plan, Router, handler};
///
/// let count = handler(|_, _, res| {
///     let (body, size) = (res.request_body(), Rc::new(Cell::new(0)));
///     let so_far = size.clone();
///     body.on_data(move |_, _, data| so_far.set(so_far.get() + data.len()));
///     body.on_end(move |_, ended| match ended {
///         Ok(()) => res.text(format!("{} bytes\n", size.get())),
///         Err(error) => res.error(error),
///     });
/// });
/// let plan = Plan::stream().max_body_bytes(1 << 30);
/// let routes = Router::new().route("PUT", "/count", count.with_plan(plan));
/// ```
///
/// It starts to flow when it has a listener for its pieces or for its end, so set both in one go. If
/// it ends with an error, the server has answered or closed the request already. A pause does not count
/// against a minimum rate, but after ten minutes of it the request gets 504.
pub type BodyReader = Readable<HttpError>;

impl StreamError for HttpError {
    fn duplicate(&self) -> HttpError {
        self.clone()
    }

    fn cut_short() -> HttpError {
        HttpError::new(400, "the request ended before its body did")
    }
}
