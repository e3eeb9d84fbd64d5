//! A server that was asked for HTTPS speaks it, or the start fails.

use super::Lifecycle;
use crate::sockets::address;
use crate::{ConfigError, Loop};

impl Lifecycle {
    pub(super) fn check_https_addresses(&self) -> Result<(), ConfigError> {
        if address::ask_for_tls(&self.config().listen) && !self.has_tls() {
            return Err(ConfigError(
                "LISTEN has an https:// address, so TLS_CERT must be set".into(),
            ));
        }
        Ok(())
    }

    /// The certificate does not reach a server whose listeners the program has bound by itself.
    pub(super) fn check_certificate_is_used(&self, lp: &Loop) -> Result<(), ConfigError> {
        let urls = Vec::from_iter(self.shutdown().servers().into_iter().flat_map(|it| it.urls(lp)));
        let is_all_plain = !urls.is_empty() && !urls.iter().any(|url| url.starts_with("https:"));
        if self.has_tls() && is_all_plain && self.0.listeners.claimed().is_empty() {
            let cure = "get its listeners from Lifecycle::serve or Lifecycle::bind";
            return Err(ConfigError(format!("TLS is on, but {} would be plain: {cure}", urls[0])));
        }
        Ok(())
    }
}
