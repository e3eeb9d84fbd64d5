//! A DSN: where reports go, and the key that lets them in.

use std::fmt;
use std::str::FromStr;

use crate::client;
use crate::proto::syntax::is_token;

/// A project's address at Sentry, or at a collector that speaks its protocol:
/// `scheme://KEY[:SECRET]@HOST[/PATH]/PROJECT`.
///
/// Nothing prints its key, and its secret, which collectors no longer ask for, is not kept.
#[derive(Clone, PartialEq, Eq)]
pub struct Dsn {
    pub(super) endpoint: String,
    pub(super) key: String,
}

impl FromStr for Dsn {
    type Err = DsnError;

    fn from_str(text: &str) -> Result<Dsn, DsnError> {
        let lacks = |part| DsnError(format!("it has no {part}, as in https://KEY@HOST/PROJECT"));
        let (scheme, rest) = text.trim_ascii().split_once("://").ok_or_else(|| lacks("scheme"))?;
        let (credentials, place) = rest.rsplit_once('@').unwrap_or_default();
        let key = credentials.split(':').next().filter(|key| is_token(key.as_bytes()));
        let key = key.ok_or_else(|| lacks("key"))?;
        let place = place.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let (base, project) = place.rsplit_once('/').ok_or_else(|| lacks("project"))?;
        let endpoint = format!("{scheme}://{base}/api/{project}/envelope/");
        client::check_url(&endpoint).map_err(|error| DsnError(error.to_string()))?;
        Ok(Dsn { endpoint, key: key.into() })
    }
}

impl fmt::Debug for Dsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dsn").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}

/// Why some text is not a usable [`Dsn`]. It quotes none of that text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DsnError(String);

impl fmt::Display for DsnError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DsnError {}
