//! `TLS_CERT` and `TLS_KEY`, for the programs that ask for them.

use super::Lifecycle;
use crate::net::{Listener, address};
#[cfg(feature = "tls")]
use crate::tls::Tls;
use crate::{ConfigError, Loop};

impl Lifecycle {
    /// Makes the listeners of [`serve`](Self::serve) and [`bind`](Self::bind) speak TLS if
    /// [`Config::tls_cert`](crate::Config::tls_cert) is set, and SIGHUP read the files again. An
    /// address that is written with `http://` stays plain. Call it before either method.
    ///
    /// ```no_run
    /// use lastcall::{Exit, Lifecycle, Router};
    ///
    /// fn main() -> Exit {
    ///     Lifecycle::run(|lp, lifecycle| {
    ///         lifecycle.enable_tls(lp)?;
    ///         lifecycle.serve(lp, Router::new().get("/", |_, _, res| res.text("ok\n")))?;
    ///         Ok(())
    ///     })
    /// }
    /// ```
    ///
    /// # Errors
    /// If the files cannot be used, or they are given and the `tls` feature is off.
    pub fn enable_tls(&self, lp: &mut Loop) -> Result<(), ConfigError> {
        match (&self.config().tls_cert, &self.config().tls_key) {
            (None, None) if address::ask_for_tls(&self.config().listen) => {
                Err(ConfigError("LISTEN has an https:// address, so TLS_CERT must be set".into()))
            }
            (None, None) => Ok(()),
            #[cfg(feature = "tls")]
            (None, Some(_)) => Err(ConfigError("TLS_KEY is set, so TLS_CERT must be too".into())),
            #[cfg(feature = "tls")]
            (Some(cert), key) => Tls::from_files(cert, key.as_ref().unwrap_or(cert))
                .and_then(|tls| self.use_tls(lp, tls))
                .map_err(|why| ConfigError(format!("TLS_CERT and TLS_KEY cannot be used: {why}"))),
            #[cfg(not(feature = "tls"))]
            _ => {
                let _ = lp;
                let advice = "this build has no TLS: build it with `--features tls`";
                Err(ConfigError(format!("TLS_CERT and TLS_KEY cannot be used, as {advice}")))
            }
        }
    }

    /// Like [`enable_tls`](Self::enable_tls), with a [`Tls`] of your own in place of the settings.
    /// SIGHUP [reloads](Tls::reload) it, unless it was made by [`Tls::new`].
    ///
    /// # Errors
    /// If it is called twice or after a listener was bound, or SIGHUP cannot be registered.
    #[cfg(feature = "tls")]
    pub fn use_tls(&self, lp: &mut Loop, tls: Tls) -> std::io::Result<()> {
        if !self.0.listeners.claimed().is_empty() || self.0.tls.set(tls.clone()).is_err() {
            return Err(std::io::Error::other("turn TLS on once, before serve and bind"));
        }
        if !tls.can_reload() {
            return Ok(());
        }
        self.on_reload(lp, move |_| match tls.reload() {
            Ok(()) => log::info!("reloaded the TLS certificate"),
            Err(error) => log::error!("keeping the old TLS certificate: {error}"),
        })
    }

    pub(super) fn has_tls(&self) -> bool {
        #[cfg(feature = "tls")]
        return self.0.tls.get().is_some();
        #[cfg(not(feature = "tls"))]
        false
    }

    pub(super) fn add_tls(&self, listener: Listener) -> Listener {
        #[cfg(feature = "tls")]
        if let Some(tls) = self.0.tls.get() {
            return listener.with_tls(tls);
        }
        listener
    }
}
