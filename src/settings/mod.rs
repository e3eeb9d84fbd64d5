//! Tables of settings. A row gives a value its variable, its flag and its line of `--help`.
//!
//! [`Config::settings`](crate::Config::settings) is such a table. A program can add rows of its own:
//!
//! ```
//! use lastcall::Config;
//! use lastcall::settings::{Group, Setting};
//!
//! #[derive(Default)]
//! struct Options {
//!     config: Config,
//!     is_quiet: bool,
//! }
//!
//! let quiet = Setting::switch(Group::Observing, "QUIET", "Say less", |options: &mut Options, on| {
//!     options.is_quiet = on;
//! });
//! let mut table = vec![quiet];
//! table.extend(Config::settings().iter().map(|it| it.within(|all: &mut Options| &mut all.config)));
//!
//! let mut options = Options::default();
//! table[0].set(&mut options, "yes")?;
//! assert!(options.is_quiet);
//! # Ok::<(), lastcall::ConfigError>(())
//! ```

mod units;
mod value;
pub(crate) mod variable;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::Arc;

pub use value::Value;

use crate::ConfigError;

/// A part of a `T` that can be set by name.
pub struct Setting<T> {
    about: About,
    store: Store<T>,
}

enum Store<T> {
    /// A table of these is plain data, which takes no code to build.
    Function(fn(&mut T, Value) -> Stored),
    Closure(Arc<Closure<T>>),
}

type Closure<T> = dyn Fn(&mut T, Value) -> Stored + Send + Sync;
type Stored = Result<(), ConfigError>;

#[derive(Clone, Copy, Debug)]
struct About {
    group: Group,
    name: &'static str,
    help: &'static str,
    default: &'static str,
    is_switch: bool,
}

/// The headings of `--help`, in their order. Each displays as its title.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Group {
    /// What most people set.
    Everyday,
    /// Serving a folder.
    Files,
    /// Running an application.
    Run,
    /// HTTPS and proxies.
    Network,
    /// Stopping and restarting.
    Stopping,
    /// Timeouts and limits.
    Limits,
    /// Logs and diagnosis.
    Observing,
}

impl<T: 'static> Setting<T> {
    /// `store` reads a value and puts it in its place. For a bad one it must change nothing.
    pub fn new(
        group: Group,
        name: &'static str,
        help: &'static str,
        store: impl Fn(&mut T, Value) -> Result<(), ConfigError> + Send + Sync + 'static,
    ) -> Setting<T> {
        let about = About { group, name, help, default: "", is_switch: false };
        Setting { about, store: Store::Closure(Arc::new(store)) }
    }

    /// Like [`new`](Self::new), for a constant table. Go on with [`means`](Self::means).
    pub(crate) const fn plain(
        group: Group,
        name: &'static str,
        default: &'static str,
        store: fn(&mut T, Value) -> Stored,
    ) -> Setting<T> {
        let about = About { group, name, help: "", default, is_switch: false };
        Setting { about, store: Store::Function(store) }
    }

    pub(crate) const fn means(mut self, help: &'static str) -> Setting<T> {
        self.about.help = help;
        self
    }

    pub(crate) const fn on_or_off(mut self) -> Setting<T> {
        self.about.is_switch = true;
        self
    }

    /// A setting that is on or off, and by default off.
    pub fn switch(
        group: Group,
        name: &'static str,
        help: &'static str,
        store: impl Fn(&mut T, bool) + Send + Sync + 'static,
    ) -> Setting<T> {
        let store = move |target: &mut T, value: Value| value.switch().map(|on| store(target, on));
        Setting::new(group, name, help, store).by_default("0").on_or_off()
    }

    /// Says what the value is when nobody sets it, as one would write that.
    #[must_use]
    pub fn by_default(mut self, value: &'static str) -> Setting<T> {
        self.about.default = value;
        self
    }

    /// The same setting, for a table of the larger type whose `part` it sets.
    pub fn within<U: 'static>(&self, part: fn(&mut U) -> &mut T) -> Setting<U> {
        let store: Arc<Closure<T>> = match &self.store {
            Store::Function(store) => Arc::new(*store),
            Store::Closure(store) => store.clone(),
        };
        let store = Store::Closure(Arc::new(move |whole, value| store(part(whole), value)));
        Setting { about: self.about, store }
    }

    /// Sets it in `target`.
    ///
    /// # Errors
    /// If it does not accept `value`.
    pub fn set(&self, target: &mut T, value: impl AsRef<OsStr>) -> Result<(), ConfigError> {
        let value = Value::new(self.name(), &value);
        match &self.store {
            Store::Function(store) => store(target, value),
            Store::Closure(store) => store(target, value),
        }
    }

    /// Its name, such as `DRAIN_DELAY_MS`, which is also its environment variable.
    pub fn name(&self) -> &'static str {
        self.about.name
    }

    /// The heading that it comes under.
    pub fn group(&self) -> Group {
        self.about.group
    }

    /// What it means, in one line.
    pub fn help(&self) -> &'static str {
        self.about.help
    }

    /// Its default, as one would write it. Empty if it has none.
    pub fn default_value(&self) -> &'static str {
        self.about.default
    }

    /// Whether it is on or off, so that its flag needs no value.
    pub fn is_switch(&self) -> bool {
        self.about.is_switch
    }

    /// The value of the variable that is its name with `LASTCALL_` in front, unless that is empty.
    pub fn prefixed_variable(&self) -> Option<OsString> {
        variable::prefixed(self.name())
    }
}

impl<T> fmt::Debug for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Setting").field(&self.about).finish()
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Group::Everyday => "Everyday",
            Group::Files => "Serving a folder",
            Group::Run => "Running an application",
            Group::Network => "HTTPS and proxies",
            Group::Stopping => "Stopping and restarting",
            Group::Limits => "Timeouts and limits",
            Group::Observing => "Logs and diagnosis",
        })
    }
}
