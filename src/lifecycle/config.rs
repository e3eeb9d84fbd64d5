//! A process's settings, and the checks that they make sense together.

use std::path::PathBuf;
use std::time::Duration;

use crate::settings::variable;
use crate::sockets::address;
use crate::{ConfigError, Limits, ShutdownReason, Signal};

/// Longer than any supervisor waits, and short enough to add to any `Instant`.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);

/// Kubernetes goes on sending a pod new connections until every node has heard that it is stopping.
const KUBERNETES_DRAIN_DELAY: Duration = Duration::from_secs(6);
/// Its SIGKILL comes after 30 s unless the pod asks for more, and the watchdog needs a second.
const KUBERNETES_LONGEST_SHUTDOWN: Duration = Duration::from_secs(28);

pub(super) const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: u16 = 3800;

/// The settings of a [`Lifecycle`](crate::Lifecycle) and of the server that it starts.
///
/// A field that belongs to a capability exists only with that one's [feature](crate#features).
///
/// ```
/// let mut config = lastcall::Config::from_env()?;
/// config.limits.max_body_bytes = 1 << 20;
/// config.set("DRAIN_DELAY_MS", "500")?;
/// # Ok::<(), lastcall::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Comma-separated addresses, as [`Listener::bind`](crate::Listener::bind) takes them.
    /// `127.0.0.1:3800` by default.
    pub listen: String,
    /// A PEM file with a certificate chain. With one, the lifecycle's listeners speak TLS unless
    /// their address has `http://` in front, and SIGHUP reads it again. None by default.
    #[cfg(feature = "tls")]
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with that certificate's key, unless the key is in the same file.
    #[cfg(feature = "tls")]
    pub tls_key: Option<PathBuf>,
    /// Whose word [`serve`](crate::Lifecycle::serve) takes for who the
    /// [client](crate::proxy::RealClient) is, as a [list](crate::proxy::TrustedProxies). Empty by default.
    #[cfg(feature = "proxy")]
    pub trusted_proxies: String,
    /// Whether those proxies begin each connection with a PROXY protocol header. Off by default.
    #[cfg(feature = "proxy")]
    pub proxy_protocol: bool,
    /// The server's timeouts and size limits.
    pub limits: Limits,
    /// How long to go on accepting after turning not ready, while balancers notice. None by
    /// default, but a lifecycle in Kubernetes takes 6 s unless this has been [set](Self::set) or
    /// the cluster cannot reach its address.
    pub drain_delay: Duration,
    /// From the signal to the exit. 8 s by default, which is within Docker's 10 s. In Kubernetes
    /// a lifecycle adds the drain delay to that default.
    pub shutdown_timeout: Duration,
    /// From a fatal error to the exit, if that is sooner. 3 s by default.
    pub fatal_timeout: Duration,
    /// A further signal that starts the shutdown, as SIGTERM does. Whatever else the lifecycle would
    /// do at that signal, such as a reload, it then leaves undone. None by default.
    pub stop_signal: Option<Signal>,
    /// Whether to end the process with `_exit(1)` if a blocked loop misses the shutdown's deadline.
    /// On by default. It takes SIGALRM and the timer behind `alarm`, and ignores a manual clock.
    pub watchdog: bool,
    /// [`Lifecycle::serve`](crate::Lifecycle::serve) answers 503 while the loop runs later than
    /// this. Off by default.
    #[cfg(feature = "overload")]
    pub shed_delay: Option<Duration>,
    /// Where [errors are reported](crate::report). Nowhere by default.
    #[cfg(feature = "report")]
    pub sentry_dsn: Option<crate::report::Dsn>,
    /// Where a [trace](crate::trace) is written as the loop runs. None is recorded by default.
    #[cfg(feature = "trace")]
    pub trace_file: Option<PathBuf>,
    /// A file to keep the pid of the process now serving in. None by default.
    pub pid_file: Option<PathBuf>,
    /// How long the successor of a [hot restart](crate::Lifecycle::enable_hot_restart) has to
    /// become ready. 30 s by default.
    #[cfg(feature = "restart")]
    pub restart_timeout: Duration,
    /// How long a process that has been replaced, as by a hot restart, may take to finish its
    /// requests. No supervisor is waiting for it, so this is an hour by default.
    #[cfg(feature = "restart")]
    pub replaced_timeout: Duration,
    pub(super) derived: Derived,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            listen: format!("{DEFAULT_HOST}:{DEFAULT_PORT}"),
            #[cfg(feature = "tls")]
            tls_cert: None,
            #[cfg(feature = "tls")]
            tls_key: None,
            #[cfg(feature = "proxy")]
            trusted_proxies: String::new(),
            #[cfg(feature = "proxy")]
            proxy_protocol: false,
            limits: Limits::default(),
            drain_delay: Duration::ZERO,
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            fatal_timeout: Duration::from_secs(3),
            stop_signal: None,
            watchdog: true,
            #[cfg(feature = "overload")]
            shed_delay: None,
            #[cfg(feature = "report")]
            sentry_dsn: None,
            #[cfg(feature = "trace")]
            trace_file: None,
            pid_file: None,
            #[cfg(feature = "restart")]
            restart_timeout: Duration::from_secs(30),
            #[cfg(feature = "restart")]
            replaced_timeout: Duration::from_secs(3600),
            derived: Derived {
                host: DEFAULT_HOST.into(),
                port: DEFAULT_PORT,
                default_buffered_bytes: Some(Limits::default().max_buffered_bytes),
                has_chosen_delay: false,
                has_chosen_timeout: false,
            },
        }
    }
}

impl Config {
    /// Checks that the settings make sense together.
    ///
    /// # Errors
    /// If the drain delay would leave no time for the drain.
    pub fn check(&self) -> Result<(), ConfigError> {
        let (drain_delay, timeout) = self.delay_and_timeout();
        check_drain_delay(drain_delay, timeout)
    }

    /// The drain delay and the shutdown's timeout. Kubernetes has other defaults for both.
    pub(super) fn delay_and_timeout(&self) -> (Duration, Duration) {
        let (mut delay, timeout) = (self.drain_delay, self.shutdown_timeout);
        if !is_in_kubernetes() || address::are_all_local(&self.listen) {
            return (delay, timeout);
        }
        let has_timeout = self.derived.has_chosen_timeout || timeout != DEFAULT_SHUTDOWN_TIMEOUT;
        if delay.is_zero() && !self.derived.has_chosen_delay {
            // The requests need their half of a timeout that someone has chosen.
            let most = if has_timeout { timeout / 2 } else { Duration::MAX };
            delay = KUBERNETES_DRAIN_DELAY.min(most);
        }
        let with_delay = timeout.saturating_add(delay).min(KUBERNETES_LONGEST_SHUTDOWN);
        (delay, if has_timeout { timeout } else { with_delay })
    }

    /// Settings that work, but probably not as meant.
    pub(super) fn warnings(&self, drain_share: Duration) -> impl Iterator<Item = &'static str> {
        let Limits { deadline, headers_timeout, .. } = self.limits;
        let request_timeout = self.limits.time_for_request();
        // A server with no limit at all means to stream its bodies.
        let has_body_limit = self.limits.max_body_bytes != u64::MAX;
        let checks = [
            (
                deadline.is_some_and(|it| it.saturating_add(self.drain_delay) > drain_share),
                "DRAIN_DELAY_MS plus DEADLINE_MS is more than SHUTDOWN_TIMEOUT_MS gives the drain, \
                 so one slow request can force the exit",
            ),
            (
                headers_timeout.zip(request_timeout).is_some_and(|(head, whole)| head > whole),
                "HEADERS_TIMEOUT_MS is above REQUEST_TIMEOUT_MS, which also covers the head",
            ),
            (
                has_body_limit && self.limits.max_body_bytes > self.limits.max_buffered_bytes,
                "MAX_BODY_BYTES is above MAX_BUFFERED_BYTES, so a body that large cannot be buffered",
            ),
            (
                is_in_kubernetes() && address::are_all_loopback(&self.listen),
                "Kubernetes cannot reach a loopback address: set LISTEN_HOST to 0.0.0.0",
            ),
        ];
        checks.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
    }

    /// SIGTERM and SIGINT stop the process anyway, each in its own way.
    pub(super) fn further_stop_signal(&self) -> Option<Signal> {
        self.stop_signal.filter(|it| ![Signal::TERM, Signal::INT].contains(it))
    }

    pub(super) fn time_to_shut_down(&self, reason: ShutdownReason) -> Duration {
        let time = match reason {
            ShutdownReason::Fatal => self.shutdown_timeout.min(self.fatal_timeout),
            #[cfg(feature = "restart")]
            ShutdownReason::Handover => self.replaced_timeout,
            _ => self.shutdown_timeout,
        };
        time.min(LONGEST_WAIT)
    }
}

pub(super) fn check_drain_delay(delay: Duration, drain_share: Duration) -> Result<(), ConfigError> {
    if delay < drain_share {
        return Ok(());
    }
    let share = drain_share.as_millis();
    let accepts = format!("less than the {share} ms that SHUTDOWN_TIMEOUT_MS gives the drain");
    Err(ConfigError::new("DRAIN_DELAY_MS", &delay.as_millis().to_string(), &accepts))
}

fn is_in_kubernetes() -> bool {
    variable::bare("KUBERNETES_SERVICE_HOST").is_some()
}

/// What [`Config::set`] remembers for its later calls.
#[derive(Clone, Debug)]
pub(super) struct Derived {
    /// The host for `PORT`, as it goes before the colon.
    pub host: String,
    /// The port for `LISTEN_HOST`.
    pub port: u16,
    /// The default of `MAX_BUFFERED_BYTES` as it now stands, or `None` once that is set.
    pub default_buffered_bytes: Option<u64>,
    /// Whether `DRAIN_DELAY_MS` has been set, if only to its default.
    pub has_chosen_delay: bool,
    /// Likewise for `SHUTDOWN_TIMEOUT_MS`.
    pub has_chosen_timeout: bool,
}

/// Configurations with the same values are equal, however they came by them.
impl PartialEq for Derived {
    fn eq(&self, _: &Derived) -> bool {
        true
    }
}

impl Eq for Derived {}
