//! Typed JSON, by serde: [`Request::json`] reads it and [`Responder::send_json`] writes it. The
//! [client](crate::client) and [`TestClient`](crate::testing::TestClient) have methods for it too.
//!
//! It needs the Cargo [feature](crate#features) `json`.
//!
//! Any type with `#[derive(Deserialize)]` or `#[derive(Serialize)]` will do.
//!
//! ```
//! use std::collections::BTreeMap;
//! use lastcall::Router;
//!
//! let routes = Router::new().put("/ports", |_, req, res| {
//!     let ports: BTreeMap<String, u16> = req.json()?;
//!     res.send_json(&ports);
//!     Ok(())
//! });
//! ```

mod testing;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::common::content_type::{ContentType, buffered_body};
use crate::common::excerpt;
use crate::{HttpError, Request, Responder};

impl Request<'_> {
    /// The body, read as JSON into a `T`. It needs the `json` feature.
    ///
    /// The `Content-Type` must be `application/json`, or end in `+json`. A page on another site
    /// cannot send those without your [consent](crate::cors).
    /// A byte order mark at the start is skipped.
    ///
    /// # Errors
    /// - 415 for any other type.
    /// - 400, with the line and column, if the body is not JSON.
    /// - 422, with the path to the field, if the JSON does not fit `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        let content_type = ContentType::of(self)?;
        if content_type.essence() != "application/json"
            && !content_type.essence().ends_with("+json")
        {
            return Err(content_type.refusal("application/json"));
        }
        let mut json = serde_json::Deserializer::from_slice(buffered_body(self)?);
        let value = serde_path_to_error::deserialize(&mut json).map_err(refusal)?;
        json.end().map_err(|error| not_json(&error))?;
        Ok(value)
    }
}

impl Responder {
    /// Sends `value` as `application/json`. It needs the `json` feature.
    ///
    /// A value that JSON cannot hold, such as a map whose keys are lists, gives a logged 500.
    pub fn send_json<T: Serialize + ?Sized>(self, value: &T) {
        match serde_json::to_vec(value) {
            Ok(json) => self.json(json),
            Err(error) => self.error(format!("the response cannot be written as JSON: {error}")),
        }
    }
}

/// Reads a response's body, for the client and for tests. The error names the field, if it is about one.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
    let mut json = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())?;
    json.end().map(|()| value).map_err(|error| error.to_string())
}

fn refusal(error: serde_path_to_error::Error<serde_json::Error>) -> HttpError {
    if !error.inner().is_data() {
        return not_json(error.inner());
    }
    let place = match error.path().iter().next() {
        Some(_) => excerpt(&error.path().to_string()),
        None => "the body".into(),
    };
    HttpError::new(422, format!("{place}: {}", excerpt(&error.inner().to_string())))
}

fn not_json(error: &serde_json::Error) -> HttpError {
    HttpError::new(400, format!("the body is not JSON: {error}"))
}
