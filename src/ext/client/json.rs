//! Typed JSON in a call and in its response.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ClientErrorKind::{InvalidRequest, Malformed};
use super::{ClientError, RequestBuilder, Response};
use crate::common::excerpt;
use crate::json::parse;

impl RequestBuilder {
    /// Sets the body to `value` as JSON. It needs the `json` feature.
    ///
    /// The `Content-Type` is `application/json`, unless you give another. A value that JSON cannot
    /// hold fails the call.
    pub fn json<T: Serialize + ?Sized>(self, value: &T) -> RequestBuilder {
        match serde_json::to_vec(value) {
            Ok(json) => {
                self.body(json).with(|it| it.set_default("Content-Type", "application/json"))
            }
            Err(error) => RequestBuilder(Err(
                InvalidRequest.because(format!("the body cannot be written as JSON: {error}"))
            )),
        }
    }
}

impl Response {
    /// The body, read as JSON into a `T`, whatever the status and the `Content-Type`. It needs the
    /// `json` feature.
    ///
    /// # Errors
    /// [`Malformed`], which names the field that does not fit. `?` in a handler makes it a 502.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        parse(self.body()).map_err(|why| {
            let (status, why) = (self.status(), excerpt(&why));
            Malformed.because(format!("the body of its {status} is not the expected JSON: {why}"))
        })
    }
}
