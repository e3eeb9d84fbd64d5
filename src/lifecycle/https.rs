//! `TLS_CERT` and `TLS_KEY`: they are honoured, or the start fails.

use std::io;

use super::Lifecycle;
use crate::net::{Listener, address};
#[cfg(feature = "tls")]
use crate::tls::Tls;
use crate::{ConfigError, Loop};

impl Lifecycle {
    pub(super) fn load_certificate(&self, lp: &mut Loop) -> io::Result<()> {
        let why = match (&self.config().tls_cert, &self.config().tls_key) {
            (None, None) => return Ok(()),
            #[cfg(feature = "tls")]
            (None, Some(_)) => "TLS_KEY is set, so TLS_CERT must be too".into(),
            #[cfg(feature = "tls")]
            (Some(cert), key) => match Tls::from_files(cert, key.as_ref().unwrap_or(cert)) {
                Ok(tls) => return self.use_tls(lp, tls),
                Err(why) => format!("TLS_CERT and TLS_KEY cannot be used: {why}"),
            },
            #[cfg(not(feature = "tls"))]
            _ => {
                let _ = lp;
                let advice = "this build has no TLS: build it with `--features tls`";
                format!("TLS_CERT and TLS_KEY cannot be used, as {advice}")
            }
        };
        Err(ConfigError(why).into())
    }

    /// Makes the listeners of [`serve`](Self::serve) and [`bind`](Self::bind) speak TLS with a
    /// [`Tls`] of your own, in place of [`Config::tls_cert`](crate::Config::tls_cert). An address
    /// that is written with `http://` stays plain. SIGHUP [reloads](Tls::reload) it, unless it was
    /// made by [`Tls::new`].
    ///
    /// # Errors
    /// If a listener has been bound already, or SIGHUP cannot be registered.
    #[cfg(feature = "tls")]
    pub fn use_tls(&self, lp: &mut Loop, tls: Tls) -> io::Result<()> {
        if !self.0.listeners.claimed().is_empty() {
            return Err(io::Error::other("turn TLS on before serve and bind"));
        }
        let can_reload = tls.can_reload();
        let has_hook = self.0.tls.replace(Some(tls)).is_some_and(|old| old.can_reload());
        if has_hook || !can_reload {
            return Ok(());
        }
        self.on_reload(lp, self.callback(Lifecycle::reload_certificate))
    }

    #[cfg(feature = "tls")]
    fn reload_certificate(&self, _: &mut Loop) {
        let Some(tls) = self.0.tls.borrow().clone().filter(Tls::can_reload) else { return };
        match tls.reload() {
            Ok(()) => log::info!("reloaded the TLS certificate"),
            Err(error) => log::error!("keeping the old TLS certificate: {error}"),
        }
    }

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

    pub(super) fn has_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.0.tls.borrow().is_some();
        #[cfg(not(feature = "tls"))]
        false
    }

    pub(super) fn add_tls(&self, listener: Listener) -> Listener {
        #[cfg(feature = "tls")]
        if let Some(tls) = &*self.0.tls.borrow() {
            return listener.with_tls(tls);
        }
        listener
    }
}
