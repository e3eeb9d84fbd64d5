//! Where a setting's value comes from: a flag, the variable `LASTCALL_NAME`, or the bare `NAME`.
//!
//! A bare name may be in the environment for another program, so not every one is read.

use std::env;
use std::ffi::OsString;

use super::arguments::Flag;
use super::settings::{LISTS, SETTINGS, STATUS_LISTEN, Setting, has_bare_variable, prefixed_name};

/// Under `run` the environment is the application's, but for these and `PORT`. An application that
/// acted on them would take our address or our files, or expect TLS or a PROXY header from us.
const OURS_UNDER_RUN: [&str; 9] = [
    "LISTEN",
    "LISTEN_HOST",
    STATUS_LISTEN,
    "TLS_CERT",
    "TLS_KEY",
    "PROXY_PROTOCOL",
    "PID_FILE",
    "TRACE_FILE",
    "DRAIN_DELAY_MS",
];

/// They say where the server is and how to speak to it. A probe may run in an application's
/// environment, so it reads no other variable.
const FOR_A_PROBE: [&str; 7] = [
    "PORT",
    "LISTEN",
    "LISTEN_HOST",
    STATUS_LISTEN,
    "TLS_CERT",
    "PROXY_PROTOCOL",
    "TRUSTED_PROXIES",
];

/// Each wins over those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    BareVariable,
    PrefixedVariable,
    Flag,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Serve,
    Run,
    Probe,
}

/// The value of a setting, or one of a list's.
pub struct Value {
    pub setting: &'static Setting,
    pub source: Source,
    pub text: OsString,
}

/// All that was given, in the order in which to set it. What wins comes last, so that `--port`
/// wins over the variable `LISTEN` as well.
pub struct Given(pub Vec<Value>);

impl Given {
    pub fn read(flags: &[Flag], mode: Mode) -> Given {
        let mut by_source = [(); 3].map(|()| Vec::new());
        for value in SETTINGS.iter().flat_map(|it| values_of(it, flags, mode)) {
            by_source[value.source as usize].push(value);
        }
        Given(by_source.into_iter().flatten().collect())
    }

    pub fn source_of(&self, name: &str) -> Option<Source> {
        self.0.iter().find(|value| value.setting.name() == name).map(|value| value.source)
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.0.iter().position(|value| value.setting.name() == name)?;
        Some(self.0.remove(index))
    }

    /// The name of the first setting that `fits`.
    pub fn first(&self, fits: fn(&Setting) -> bool) -> Option<&'static str> {
        self.0.iter().map(|value| value.setting).find(|&it| fits(it)).map(Setting::name)
    }

    /// The settings that have only a bare variable, which was not read.
    pub fn passed_over(&self) -> impl Iterator<Item = &'static Setting> {
        SETTINGS
            .iter()
            .filter(|it| self.source_of(it.name()).is_none() && variable(it.name()).is_some())
    }
}

fn values_of(setting: &'static Setting, flags: &[Flag], mode: Mode) -> Vec<Value> {
    let flags = flags.iter().filter(|flag| flag.setting.name() == setting.name());
    let as_value = |flag: &Flag| Value { setting, source: Source::Flag, text: flag.value.clone() };
    let mut values = Vec::from_iter(flags.map(as_value));
    if values.is_empty() {
        values.extend(from_environment(setting, mode));
    } else if !LISTS.contains(&setting.name()) {
        values.drain(..values.len() - 1);
    }
    values
}

fn from_environment(setting: &'static Setting, mode: Mode) -> Option<Value> {
    let name = setting.name();
    let reads_bare = match mode {
        Mode::Serve => has_bare_variable(setting),
        Mode::Run => name == "PORT" || OURS_UNDER_RUN.contains(&name),
        Mode::Probe if FOR_A_PROBE.contains(&name) => true,
        Mode::Probe => return None,
    };
    let (source, text) = match setting.prefixed_variable() {
        Some(text) => (Source::PrefixedVariable, text),
        None => (Source::BareVariable, variable(name).filter(|_| reads_bare)?),
    };
    Some(Value { setting, source, text })
}

/// What `run` takes out of the application's environment. The lifecycle has taken systemd's.
pub fn our_variables() -> impl Iterator<Item = String> {
    SETTINGS.iter().map(prefixed_name).chain(OURS_UNDER_RUN.map(String::from))
}

/// An empty variable counts as absent.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
