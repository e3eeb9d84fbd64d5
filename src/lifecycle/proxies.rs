//! `TRUSTED_PROXIES` and `PROXY_PROTOCOL`, for the programs that ask for them.

use super::Lifecycle;
use crate::ConfigError;
use crate::net::Listener;
use crate::proxy::TrustedProxies;

impl Lifecycle {
    /// Has [`serve`](Self::serve) take the word of [`Config::trusted_proxies`] for who the
    /// [client](crate::proxy::RealClient) is, and expect their headers if [`Config::proxy_protocol`]
    /// is on. Call it before `serve`.
    ///
    /// # Errors
    /// If either setting is not valid, or the PROXY protocol is on and nobody is trusted to speak it.
    ///
    /// [`Config::trusted_proxies`]: crate::Config::trusted_proxies
    /// [`Config::proxy_protocol`]: crate::Config::proxy_protocol
    pub fn enable_proxies(&self) -> Result<(), ConfigError> {
        self.config().derived.proxy_error.clone().map_or(Ok(()), Err)?;
        let trusted: TrustedProxies = self.config().trusted_proxies.parse()?;
        if !trusted.is_empty() {
            self.0.proxies.get_or_init(|| trusted);
        } else if self.config().proxy_protocol {
            let why = "PROXY_PROTOCOL is on, so TRUSTED_PROXIES must say who sends it";
            return Err(ConfigError(why.into()));
        }
        Ok(())
    }

    pub(super) fn proxy_protocol_senders(&self) -> Option<&TrustedProxies> {
        self.0.proxies.get().filter(|_| self.config().proxy_protocol)
    }

    pub(super) fn add_proxy_protocol(&self, listener: Listener) -> Listener {
        match self.proxy_protocol_senders() {
            Some(proxies) => listener.with_proxy_protocol(proxies),
            None => listener,
        }
    }
}
