//! Where the capabilities that a build has join the lifecycle. Their settings are in `settings`.

#![allow(unused_variables, reason = "a build may have none of them")]

#[cfg(feature = "dgram")]
mod dgram;
#[cfg(feature = "net")]
mod net;
#[cfg(feature = "pool")]
mod pool;
#[cfg(feature = "report")]
mod report;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "worker")]
mod worker;

use std::io;

use super::{Config, Lifecycle};
use crate::{ConfigError, Handler, Listener, Loop};

/// What they keep.
pub(super) struct Features {
    #[cfg(feature = "overload")]
    shedder: Option<crate::overload::Shedder>,
    #[cfg(feature = "proxy")]
    proxies: crate::proxy::TrustedProxies,
    #[cfg(feature = "report")]
    reporter: std::cell::OnceCell<crate::report::Reporter>,
    #[cfg(feature = "restart")]
    pub can_restart: std::cell::Cell<bool>,
    #[cfg(feature = "tls")]
    tls: std::cell::RefCell<Option<crate::tls::Tls>>,
}

impl Features {
    pub fn new(config: &Config) -> Result<Features, ConfigError> {
        Ok(Features {
            #[cfg(feature = "overload")]
            shedder: config.shed_delay.map(crate::overload::Shedder::new),
            #[cfg(feature = "proxy")]
            proxies: trusted_proxies(config)?,
            #[cfg(feature = "report")]
            reporter: Default::default(),
            #[cfg(feature = "restart")]
            can_restart: false.into(),
            #[cfg(feature = "tls")]
            tls: None.into(),
        })
    }
}

#[cfg(feature = "proxy")]
fn trusted_proxies(config: &Config) -> Result<crate::proxy::TrustedProxies, ConfigError> {
    let trusted: crate::proxy::TrustedProxies = config.trusted_proxies.parse()?;
    if config.proxy_protocol && trusted.is_empty() {
        let why = "PROXY_PROTOCOL is on, so TRUSTED_PROXIES must say who sends it";
        return Err(ConfigError(why.into()));
    }
    Ok(trusted)
}

impl Lifecycle {
    /// What [`serve`](Self::serve) sheds load with, if [`shed_delay`](crate::Config::shed_delay) is
    /// set. It needs the feature `overload`.
    #[cfg(feature = "overload")]
    pub fn shedder(&self) -> Option<&crate::overload::Shedder> {
        self.0.features.shedder.as_ref()
    }

    pub(super) fn start_features(&self, lp: &mut Loop) -> io::Result<()> {
        #[cfg(feature = "tls")]
        self.load_certificate(lp)?;
        #[cfg(feature = "trace")]
        self.config().trace_file.iter().try_for_each(|path| lp.trace_to_file(path))?;
        #[cfg(feature = "report")]
        self.start_reporter(lp);
        Ok(())
    }

    /// The last goes around the others.
    pub(super) fn add_middleware(&self, handler: Box<dyn Handler>) -> Box<dyn Handler> {
        #[cfg(feature = "overload")]
        let handler = match self.shedder() {
            Some(shedder) => Box::new(shedder.around(handler)),
            None => handler,
        };
        #[cfg(feature = "proxy")]
        if !self.0.features.proxies.is_empty() {
            return Box::new(self.0.features.proxies.around(handler));
        }
        handler
    }

    pub(super) fn add_preamble(&self, listener: Listener) -> Listener {
        #[cfg(feature = "proxy")]
        if self.config().proxy_protocol {
            return listener.with_proxy_protocol(&self.0.features.proxies);
        }
        listener
    }

    pub(super) fn add_tls(&self, listener: Listener) -> Listener {
        #[cfg(feature = "tls")]
        if let Some(tls) = &*self.0.features.tls.borrow() {
            return listener.with_tls(tls);
        }
        listener
    }

    pub(super) fn has_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.0.features.tls.borrow().is_some();
        #[cfg(not(feature = "tls"))]
        false
    }

    /// For a server that does not speak HTTP. Its `handle` holds the drain until it has closed.
    #[cfg(any(feature = "dgram", feature = "net"))]
    fn manage_other(
        &self,
        handle: crate::Handle,
        urls: Vec<String>,
        close: impl FnOnce(&mut Loop) + 'static,
    ) {
        urls.iter().for_each(|url| log::info!("listening on {url} (pid {})", std::process::id()));
        self.on_drain(close);
        // After a forced drain, nothing more of it may reach the resources.
        self.shutdown().add_hook(move |lp, step| {
            if let crate::shutdown::Step::DrainEnded = step {
                lp.destroy(handle);
            }
        });
    }
}
