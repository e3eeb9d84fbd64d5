//! The body of a response, for the client and for tests.

use serde::de::DeserializeOwned;

/// The error names the field, if it is about one.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
    let mut json = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())?;
    json.end().map(|()| value).map_err(|error| error.to_string())
}
