//! Flags and environment variables. Each setting is both, and the flag wins.

use std::env;
use std::error::Error;
use std::ffi::OsString;

use lastcall::files::Files;
use lastcall::logging::Format;
use lastcall::{Config, ConfigError, Setting};

pub const VERSION: &str = concat!("lastcall ", env!("CARGO_PKG_VERSION"));

const INTRODUCTION: &str = "\
A single-threaded HTTP/1.1 server whose shutdown drops no request.

Usage: lastcall [--SETTING VALUE]...
       lastcall probe [PATH or URL] [--SETTING VALUE]...

probe asks a running server for /readyz, at the address that PORT or LISTEN
gives. It exits 0 for a status from 200 to 399 within 3 s, and otherwise 1.
With TLS_CERT it speaks HTTPS, and checks the certificate only for a whole URL.

Each setting is a flag and an environment variable: --drain-delay-ms is
DRAIN_DELAY_MS. The flag wins. A timeout of 0 is off, except the shutdown's,
the fatal one and the restart's.
";

const CONCLUSION: &str = "
  -h, --help
  -V, --version

Routes: /readyz, /livez, /metrics, /, /slow?ms=N, POST /echo, /bytes?n=N, /events
Stop it with SIGTERM, SIGQUIT, SIGHUP or Ctrl-C; a second Ctrl-C forces the exit.
With TLS_CERT, SIGHUP reloads the certificate instead.
SIGUSR1 logs what is in flight.
SIGUSR2 replaces it with the executable now on disk, and refuses no client.
Exit codes: 0 nothing was cut short, 1 forced exit or failure, 2 bad usage.
";

pub enum Command {
    Serve(Box<Options>),
    Probe { target: String, config: Box<Config> },
    Help,
    Version,
}

#[derive(Default)]
pub struct Options {
    pub config: Config,
    pub log_filter: String,
    pub log_format: Format,
    pub logs_requests: bool,
    pub faults: bool,
    pub root: Option<Files>,
    pub sendfile: Option<bool>,
}

/// A setting that the library does not have.
struct OwnSetting {
    name: &'static str,
    default: &'static str,
    help: &'static str,
    accepts: &'static str,
    store: fn(&mut Options, &str) -> Option<()>,
}

static OWN_SETTINGS: &[OwnSetting] = &[
    OwnSetting {
        name: "ROOT",
        default: "",
        help: "Serve this folder in place of the demo routes",
        accepts: "the path of a folder that exists",
        store: |options, text| Files::folder(text).ok().map(|files| options.root = Some(files)),
    },
    OwnSetting {
        name: "SENDFILE",
        default: "",
        help: "1 sends ROOT's files with no copy, if none changes in place; unset, only a read-only mount's",
        accepts: "1 or 0",
        store: |options, text| Setting::parse_switch(text).map(|on| options.sendfile = Some(on)),
    },
    OwnSetting {
        name: "RUST_LOG",
        default: "info",
        help: "What to log on stderr: off, error, warn, info or debug",
        accepts: "a level such as info, or filters such as warn,lastcall::lifecycle=info",
        store: |options, text| {
            crate::logging::is_filter(text).then(|| options.log_filter = text.into())
        },
    },
    OwnSetting {
        name: "LOG_FORMAT",
        default: "text",
        help: "How log lines look: text or json",
        accepts: "text or json",
        store: |options, text| text.parse().ok().map(|format| options.log_format = format),
    },
    OwnSetting {
        name: "ACCESS_LOG",
        default: "0",
        help: "1 logs a line for each request, whatever RUST_LOG says",
        accepts: "1 or 0",
        store: |options, text| Setting::parse_switch(text).map(|on| options.logs_requests = on),
    },
    OwnSetting {
        name: "FAULTS",
        default: "0",
        help: "1 mounts /panic and /block?ms=N, with which any client can stop the process",
        accepts: "1 or 0",
        store: |options, text| Setting::parse_switch(text).map(|on| options.faults = on),
    },
];

/// The name, default and help of every setting.
fn settings() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    let library = Config::settings().iter().map(|it| (it.name(), it.default_value(), it.help()));
    library.chain(OWN_SETTINGS.iter().map(|it| (it.name, it.default.into(), it.help)))
}

fn flag_of(name: &str) -> String {
    format!("--{}", name.to_ascii_lowercase().replace('_', "-"))
}

pub fn help() -> String {
    let mut text = INTRODUCTION.to_owned();
    for (name, default, help) in settings() {
        let default = if default.is_empty() { default } else { format!(" [default: {default}]") };
        text += &format!("\n  {}, {name}{default}\n      {help}", flag_of(name));
    }
    text + CONCLUSION
}

pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Command, Box<dyn Error>> {
    let mut arguments =
        arguments.map(|argument| argument.to_string_lossy().into_owned()).peekable();
    let is_probe = arguments.next_if(|first| first.eq_ignore_ascii_case("probe")).is_some();
    let mut target = None;
    let mut flags = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "-h" | "--help" => return Ok(Command::Help),
            "-V" | "--version" => return Ok(Command::Version),
            _ if is_probe && target.is_none() && !argument.starts_with('-') => {
                target = Some(argument)
            }
            _ => flags.push(read_flag(&argument, &mut arguments)?),
        }
    }
    let options = Options::gather(&flags)?;
    if is_probe {
        let target = target.unwrap_or_else(|| crate::probe::DEFAULT_TARGET.into());
        return Ok(Command::Probe { target, config: Box::new(options.config) });
    }
    Ok(Command::Serve(Box::new(options)))
}

/// Takes `--name value` or `--name=value`.
fn read_flag(
    argument: &str,
    rest: &mut impl Iterator<Item = String>,
) -> Result<(&'static str, String), String> {
    let (flag, attached) = argument.split_once('=').unzip();
    let flag = flag.unwrap_or(argument);
    let is_flag = |name: &&str| flag_of(name).eq_ignore_ascii_case(&flag.replace('_', "-"));
    let name = settings().map(|(name, ..)| name).find(is_flag);
    let name = name.ok_or_else(|| format!("there is no option {flag:?}; see lastcall --help"))?;
    let value = attached.map(String::from).or_else(|| rest.next());
    Ok((name, value.ok_or_else(|| format!("{flag} needs a value"))?))
}

impl Options {
    /// All variables go in before any flag, so `--port` wins over `LISTEN` as well.
    fn gather(flags: &[(&str, String)]) -> Result<Options, ConfigError> {
        let flag = |name| flags.iter().rfind(|(given, _)| *given == name).map(|(_, value)| value);
        let mut options = Options::default();
        for setting in OWN_SETTINGS.iter().filter(|setting| !setting.default.is_empty()) {
            options.set(setting.name, setting.default)?;
        }
        for (name, ..) in settings().filter(|(name, ..)| flag(*name).is_none()) {
            if let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) {
                options.set(name, &value.to_string_lossy())?;
            }
        }
        for (name, value) in settings().filter_map(|(name, ..)| Some((name, flag(name)?))) {
            options.set(name, value)?;
        }
        options.config.check()?;
        if let Some(is_on) = options.sendfile {
            options.root = options.root.map(|files| files.sendfile(is_on));
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), ConfigError> {
        match OWN_SETTINGS.iter().find(|setting| setting.name == name) {
            Some(own) => (own.store)(self, value.trim())
                .ok_or_else(|| ConfigError::new(name, value, own.accepts)),
            None => self.config.set(name, value),
        }
    }
}
