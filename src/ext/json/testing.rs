//! Typed JSON in a test.

use std::io::{self, ErrorKind};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parse;
use crate::Loop;
use crate::common::excerpt;
use crate::testing::{TestClient, TestResponse};

impl TestClient {
    /// Posts `value` as JSON. It needs the `json` feature.
    pub fn post_json<T: Serialize + ?Sized>(
        &self,
        lp: &mut Loop,
        target: &str,
        value: &T,
    ) -> io::Result<TestResponse> {
        self.request_json(lp, "POST", target, value)
    }

    /// Like [`post_json`](Self::post_json), with any method.
    pub fn request_json<T: Serialize + ?Sized>(
        &self,
        lp: &mut Loop,
        method: &str,
        target: &str,
        value: &T,
    ) -> io::Result<TestResponse> {
        let content_type = ("Content-Type", "application/json");
        self.request(lp, method, target, &[content_type], serde_json::to_vec(value)?)
    }
}

impl TestResponse {
    /// The body, read as JSON into a `T`. It needs the `json` feature.
    ///
    /// # Errors
    /// If it does not fit. The error quotes the status and the body, which often say why.
    pub fn json<T: DeserializeOwned>(&self) -> io::Result<T> {
        parse(self.body()).map_err(|why| {
            let (status, body) = (self.status(), excerpt(&self.text()));
            io::Error::new(ErrorKind::InvalidData, format!("{why}, in the {status} {body:?}"))
        })
    }
}
