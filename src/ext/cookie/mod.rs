//! Cookies: [`Request::cookie`] reads one and [`Responder::set_cookie`] sets or removes one.
//!
//! It needs the Cargo [feature](crate#features) `cookie`.
//!
//! ```
//! use lastcall::{Router, cookie::Cookie};
//!
//! let routes = Router::new()
//!     .get("/theme", |_, req, res| res.text(req.cookie("theme").unwrap_or("light".into())))
//!     .put("/theme", |_, req, res| {
//!         res.set_cookie(Cookie::new("theme", req.text()?))?.status(204).end();
//!         Ok(())
//!     })
//!     .delete("/theme", |_, _, res| {
//!         res.set_cookie(Cookie::removal("theme"))?.status(204).end();
//!         Ok(())
//!     });
//! ```

mod incoming;
mod outgoing;

pub use outgoing::{Cookie, SameSite};

#[cfg(doc)]
use crate::{Request, Responder};
