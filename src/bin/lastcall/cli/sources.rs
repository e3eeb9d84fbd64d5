//! Where a setting's value comes from: a flag, the variable `LASTCALL_NAME`, or the bare `NAME`.
//!
//! A bare name may be in the environment for another program, so not every one is read.

use std::env;
use std::ffi::{OsStr, OsString};

use super::arguments::{Action, Arguments};
use super::settings::{
    LISTS, SETTINGS, STATUS_LISTEN, Setting, has_bare_variable, named, prefixed_name,
};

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
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    BareVariable,
    PrefixedVariable,
    Flag,
}

/// The value of a setting, or one of a list's.
pub struct Value {
    pub setting: &'static Setting,
    pub source: Source,
    pub text: OsString,
}

#[derive(Default)]
pub struct Given {
    /// In the order in which to set them. What wins comes last, so that `--port` wins over the
    /// variable `LISTEN` as well.
    pub values: Vec<Value>,
    /// The settings that have only a bare variable, which was not read.
    pub passed_over: Vec<&'static Setting>,
}

impl Given {
    pub fn read(arguments: &Arguments) -> Given {
        let (mut by_source, mut passed_over) = <([Vec<Value>; 3], Vec<_>)>::default();
        let variables = Vec::from_iter(env::vars_os().filter_map(|(name, _)| setting_of(&name)));
        for setting in SETTINGS.iter() {
            let mut values = from_flags(setting, arguments);
            if values.is_empty() && variables.contains(&setting.name()) {
                values.extend(from_environment(setting, arguments.action));
                if values.is_empty() && variable(setting.name()).is_some() {
                    passed_over.push(setting);
                }
            }
            values.into_iter().for_each(|value| by_source[value.source as usize].push(value));
        }
        Given { values: by_source.into_iter().flatten().collect(), passed_over }
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.iter().any(|value| value.setting.name() == name)
    }

    pub fn has_flag(&self, name: &str) -> bool {
        self.values.iter().any(|it| it.setting.name() == name && it.source == Source::Flag)
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        let index = self.values.iter().position(|value| value.setting.name() == name)?;
        Some(self.values.remove(index))
    }

    /// The name of the first setting that `fits`.
    pub fn first(&self, fits: fn(&Setting) -> bool) -> Option<&'static str> {
        self.values.iter().map(|value| value.setting).find(|&it| fits(it)).map(Setting::name)
    }
}

fn from_flags(setting: &'static Setting, arguments: &Arguments) -> Vec<Value> {
    let mut values = Vec::new();
    for flag in arguments.flags.iter().filter(|flag| flag.setting.name() == setting.name()) {
        if !LISTS.contains(&setting.name()) {
            values.clear();
        }
        values.push(Value { setting, source: Source::Flag, text: flag.value.clone() });
    }
    values
}

/// Few settings have a variable, so it is quicker to begin from those than to look for each.
fn setting_of(variable: &OsStr) -> Option<&'static str> {
    let name = variable.to_str()?;
    named(name.strip_prefix("LASTCALL_").unwrap_or(name)).map(Setting::name)
}

fn from_environment(setting: &'static Setting, action: Action) -> Option<Value> {
    let name = setting.name();
    let reads_bare = match action {
        Action::Serve => has_bare_variable(setting),
        Action::Run => name == "PORT" || OURS_UNDER_RUN.contains(&name),
        _ if FOR_A_PROBE.contains(&name) => true,
        _ => return None,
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
