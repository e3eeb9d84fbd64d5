//! The settings that every lifecycle has. Its features add theirs.

use std::sync::LazyLock;

use super::config::DEFAULT_HOST;
use super::{Config, features};
use crate::ConfigError;
use crate::proto::syntax::decimal;
use crate::settings::Group::{Everyday, Limits, Stopping};
use crate::settings::{Setting, variable};
use crate::sockets::address;

type Row = Setting<Config>;

static SETTINGS: LazyLock<Vec<Row>> =
    LazyLock::new(|| own_settings().into_iter().chain(features::settings()).collect());

/// `LISTEN` is after `PORT` and `LISTEN_HOST` so that it wins.
fn own_settings() -> Vec<Row> {
    vec![
        Row::new(Everyday, "PORT", "Port on LISTEN_HOST; 0 picks a free one", |config, value| {
            value.parse("a port from 0 to 65535", whole_number).map(|it| config.set_port(it))
        })
        .by_default("3800"),
        Row::new(
            Everyday,
            "LISTEN_HOST",
            "The address that PORT binds; 0.0.0.0 or :: for every interface",
            |config, value| {
                value.parse("an IP address or a host name, with no port", |it| config.set_host(it))
            },
        )
        .by_default(DEFAULT_HOST),
        Row::new(
            Everyday,
            "LISTEN",
            "Instead of PORT: HOST:PORT, :PORT for every interface, or unix:PATH; comma-separated",
            |config, value| {
                let accepts =
                    "comma-separated addresses such as 127.0.0.1:3800, :3800 or unix:PATH";
                value.parse(accepts, |it| {
                    address::are_well_formed(it).then(|| config.listen = it.into())
                })
            },
        ),
        Row::new(
            Stopping,
            "DRAIN_DELAY_MS",
            "Keep accepting this long after turning not ready; unset, 6 s in Kubernetes",
            |config, value| value.delay().map(|it| config.set_drain_delay(it)),
        )
        .by_default("0"),
        Row::new(
            Stopping,
            "SHUTDOWN_TIMEOUT_MS",
            "From the signal to the exit; unset, the drain delay is added in Kubernetes",
            |config, value| value.budget().map(|it| config.set_shutdown_timeout(it)),
        )
        .by_default("8000"),
        Row::new(
            Stopping,
            "IDLE_GRACE_MS",
            "How long a handshake or request may be on the wire at shutdown",
            |config, value| value.delay().map(|it| config.limits.idle_grace = it),
        )
        .by_default("250"),
        Row::new(
            Limits,
            "HEADERS_TIMEOUT_MS",
            "From connecting, or a later request's first byte, to the end of the head",
            |config, value| value.timeout().map(|it| config.limits.headers_timeout = it),
        )
        .by_default("10000"),
        Row::new(
            Limits,
            "REQUEST_TIMEOUT_MS",
            "From the same start to the end of the body; unset, it must keep up 500 bytes a second",
            |config, value| {
                // It replaces the minimum rate, even when it is 0.
                (config.limits.request_timeout, config.limits.min_body_rate) =
                    (value.timeout()?, None);
                Ok(())
            },
        ),
        Row::new(
            Limits,
            "DEADLINE_MS",
            "From the end of a request to the start of its response; then 504",
            |config, value| value.timeout().map(|it| config.limits.deadline = it),
        )
        .by_default("5000"),
        Row::new(
            Limits,
            "WRITE_TIMEOUT_MS",
            "Longest time without progress in sending a response",
            |config, value| value.timeout().map(|it| config.limits.write_timeout = it),
        )
        .by_default("30000"),
        Row::new(Limits, "KEEP_ALIVE_TIMEOUT_MS", "Idle time between requests", |config, value| {
            value.timeout().map(|it| config.limits.keep_alive_timeout = it)
        })
        .by_default("75000"),
        Row::new(
            Limits,
            "MAX_CONNECTIONS",
            "At it, a newcomer replaces the longest idle connection, or waits",
            |config, value| {
                let above_zero = |text: &str| whole_number(text).filter(|&it| it > 0);
                value
                    .parse("a whole number above 0", above_zero)
                    .map(|it| config.limits.max_connections = it)
            },
        )
        .by_default("16384"),
        Row::new(
            Limits,
            "MAX_HEAD_BYTES",
            "A request's head; 431 above it, or 414 for the target alone",
            |config, value| value.bytes().map(|it| config.limits.max_head_bytes = it),
        )
        .by_default("32768"),
        Row::new(Limits, "MAX_BODY_BYTES", "A request's body; 413 above it", |config, value| {
            value.bytes().map(|it| config.set_max_body_bytes(it))
        })
        .by_default("8388608"),
        Row::new(
            Limits,
            "MAX_BUFFERED_BYTES",
            "Every byte held for clients; 503 at it",
            |config, value| value.bytes().map(|it| config.set_max_buffered_bytes(it)),
        )
        .by_default("67108864"),
        Row::new(
            Stopping,
            "FATAL_TIMEOUT_MS",
            "From a fatal error to the exit",
            |config, value| value.budget().map(|it| config.fatal_timeout = it),
        )
        .by_default("3000"),
        Row::switch(
            Stopping,
            "WATCHDOG",
            "End the process if a blocked loop misses the shutdown's deadline; 0 is off",
            |config, on| config.watchdog = on,
        )
        .by_default("1"),
        Row::new(
            Stopping,
            "STOP_SIGNAL",
            "A further signal that starts the shutdown, such as WINCH; it then does nothing else",
            |config, value| value.signal().map(|it| config.stop_signal = Some(it)),
        ),
        Setting::path(Stopping, "PID_FILE", "Holds the pid of the process now serving")
            .within(|config| &mut config.pid_file),
    ]
}

fn whole_number<N: TryFrom<u64>>(text: &str) -> Option<N> {
    decimal(text.as_bytes())?.try_into().ok()
}

impl Config {
    /// The defaults, changed by those of the [settings](Self::settings) that the environment has.
    /// `LASTCALL_PORT` wins over `PORT`, and so on. An empty variable counts as absent.
    pub fn from_env() -> Result<Config, ConfigError> {
        let mut config = Config::default();
        let names = SETTINGS.iter().map(Setting::name);
        let (prefixed, bare): (Vec<_>, Vec<_>) =
            names.partition(|name| variable::prefixed(name).is_some());
        // The prefixed ones last, so that `LASTCALL_PORT` wins over a bare `LISTEN` as well.
        for name in bare.into_iter().chain(prefixed) {
            if let Some(value) = variable::either(name) {
                config.set(name, &value.to_string_lossy())?;
            }
        }
        Ok(config)
    }

    /// Every setting that [`set`](Self::set) and [`from_env`](Self::from_env) know.
    pub fn settings() -> &'static [Setting<Config>] {
        &SETTINGS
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
        let setting = SETTINGS.iter().find(|setting| setting.name().eq_ignore_ascii_case(name));
        let setting = setting.ok_or_else(|| features::no_such_setting(name))?;
        setting.set(self, value)
    }
}
