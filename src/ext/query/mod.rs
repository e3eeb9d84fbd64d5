//! A typed query, by serde: [`Request::query_as`] reads all of its parameters into a struct.
//!
//! It needs the Cargo [feature](crate#features) `query`.
//!
//! ```
//! #[derive(serde::Deserialize)]
//! struct Search {
//!     text: String,
//!     page: Option<u32>,
//! }
//!
//! let routes = lastcall::Router::new().get("/search", |_, req, res| {
//!     let Search { text, page } = req.query_as()?;
//!     res.text(format!("page {} for {text}\n", page.unwrap_or(1)));
//!     Ok(())
//! });
//! ```

use serde::de::DeserializeOwned;

use crate::common::excerpt;
use crate::{HttpError, Request};

impl Request<'_> {
    /// The query, read into a `T` with a field for each parameter. It needs the `query` feature.
    ///
    /// It is decoded as for [`query`](Self::query). A parameter that has no field is ignored. To get
    /// every value of a name that is repeated, read into a `Vec<(String, String)>`.
    ///
    /// # Errors
    /// A 400 that names the parameter which is missing, is repeated or does not fit its field.
    pub fn query_as<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        let (_, query) = self.target().split_once('?').unwrap_or_default();
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map_err(|error| {
            HttpError::new(400, format!("the query is not valid: {}", excerpt(&error.to_string())))
        })
    }
}
