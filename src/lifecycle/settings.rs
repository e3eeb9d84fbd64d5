//! The table of a lifecycle's settings, and setting a [`Config`] from it.

use std::net::SocketAddr;

use super::Config;
use super::config::DEFAULT_HOST;
use crate::ConfigError;
use crate::proto::syntax::decimal;
use crate::settings::Group::*;
use crate::settings::{Setting, variable};
use crate::sockets::{Address, address};

type Row = Setting<Config>;

/// `LISTEN` is after `PORT` and `LISTEN_HOST` so that it wins.
static SETTINGS: &[Row] = &[
    Row::plain(Everyday, "PORT", "3800", |config, value| {
        value.parse("a port from 0 to 65535", whole_number).map(|it| config.set_port(it))
    })
    .means("Port on LISTEN_HOST; 0 picks a free one"),
    Row::plain(Everyday, "LISTEN_HOST", DEFAULT_HOST, |config, value| {
        config.derived.host = value.parse("an IP address or a host name, with no port", host)?;
        config.set_port(only_port(&config.listen).unwrap_or(config.derived.port));
        Ok(())
    })
    .means("The address that PORT binds; 0.0.0.0 or :: for every interface"),
    Row::plain(Everyday, "LISTEN", "", |config, value| {
        let accepts = "comma-separated addresses such as 127.0.0.1:3800, :3800 or unix:PATH";
        value.parse(accepts, |it| address::are_well_formed(it).then(|| config.listen = it.into()))
    })
    .means("Instead of PORT: HOST:PORT, :PORT for every interface, or unix:PATH; comma-separated"),
    Row::plain(Stopping, "DRAIN_DELAY_MS", "0", |config, value| {
        value.delay().map(|it| (config.drain_delay, config.derived.has_chosen_delay) = (it, true))
    })
    .means("Keep accepting this long after turning not ready; unset, 6 s in Kubernetes"),
    Row::plain(Stopping, "SHUTDOWN_TIMEOUT_MS", "8000", |config, value| {
        (config.shutdown_timeout, config.derived.has_chosen_timeout) = (value.budget()?, true);
        Ok(())
    })
    .means("From the signal to the exit; unset, the drain delay is added in Kubernetes"),
    Row::plain(Stopping, "IDLE_GRACE_MS", "250", |config, value| {
        value.delay().map(|it| config.limits.idle_grace = it)
    })
    .means("How long a handshake or request may be on the wire at shutdown"),
    Row::plain(Limits, "HEADERS_TIMEOUT_MS", "10000", |config, value| {
        value.timeout().map(|it| config.limits.headers_timeout = it)
    })
    .means("From connecting, or a later request's first byte, to the end of the head"),
    Row::plain(Limits, "REQUEST_TIMEOUT_MS", "", |config, value| {
        // It replaces the minimum rate, even when it is 0.
        (config.limits.request_timeout, config.limits.min_body_rate) = (value.timeout()?, None);
        Ok(())
    })
    .means("From the same start to the end of the body; unset, it must keep up 500 bytes a second"),
    Row::plain(Limits, "DEADLINE_MS", "5000", |config, value| {
        value.timeout().map(|it| config.limits.deadline = it)
    })
    .means("From the end of a request to the start of its response; then 504"),
    Row::plain(Limits, "WRITE_TIMEOUT_MS", "30000", |config, value| {
        value.timeout().map(|it| config.limits.write_timeout = it)
    })
    .means("Longest time without progress in sending a response"),
    Row::plain(Limits, "KEEP_ALIVE_TIMEOUT_MS", "75000", |config, value| {
        value.timeout().map(|it| config.limits.keep_alive_timeout = it)
    })
    .means("Idle time between requests"),
    Row::plain(Limits, "MAX_CONNECTIONS", "16384", |config, value| {
        let above_zero = |text: &str| whole_number(text).filter(|&it| it > 0);
        config.limits.max_connections = value.parse("a whole number above 0", above_zero)?;
        Ok(())
    })
    .means("At it, a newcomer replaces the longest idle connection, or waits"),
    Row::plain(Limits, "MAX_HEAD_BYTES", "32768", |config, value| {
        value.bytes().map(|it| config.limits.max_head_bytes = it)
    })
    .means("A request's head; 431 above it, or 414 for the target alone"),
    Row::plain(Limits, "MAX_BODY_BYTES", "8388608", |config, value| {
        value.bytes().map(|it| config.set_max_body_bytes(it))
    })
    .means("A request's body; 413 above it"),
    Row::plain(Limits, "MAX_BUFFERED_BYTES", "67108864", |config, value| {
        config.limits.max_buffered_bytes = value.bytes()?;
        config.derived.default_buffered_bytes = None;
        Ok(())
    })
    .means("Every byte held for clients; 503 at it"),
    Row::plain(Stopping, "FATAL_TIMEOUT_MS", "3000", |config, value| {
        value.budget().map(|it| config.fatal_timeout = it)
    })
    .means("From a fatal error to the exit"),
    Row::plain(Stopping, "WATCHDOG", "1", |config, value| {
        value.switch().map(|on| config.watchdog = on)
    })
    .means("End the process if a blocked loop misses the shutdown's deadline; 0 is off")
    .on_or_off(),
    Row::plain(Stopping, "STOP_SIGNAL", "", |config, value| {
        value.signal().map(|it| config.stop_signal = Some(it))
    })
    .means("A further signal that starts the shutdown, such as WINCH; it then does nothing else"),
    Row::plain(Stopping, "PID_FILE", "", |config, value| {
        config.pid_file = value.path();
        Ok(())
    })
    .means("Holds the pid of the process now serving"),
    #[cfg(feature = "overload")]
    Row::plain(Limits, "SHED_DELAY_MS", "0", |config, value| {
        value.timeout().map(|it| config.shed_delay = it)
    })
    .means("Answer 503 while the loop runs this late; 0 is off"),
    #[cfg(feature = "proxy")]
    Row::plain(Network, "TRUSTED_PROXIES", "", |config, value| {
        let list = value.text();
        list.parse::<crate::proxy::TrustedProxies>().map(|_| config.trusted_proxies = list)
    })
    .means("Addresses and CIDR ranges, or unix, that may say who the client is"),
    #[cfg(feature = "proxy")]
    Row::plain(Network, "PROXY_PROTOCOL", "0", |config, value| {
        value.switch().map(|on| config.proxy_protocol = on)
    })
    .means("Expect a PROXY protocol header on each connection from TRUSTED_PROXIES")
    .on_or_off(),
    #[cfg(feature = "tls")]
    Row::plain(Network, "TLS_CERT", "", |config, value| {
        config.tls_cert = value.path();
        Ok(())
    })
    .means("Speak HTTPS with the chain in this PEM file, except on http://HOST:PORT in LISTEN"),
    #[cfg(feature = "tls")]
    Row::plain(Network, "TLS_KEY", "", |config, value| {
        config.tls_key = value.path();
        Ok(())
    })
    .means("The PEM file with its key, unless that is in TLS_CERT"),
    #[cfg(feature = "trace")]
    Row::plain(Observing, "TRACE_FILE", "", |config, value| {
        config.trace_file = value.path();
        Ok(())
    })
    .means("Record what the loop does, and write it here as JSON lines"),
    #[cfg(feature = "report")]
    Row::plain(Observing, "SENTRY_DSN", "", |config, value| {
        // It holds a secret, so it is not quoted.
        let unusable = |why| ConfigError(format!("SENTRY_DSN cannot be used: {why}"));
        let dsn = Some(value.text()).filter(|text| !text.is_empty()).map(|text| text.parse());
        dsn.transpose().map(|it| config.sentry_dsn = it).map_err(unusable)
    })
    .means("Where fatal errors are reported"),
    #[cfg(feature = "restart")]
    Row::plain(Stopping, "RESTART_TIMEOUT_MS", "30000", |config, value| {
        value.budget().map(|it| config.restart_timeout = it)
    })
    .means("How long a new process, of a hot restart or of run, has to become ready"),
    #[cfg(feature = "restart")]
    Row::plain(Stopping, "REPLACED_TIMEOUT_MS", "3600000", |config, value| {
        value.budget().map(|it| config.replaced_timeout = it)
    })
    .means("How long the old process, of a hot restart or of run, has to finish its requests"),
    #[cfg(not(feature = "tls"))]
    refused("TLS_CERT"),
    #[cfg(not(feature = "tls"))]
    refused("TLS_KEY"),
    #[cfg(not(feature = "proxy"))]
    refused("TRUSTED_PROXIES"),
    #[cfg(not(feature = "proxy"))]
    refused("PROXY_PROTOCOL"),
];

/// The other settings that this build lacks, by feature. Their variables get only a warning, as they
/// may be meant for another crate in the program.
const ABSENT: &[(&str, &str)] = &[
    #[cfg(not(feature = "overload"))]
    ("overload", "SHED_DELAY_MS"),
    #[cfg(not(feature = "report"))]
    ("report", "SENTRY_DSN"),
    #[cfg(not(feature = "trace"))]
    ("trace", "TRACE_FILE"),
];

/// A setting that asks for a protection which this build lacks can only be empty or off.
#[cfg(not(all(feature = "proxy", feature = "tls")))]
const fn refused(name: &'static str) -> Setting<Config> {
    Row::plain(Network, name, "", |_, value| match value.name {
        _ if value.text().is_empty() || value.switch() == Ok(false) => Ok(()),
        "TLS_CERT" | "TLS_KEY" => Err(lacking("tls", "TLS_CERT and TLS_KEY")),
        _ => Err(lacking("proxy", "TRUSTED_PROXIES and PROXY_PROTOCOL")),
    })
    .means("Fails the start, as this build lacks the Cargo feature for it")
}

fn lacking(feature: &str, names: &str) -> ConfigError {
    let why = "cannot be used, as lastcall was built without";
    ConfigError(format!("{names} {why} `--features {feature}`"))
}

pub(super) fn warn_of_ignored_variables() {
    for (feature, name) in ABSENT.iter().filter(|(_, name)| variable::either(name).is_some()) {
        log::warn!("{}", lacking(feature, name));
    }
}

impl Config {
    /// The defaults, changed by those of the [settings](Self::settings) that the environment has.
    /// `LASTCALL_PORT` wins over `PORT`, and so on. An empty variable counts as absent.
    pub fn from_env() -> Result<Config, ConfigError> {
        let (mut config, mut prefixed) = (Config::default(), Vec::new());
        for setting in SETTINGS {
            if let Some(value) = setting.prefixed_variable() {
                prefixed.push((setting, value));
            } else if let Some(value) = variable::bare(setting.name()) {
                setting.set(&mut config, &value)?;
            }
        }
        // Last, so that `LASTCALL_PORT` wins over a bare `LISTEN` as well.
        prefixed.iter().try_for_each(|(setting, value)| setting.set(&mut config, value))?;
        Ok(config)
    }

    /// Every setting that [`set`](Self::set) and [`from_env`](Self::from_env) know.
    pub fn settings() -> &'static [Setting<Config>] {
        SETTINGS
    }

    /// Sets the setting called `name` from text.
    ///
    /// A time is in milliseconds or has a unit: `500ms`, `1.5s`, `2m`, `1h`. A size is in bytes or
    /// has a unit, in powers of 1,024: `64k`, `10MB`, `1GiB`.
    ///
    /// `MAX_BODY_BYTES` also raises `MAX_BUFFERED_BYTES` to fit, unless that has been set.
    /// `LISTEN` replaces an earlier `PORT` and `LISTEN_HOST`, and either of those an earlier `LISTEN`.
    ///
    /// # Errors
    /// If there is no such setting, or it does not accept `value`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), ConfigError> {
        let setting = SETTINGS.iter().find(|it| it.name().eq_ignore_ascii_case(name));
        match (setting, ABSENT.iter().find(|it| it.1.eq_ignore_ascii_case(name))) {
            (Some(setting), _) => setting.set(self, value),
            (None, Some((feature, name))) => Err(lacking(feature, name)),
            (None, None) => Err(ConfigError(format!("there is no setting called {name}"))),
        }
    }

    fn set_port(&mut self, port: u16) {
        self.listen = format!("{}:{port}", self.derived.host);
        self.derived.port = port;
    }

    /// A body that is allowed must fit the bound on all of them, unless someone chose that bound.
    fn set_max_body_bytes(&mut self, bytes: u64) {
        self.limits.max_body_bytes = bytes;
        if self.derived.default_buffered_bytes == Some(self.limits.max_buffered_bytes) {
            self.limits.max_buffered_bytes = bytes.max(crate::Limits::default().max_buffered_bytes);
            self.derived.default_buffered_bytes = Some(self.limits.max_buffered_bytes);
        }
    }
}

fn whole_number<N: TryFrom<u64>>(text: &str) -> Option<N> {
    decimal(text.as_bytes())?.try_into().ok()
}

/// Puts an IPv6 address in brackets, if it has none.
fn host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text);
    if format!("[{bare}]:0").parse::<SocketAddr>().is_ok() {
        return Some(format!("[{bare}]"));
    }
    let is_name = bare.chars().all(|it| it.is_ascii_alphanumeric() || "-._".contains(it));
    // The last test turns away `unix`, which would make the port a path.
    (is_name && !bare.is_empty() && only_port(&format!("{bare}:0")).is_some()).then(|| bare.into())
}

/// The port, if `addresses` is a single TCP address.
fn only_port(addresses: &str) -> Option<u16> {
    let is_path = matches!(Address::literal(addresses), Some(Address::Unix(_)));
    let is_single = address::are_well_formed(addresses) && !addresses.contains(',');
    addresses.rsplit(':').next()?.parse().ok().filter(|_| is_single && !is_path)
}
