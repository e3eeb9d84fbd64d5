//! The service's own settings, and the bound on each wait.

use std::env;
use std::time::Duration;

use lastcall::pool::PoolLimits;
use lastcall::settings::Value;
use lastcall::{Config, ConfigError};

const DEFAULT_LEASE: Duration = Duration::from_secs(15);
const LEASE_RANGE_MS: std::ops::RangeInclusive<u64> = 100..=3_600_000;
/// What the bounds are shares of when requests have no deadline.
const BUDGET_WITHOUT_DEADLINE: Duration = Duration::from_secs(5);

pub struct Settings {
    pub postgres: postgres::Config,
    pub redis: redis::Client,
    /// How long a silent relay or worker keeps what it has claimed.
    pub lease: Duration,
    pub bounds: Bounds,
    pub logs_requests: bool,
}

impl Settings {
    pub fn from_env(config: &Config) -> Result<Settings, ConfigError> {
        Ok(Settings {
            postgres: url("DATABASE_URL", "postgres://user:password@host/database", |url| {
                url.parse().ok()
            })?,
            redis: url("REDIS_URL", "redis://:password@host", redis_client)?,
            lease: lease()?,
            bounds: Bounds::within(config.limits.deadline.unwrap_or(BUDGET_WITHOUT_DEADLINE)),
            logs_requests: switch("ACCESS_LOG")?,
        })
    }
}

/// Shares of the request's deadline, so that they fit inside it whatever it is set to.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// Waiting for a pool's thread.
    pub acquire: Duration,
    /// Connecting to either server.
    pub connect: Duration,
    /// One SQL statement, as PostgreSQL enforces it.
    pub statement: Duration,
    /// A whole transaction, connecting included, as this process enforces it.
    pub transaction: Duration,
    /// One Redis command.
    pub command: Duration,
}

impl Bounds {
    /// A request waits for a thread and then for one transaction, which leaves a fifth to spare.
    fn within(deadline: Duration) -> Bounds {
        let fifth = (deadline / 5).max(Duration::from_millis(1));
        Bounds {
            acquire: fifth,
            connect: fifth,
            statement: fifth * 2,
            transaction: fifth * 3,
            command: fifth,
        }
    }

    pub fn pool_of(&self, threads: usize) -> PoolLimits {
        let mut limits = PoolLimits::default();
        limits.threads = threads;
        limits.max_waiting = 256;
        (limits.wait_timeout, limits.abortable_wait_timeout) = (self.acquire, self.acquire);
        limits
    }
}

/// `name`'s value, unless it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn url<T>(name: &str, form: &str, parse: fn(&str) -> Option<T>) -> Result<T, ConfigError> {
    let error = |shown| ConfigError::new(name, shown, &format!("a URL such as {form}"));
    // A bad one is not repeated in the log, as it may hold a password.
    parse(&variable(name).ok_or_else(|| error(""))?).ok_or_else(|| error("(hidden)"))
}

fn redis_client(url: &str) -> Option<redis::Client> {
    let info: redis::ConnectionInfo = url.parse().ok()?;
    // Naming the library takes two more replies, and each would wait out the connect timeout.
    let quiet = info.redis_settings().clone().set_skip_set_lib_name();
    redis::Client::open(info.set_redis_settings(quiet)).ok()
}

fn lease() -> Result<Duration, ConfigError> {
    let Some(text) = variable("LEASE_MS") else { return Ok(DEFAULT_LEASE) };
    let millis = text.parse().ok().filter(|millis| LEASE_RANGE_MS.contains(millis));
    let accepts = || format!("{} to {} milliseconds", LEASE_RANGE_MS.start(), LEASE_RANGE_MS.end());
    millis.map(Duration::from_millis).ok_or_else(|| ConfigError::new("LEASE_MS", &text, &accepts()))
}

fn switch(name: &str) -> Result<bool, ConfigError> {
    variable(name).map_or(Ok(false), |text| Value::new(name, &text).switch())
}
