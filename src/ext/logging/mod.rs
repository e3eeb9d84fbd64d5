//! A logger that cannot stop the server, as text or JSON, and an access log.
//!
//! It needs the Cargo [feature](crate#features) `logging`.
//!
//! An ordinary logger waits when stderr's pipe is full, and with it wait the loop, its signals and
//! its deadlines. This one never does. Lines wait in a queue of 1 MiB, which the loop writes when
//! the reader resumes; lines beyond that are dropped, counted, and told of in the log. The queue is
//! flushed before [`Loop::run`](crate::Loop::run) returns, within the shutdown's deadline, or
//! within a second if there is none. For lines after that, call `log::logger().flush()`, which has
//! the same bounds.
//!
//! ```no_run
//! use lastcall::logging::{self, Logger};
//! use lastcall::{Exit, Lifecycle, Router};
//!
//! fn main() -> Exit {
//!     Lifecycle::run(|lp, lifecycle| {
//!         Logger::from_env()?.install()?;
//!         let server = lifecycle.serve(lp, Router::new().get("/", |_, _, res| res.text("ok\n")))?;
//!         server.on_complete(lp, logging::access_log);
//!         Ok(())
//!     })
//! }
//! ```

mod access;
mod backlog;
mod format;
mod request_id;
mod stderr;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::panic::PanicHookInfo;
use std::sync::OnceLock;
use std::{fmt, io, thread};

pub use access::access_log;
use backlog::Priority;
pub use format::Format;
use log::{Level, LevelFilter, Log, Metadata, Record};
pub use request_id::request_id;

use crate::ConfigError;
use crate::event_loop::exit::describe_panic;
use crate::settings::variable;
pub use crate::util::{JsonString, Timestamp};

/// Set when a [`Logger`] is installed.
static FORMAT: OnceLock<Format> = OnceLock::new();

type Filter = Box<dyn Fn(&Metadata) -> bool + Send + Sync>;

/// Writes the [`log`] crate's records to stderr without ever waiting for it. By default it writes
/// text, from `info` up.
#[must_use = "a logger does nothing until it is installed"]
pub struct Logger {
    format: Format,
    level: LevelFilter,
    filter: Option<Filter>,
}

impl Default for Logger {
    fn default() -> Logger {
        Logger { format: Format::Text, level: LevelFilter::Info, filter: None }
    }
}

impl Logger {
    /// The defaults, changed by `LOG_FORMAT`, and by `RUST_LOG` if that is a plain level. With
    /// `LASTCALL_` in front, either name wins over the bare one.
    ///
    /// # Errors
    /// If `LOG_FORMAT` is neither empty, `text` nor `json`.
    pub fn from_env() -> Result<Logger, ConfigError> {
        let read = |name| variable::either(name).unwrap_or_default().to_string_lossy().into_owned();
        let mut logger = Logger::default();
        logger.level = read("RUST_LOG").trim().parse().unwrap_or(logger.level);
        match read("LOG_FORMAT").as_str() {
            "" => Ok(logger),
            format => Ok(logger.format(format.parse()?)),
        }
    }

    /// Sets how lines look.
    pub fn format(self, format: Format) -> Logger {
        Logger { format, ..self }
    }

    /// Sets the most detailed level that is logged.
    pub fn level(self, level: LevelFilter) -> Logger {
        Logger { level, ..self }
    }

    /// Logs only what `filter` accepts, of the records within the [level](Self::level).
    pub fn filter(self, filter: impl Fn(&Metadata) -> bool + Send + Sync + 'static) -> Logger {
        Logger { filter: Some(Box::new(filter)), ..self }
    }

    /// Makes this the process's logger. Do it before the loop runs.
    ///
    /// It also replaces the panic hook, since Rust's own waits for stderr. A panic is then logged
    /// with its location, whatever the level.
    ///
    /// # Errors
    /// If the process has a logger already.
    pub fn install(self) -> io::Result<()> {
        let Logger { format, level, .. } = self;
        log::set_logger(Box::leak(Box::new(Installed(self))))
            .map_err(|_| io::Error::other("the process has a logger already"))?;
        FORMAT.get_or_init(|| format);
        stderr::open(describe_drops);
        log::set_max_level(level);
        std::panic::set_hook(Box::new(log_panic));
        Ok(())
    }
}

impl fmt::Debug for Logger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Logger { format, level, .. } = self;
        f.debug_struct("Logger")
            .field("format", format)
            .field("level", level)
            .finish_non_exhaustive()
    }
}

/// How many lines the [`Logger`] has lost, to a full queue or to a stderr that fails.
pub fn dropped_lines() -> u64 {
    stderr::dropped_lines()
}

/// Private, so that nobody can install the logger without its writer.
struct Installed(Logger);

impl Log for Installed {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let Logger { level, filter, .. } = &self.0;
        metadata.level() <= *level && filter.as_ref().is_none_or(|accepts| accepts(metadata))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let priority =
                if record.level() <= Level::Info { Priority::Normal } else { Priority::Bulk };
            stderr::write(line(record.level(), record.target(), record.args()), priority);
        }
    }

    fn flush(&self) {
        stderr::flush();
    }
}

fn line(level: Level, target: &str, message: &dyn fmt::Display) -> String {
    FORMAT.get().copied().unwrap_or_default().line(level, target, message, &"")
}

/// A line in the logger's format, with no allocation and no lock.
pub(crate) fn write_line(
    to: &mut dyn fmt::Write,
    level: Level,
    target: &str,
    message: &dyn fmt::Display,
) -> fmt::Result {
    FORMAT.get().copied().unwrap_or_default().write(to, level, target, message, &"")
}

fn describe_drops(count: u64) -> String {
    let message = format!("dropped {count} log lines: stderr was full or failing");
    line(Level::Warn, module_path!(), &message)
}

fn log_panic(panic: &PanicHookInfo) {
    let log = |message: &str| {
        stderr::write(line(Level::Error, "lastcall::panic", &message), Priority::Normal);
    };
    let what = describe_panic(panic.payload());
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let thread = thread::current();
    log(&format!("{what} (at {place}, on thread {})", thread.name().unwrap_or("<unnamed>")));

    // Only if `RUST_BACKTRACE` asks for one.
    let backtrace = Backtrace::capture();
    if backtrace.status() == BacktraceStatus::Captured {
        backtrace.to_string().lines().for_each(log);
    }
    // With no loop running to catch it, this panic may be the end of the process.
    stderr::flush();
}
