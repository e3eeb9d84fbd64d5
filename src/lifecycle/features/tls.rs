//! Giving the listeners a certificate, and reloading it.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use super::Lifecycle;
use crate::tls::Tls;
use crate::{ConfigError, Loop};

const LOOK_INTERVAL: Duration = Duration::from_secs(2);

impl Lifecycle {
    pub(super) fn load_certificate(&self, lp: &mut Loop) -> io::Result<()> {
        let why = match (&self.config().tls_cert, &self.config().tls_key) {
            (None, None) => return Ok(()),
            (None, Some(_)) => "TLS_KEY is set, so TLS_CERT must be too".into(),
            (Some(cert), key) => {
                let key = key.as_ref().unwrap_or(cert);
                // First, so that a change just after the reading is not missed.
                self.reload_when_changed(lp, [cert.clone(), key.clone()]);
                match Tls::from_files(cert, key) {
                    Ok(tls) => return self.use_tls(lp, tls),
                    Err(why) => format!("TLS_CERT and TLS_KEY cannot be used: {why}"),
                }
            }
        };
        Err(ConfigError(why).into())
    }

    /// Kubernetes renews a mounted secret with no signal. A change counts once the files have been the
    /// same at two looks, so that one which is still being written is not read.
    fn reload_when_changed(&self, lp: &mut Loop, files: [PathBuf; 2]) {
        let version = |path| {
            fs::metadata(path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
        };
        let look = move || files.clone().map(version);
        let (lifecycle, mut loaded) = (self.clone(), look());
        let mut last_seen = loaded;
        let timer = lp.set_interval(LOOK_INTERVAL, move |lp, _| {
            let seen = look();
            if seen != loaded && seen == last_seen {
                loaded = seen;
                lifecycle.reload_certificate(lp);
            }
            last_seen = seen;
        });
        lp.set_label(timer, "the watch on the certificate's files");
        lp.unref(timer);
    }

    /// Makes the listeners of [`serve`](Self::serve) and [`bind`](Self::bind) speak TLS with a
    /// [`Tls`] of your own, in place of [`Config::tls_cert`](crate::Config::tls_cert). An address
    /// that is written with `http://` stays plain. SIGHUP [reloads](Tls::reload) it, unless it was
    /// made by [`Tls::new`]. It needs the feature `tls`.
    ///
    /// # Errors
    /// If a listener has been bound already, or SIGHUP cannot be registered.
    pub fn use_tls(&self, lp: &mut Loop, tls: Tls) -> io::Result<()> {
        if !self.0.listeners.claimed().is_empty() {
            return Err(io::Error::other("turn TLS on before serve and bind"));
        }
        let can_reload = tls.can_reload();
        let has_hook = self.0.features.tls.replace(Some(tls)).is_some_and(|old| old.can_reload());
        if has_hook || !can_reload {
            return Ok(());
        }
        self.on_reload(lp, self.callback(Lifecycle::reload_certificate))
    }

    fn reload_certificate(&self, _: &mut Loop) {
        let Some(tls) = self.0.features.tls.borrow().clone().filter(Tls::can_reload) else {
            return;
        };
        match tls.reload() {
            Ok(()) => log::info!("reloaded the TLS certificate"),
            Err(error) => log::error!("keeping the old TLS certificate: {error}"),
        }
    }
}
