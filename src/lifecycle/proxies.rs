//! `TRUSTED_PROXIES` and `PROXY_PROTOCOL`: they are honoured, or the start fails.

use super::{Config, Lifecycle};
use crate::ConfigError;
use crate::net::Listener;
use crate::proxy::TrustedProxies;

/// `None` if nobody is trusted.
pub(super) fn trusted_by(config: &Config) -> Result<Option<TrustedProxies>, ConfigError> {
    let trusted: TrustedProxies = config.trusted_proxies.parse()?;
    if trusted.is_empty() && config.proxy_protocol {
        let why = "PROXY_PROTOCOL is on, so TRUSTED_PROXIES must say who sends it";
        return Err(ConfigError(why.into()));
    }
    Ok(Some(trusted).filter(|it| !it.is_empty()))
}

impl Lifecycle {
    pub(super) fn proxy_protocol_senders(&self) -> Option<&TrustedProxies> {
        self.0.proxies.as_ref().filter(|_| self.config().proxy_protocol)
    }

    pub(super) fn add_proxy_protocol(&self, listener: Listener) -> Listener {
        match self.proxy_protocol_senders() {
            Some(proxies) => listener.with_proxy_protocol(proxies),
            None => listener,
        }
    }
}
