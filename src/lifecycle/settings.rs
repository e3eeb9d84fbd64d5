//! The table of settings, which drives the environment, the binary's flags and its `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::config::DEFAULT_HOST;
use super::{Config, units};
use crate::ConfigError;
use crate::net::address;
use crate::proto::syntax::decimal;
use crate::proxy::TrustedProxies;
use crate::report::Dsn;
use crate::util::variable;

/// A [`Config`] value that can be set by name. See [`Config::settings`].
#[derive(Debug)]
pub struct Setting {
    name: &'static str,
    help: &'static str,
    field: Field,
}

/// What kind of value a setting takes, and where that goes.
#[derive(Debug)]
enum Field {
    Port,
    Host,
    Addresses,
    Dsn,
    Path(fn(&mut Config) -> &mut Option<PathBuf>),
    Proxies,
    Delay(fn(&mut Config) -> &mut Duration),
    /// Cannot be turned off.
    Budget(fn(&mut Config) -> &mut Duration),
    Timeout(fn(&mut Config) -> &mut Option<Duration>),
    /// A timeout that replaces the minimum rate, even when it is 0.
    RequestTimeout,
    Count(fn(&mut Config) -> &mut usize),
    /// How to read it, and how to set it.
    Bytes(fn(&Config) -> u64, fn(&mut Config, u64)),
    Switch(fn(&mut Config) -> &mut bool),
}

/// `LISTEN` is after `PORT` and `LISTEN_HOST` so that it wins.
static SETTINGS: &[Setting] = &[
    Setting { name: "PORT", help: "Port on LISTEN_HOST; 0 picks a free one", field: Field::Port },
    Setting {
        name: "LISTEN_HOST",
        help: "The address that PORT binds; 0.0.0.0 or :: for every interface",
        field: Field::Host,
    },
    Setting {
        name: "LISTEN",
        help: "Instead of PORT: HOST:PORT, :PORT for every interface, or unix:PATH; comma-separated",
        field: Field::Addresses,
    },
    Setting {
        name: "TLS_CERT",
        help: "Speak HTTPS with the chain in this PEM file, except on http://HOST:PORT in LISTEN",
        field: Field::Path(|config| &mut config.tls_cert),
    },
    Setting {
        name: "TLS_KEY",
        help: "The PEM file with its key, unless that is in TLS_CERT",
        field: Field::Path(|config| &mut config.tls_key),
    },
    Setting {
        name: "TRUSTED_PROXIES",
        help: "Addresses and CIDR ranges, or unix, that may say who the client is",
        field: Field::Proxies,
    },
    Setting {
        name: "PROXY_PROTOCOL",
        help: "Expect a PROXY protocol header on each connection from TRUSTED_PROXIES",
        field: Field::Switch(|config| &mut config.proxy_protocol),
    },
    Setting {
        name: "DRAIN_DELAY_MS",
        help: "Keep accepting this long after turning not ready; unset, 6 s in Kubernetes",
        field: Field::Delay(|config| &mut config.drain_delay),
    },
    Setting {
        name: "SHUTDOWN_TIMEOUT_MS",
        help: "From the signal to the exit; unset, the drain delay is added in Kubernetes",
        field: Field::Budget(|config| &mut config.shutdown_timeout),
    },
    Setting {
        name: "IDLE_GRACE_MS",
        help: "How long a handshake or request may be on the wire at shutdown",
        field: Field::Delay(|config| &mut config.limits.idle_grace),
    },
    Setting {
        name: "HEADERS_TIMEOUT_MS",
        help: "From connecting, or a later request's first byte, to the end of the head",
        field: Field::Timeout(|config| &mut config.limits.headers_timeout),
    },
    Setting {
        name: "REQUEST_TIMEOUT_MS",
        help: "From the same start to the end of the body; unset, it must keep up 500 bytes a second",
        field: Field::RequestTimeout,
    },
    Setting {
        name: "DEADLINE_MS",
        help: "From the end of a request to the start of its response; then 504",
        field: Field::Timeout(|config| &mut config.limits.deadline),
    },
    Setting {
        name: "WRITE_TIMEOUT_MS",
        help: "Longest time without progress in sending a response",
        field: Field::Timeout(|config| &mut config.limits.write_timeout),
    },
    Setting {
        name: "KEEP_ALIVE_TIMEOUT_MS",
        help: "Idle time between requests",
        field: Field::Timeout(|config| &mut config.limits.keep_alive_timeout),
    },
    Setting {
        name: "MAX_CONNECTIONS",
        help: "At it, a newcomer replaces the longest idle connection, or waits",
        field: Field::Count(|config| &mut config.limits.max_connections),
    },
    Setting {
        name: "MAX_HEAD_BYTES",
        help: "A request's head; 431 above it, or 414 for the target alone",
        field: Field::Bytes(
            |config| config.limits.max_head_bytes,
            |config, bytes| config.limits.max_head_bytes = bytes,
        ),
    },
    Setting {
        name: "MAX_BODY_BYTES",
        help: "A request's body; 413 above it",
        field: Field::Bytes(|config| config.limits.max_body_bytes, Config::set_max_body_bytes),
    },
    Setting {
        name: "MAX_BUFFERED_BYTES",
        help: "Every byte held for clients; 503 at it",
        field: Field::Bytes(
            |config| config.limits.max_buffered_bytes,
            Config::set_max_buffered_bytes,
        ),
    },
    Setting {
        name: "SHED_DELAY_MS",
        help: "Answer 503 while the loop runs this late; 0 is off",
        field: Field::Timeout(|config| &mut config.shed_delay),
    },
    Setting {
        name: "FATAL_TIMEOUT_MS",
        help: "From a fatal error to the exit",
        field: Field::Budget(|config| &mut config.fatal_timeout),
    },
    Setting {
        name: "WATCHDOG",
        help: "End the process if a blocked loop misses the shutdown's deadline; 0 is off",
        field: Field::Switch(|config| &mut config.watchdog),
    },
    Setting { name: "SENTRY_DSN", help: "Where fatal errors are reported", field: Field::Dsn },
    Setting {
        name: "TRACE_FILE",
        help: "Record what the loop does, and write it here as JSON lines",
        field: Field::Path(|config| &mut config.trace_file),
    },
    Setting {
        name: "PID_FILE",
        help: "Holds the pid of the process now serving",
        field: Field::Path(|config| &mut config.pid_file),
    },
    Setting {
        name: "RESTART_TIMEOUT_MS",
        help: "How long a new process, of a hot restart or of run, has to become ready",
        field: Field::Budget(|config| &mut config.restart_timeout),
    },
    Setting {
        name: "REPLACED_TIMEOUT_MS",
        help: "How long the old process, of a hot restart or of run, has to finish its requests",
        field: Field::Budget(|config| &mut config.replaced_timeout),
    },
];

impl Setting {
    /// Its name, such as `DRAIN_DELAY_MS`, which is also its environment variable.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it means, in one line.
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// Whether it is on or off, so that its flag needs no value.
    pub fn is_switch(&self) -> bool {
        matches!(self.field, Field::Switch(_))
    }

    /// Reads a setting that is on or off: `1`, `true`, `on`, `yes` or their opposites, in any
    /// letter case.
    pub fn parse_switch(text: &str) -> Option<bool> {
        match text.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Some(true),
            "0" | "false" | "off" | "no" => Some(false),
            _ => None,
        }
    }

    /// The value of the variable that is `name` with `LASTCALL_` in front, unless that is empty.
    pub fn prefixed_variable(name: &str) -> Option<OsString> {
        variable::prefixed(name)
    }

    /// Its value in [`Config::default`], as one would write it. Empty if it has none.
    pub fn default_value(&self) -> String {
        let config = &mut Config::default();
        match self.field {
            Field::Port => config.listen.rsplit(':').take(1).collect(),
            Field::Host => DEFAULT_HOST.into(),
            Field::Addresses
            | Field::Dsn
            | Field::Path(_)
            | Field::Proxies
            | Field::RequestTimeout => String::new(),
            Field::Delay(field) | Field::Budget(field) => field(config).as_millis().to_string(),
            Field::Timeout(field) => field(config).unwrap_or_default().as_millis().to_string(),
            Field::Count(field) => field(config).to_string(),
            Field::Bytes(get, _) => get(config).to_string(),
            Field::Switch(field) => u8::from(*field(config)).to_string(),
        }
    }
}

impl Field {
    fn accepts(&self) -> &'static str {
        match self {
            Field::Port => "a port from 0 to 65535",
            Field::Host => "an IP address or a host name, with no port",
            Field::Addresses => {
                "comma-separated addresses such as 127.0.0.1:3800, :3800 or unix:PATH"
            }
            Field::Dsn => "a DSN",
            Field::Path(_) => "a path",
            Field::Proxies => "addresses and ranges",
            Field::Delay(_) => "milliseconds, or a time such as 1.5s",
            Field::Budget(_) => "milliseconds above 0, or a time such as 1.5s",
            Field::Timeout(_) | Field::RequestTimeout => {
                "milliseconds, a time such as 1.5s, or 0 for none"
            }
            Field::Count(_) => "a whole number above 0",
            Field::Bytes(..) => "a number of bytes above 0, or a size such as 10MB",
            Field::Switch(_) => "1 or 0",
        }
    }

    fn error(&self, name: &str, value: &str) -> ConfigError {
        let exact = match self {
            // It holds a secret, so it is not quoted.
            Field::Dsn => value
                .parse::<Dsn>()
                .err()
                .map(|why| ConfigError(format!("{name} cannot be used: {why}"))),
            Field::Proxies => value.parse::<TrustedProxies>().err(),
            _ => None,
        };
        exact.unwrap_or_else(|| ConfigError::new(name, value, self.accepts()))
    }

    /// `None` if it does not accept `text`.
    fn store(&self, config: &mut Config, text: &str) -> Option<()> {
        let number = match self {
            Field::Delay(_) | Field::Budget(_) | Field::Timeout(_) | Field::RequestTimeout => {
                units::milliseconds(text)
            }
            Field::Bytes(..) => units::bytes(text),
            _ => decimal(text.as_bytes()),
        };
        let positive = number.filter(|&number| number > 0);
        let timeout = number.map(|_| positive.map(Duration::from_millis));
        match self {
            Field::Port => config.set_port(u16::try_from(number?).ok()?),
            Field::Host => config.set_host(text)?,
            Field::Addresses => {
                config.listen = address::are_well_formed(text).then_some(text)?.into()
            }
            Field::Dsn => {
                config.sentry_dsn = match text {
                    "" => None,
                    _ => Some(text.parse().ok()?),
                }
            }
            Field::Path(field) => *field(config) = (!text.is_empty()).then(|| text.into()),
            Field::Proxies => {
                config.trusted_proxies = text.parse::<TrustedProxies>().map(|_| text.into()).ok()?
            }
            Field::Delay(field) => *field(config) = Duration::from_millis(number?),
            Field::Budget(field) => *field(config) = Duration::from_millis(positive?),
            Field::Timeout(field) => *field(config) = timeout?,
            Field::RequestTimeout => {
                (config.limits.request_timeout, config.limits.min_body_rate) = (timeout?, None)
            }
            Field::Count(field) => *field(config) = usize::try_from(positive?).ok()?,
            Field::Bytes(_, set) => set(config, positive?),
            Field::Switch(field) => *field(config) = Setting::parse_switch(text)?,
        }
        Some(())
    }
}

impl Config {
    /// The defaults, changed by those of the [settings](Self::settings) that the environment has.
    pub fn from_env() -> Result<Config, ConfigError> {
        Config::default().with_env()
    }

    /// This configuration, changed by those of the [settings](Self::settings) that the environment
    /// has. `LASTCALL_PORT` wins over `PORT`, and so on. An empty variable counts as absent.
    pub fn with_env(mut self) -> Result<Config, ConfigError> {
        let mut names = Vec::from_iter(SETTINGS.iter().map(Setting::name));
        // The prefixed ones last, so that `LASTCALL_PORT` wins over a bare `LISTEN` as well.
        names.sort_by_key(|name| variable::prefixed(name).is_some());
        for name in names {
            if let Some(value) = variable::either(name) {
                self.set(name, &value.to_string_lossy())?;
            }
        }
        Ok(self)
    }

    /// Every setting that [`set`](Self::set) and [`from_env`](Self::from_env) know.
    pub fn settings() -> &'static [Setting] {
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
        let setting = SETTINGS.iter().find(|setting| setting.name.eq_ignore_ascii_case(name));
        let Setting { name, field, .. } =
            setting.ok_or_else(|| ConfigError(format!("there is no setting called {name}")))?;
        field.store(self, value.trim()).ok_or_else(|| field.error(name, value))?;
        self.derived.chosen.insert(name);
        Ok(())
    }
}
