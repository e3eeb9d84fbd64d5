//! Where the capabilities that a build has join the lifecycle. Each has a file here.

#[cfg(feature = "dgram")]
mod dgram;
#[cfg(feature = "net")]
mod net;
#[cfg(feature = "overload")]
mod overload;
#[cfg(feature = "pool")]
mod pool;
#[cfg(feature = "proxy")]
mod proxy;
#[cfg(feature = "report")]
mod report;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "trace")]
mod trace;
#[cfg(feature = "worker")]
mod worker;

use std::cell::RefCell;
use std::io;

use super::{Config, Lifecycle};
use crate::settings::{Group, Setting, variable};
use crate::{ConfigError, Handler, Listener, Loop};

/// In the order that they start. A later one's middleware goes around an earlier one's.
const FEATURES: &[Feature] = &[
    #[cfg(feature = "overload")]
    overload::FEATURE,
    #[cfg(feature = "proxy")]
    proxy::FEATURE,
    #[cfg(feature = "tls")]
    tls::FEATURE,
    #[cfg(feature = "trace")]
    trace::FEATURE,
    #[cfg(feature = "report")]
    report::FEATURE,
    #[cfg(feature = "restart")]
    super::restart::FEATURE,
];

pub(super) struct Feature {
    pub settings: fn() -> Vec<Setting<Config>>,
    /// Acts on those settings, as the lifecycle is made.
    pub start: fn(&Lifecycle, &mut Loop) -> io::Result<()>,
}

type Change<T> = Box<dyn Fn(T) -> T>;

/// What the features have set up.
#[derive(Default)]
pub(super) struct Wiring {
    /// For the handler of `serve`.
    pub middleware: RefCell<Vec<Change<Box<dyn Handler>>>>,
    /// For the listeners of `serve`.
    pub add_preamble: RefCell<Option<Change<Listener>>>,
    /// For those of `bind` too.
    pub add_tls: RefCell<Option<Change<Listener>>>,
    #[cfg(feature = "restart")]
    pub can_restart: std::cell::Cell<bool>,
    #[cfg(feature = "tls")]
    tls: RefCell<Option<crate::tls::Tls>>,
    #[cfg(feature = "overload")]
    shedder: std::cell::OnceCell<crate::overload::Shedder>,
    #[cfg(feature = "report")]
    reporter: std::cell::OnceCell<crate::report::Reporter>,
}

#[cfg(any(feature = "dgram", feature = "net"))]
impl Lifecycle {
    /// For a server that does not speak HTTP. Its `handle` holds the drain until it has closed.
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

pub(super) fn change_each<T>(items: Vec<T>, change: &RefCell<Option<Change<T>>>) -> Vec<T> {
    match &*change.borrow() {
        Some(change) => items.into_iter().map(change).collect(),
        None => items,
    }
}

/// Settings that ask for protection, by feature. A build that lacks the feature does not start.
const PROTECTIONS: [(&str, [&str; 2]); 2] =
    [("tls", ["TLS_CERT", "TLS_KEY"]), ("proxy", ["TRUSTED_PROXIES", "PROXY_PROTOCOL"])];

/// For these it only warns, as the variable may be meant for another crate in the program.
const OTHERS: [(&str, &str); 3] =
    [("overload", "SHED_DELAY_MS"), ("report", "SENTRY_DSN"), ("trace", "TRACE_FILE")];

pub(super) fn settings() -> Vec<Setting<Config>> {
    let mut settings = Vec::from_iter(FEATURES.iter().flat_map(|feature| (feature.settings)()));
    for (feature, names) in PROTECTIONS {
        if settings.iter().all(|it| it.name() != names[0]) {
            settings
                .extend(names.map(|name| refused(name, lacking(feature, &names.join(" and ")))));
        }
    }
    settings
}

pub(super) fn start(lifecycle: &Lifecycle, lp: &mut Loop) -> io::Result<()> {
    FEATURES.iter().try_for_each(|feature| (feature.start)(lifecycle, lp))
}

pub(super) fn warn_of_ignored_variables() {
    for (feature, name) in OTHERS {
        if variable::either(name).is_some() && Config::settings().iter().all(|it| it.name() != name)
        {
            log::warn!("{}", lacking(feature, name));
        }
    }
}

pub(super) fn no_such_setting(name: &str) -> ConfigError {
    match OTHERS.iter().find(|(_, other)| other.eq_ignore_ascii_case(name)) {
        Some((feature, name)) => lacking(feature, name),
        None => ConfigError(format!("there is no setting called {name}")),
    }
}

/// A setting that can only be empty or off.
fn refused(name: &'static str, why: ConfigError) -> Setting<Config> {
    let help = "Fails the start, as this build lacks the Cargo feature for it";
    Setting::new(Group::Network, name, help, move |_, value| {
        let is_off = value.text().is_empty() || value.switch() == Ok(false);
        if is_off { Ok(()) } else { Err(why.clone()) }
    })
}

fn lacking(feature: &str, names: &str) -> ConfigError {
    ConfigError(format!(
        "{names} cannot be used, as lastcall was built without `--features {feature}`"
    ))
}
