//! What the variables and the flags add up to.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{self, PathBuf};

use lastcall::files::Files;
use lastcall::logging::Format;
use lastcall::settings::Group;
use lastcall::{Config, Plan};
use log::Level;

use super::application::Application;
use super::arguments::Flag;
use super::folders::FileSettings;
use super::header::Header;
use super::settings::{
    IMMUTABLE, ROOT, STATUS_LISTEN, Setting, flags, is_for_routes, prefixed_name,
};
use super::sources::{Given, Mode, Source, Value, variable};
use super::suggestion;
use crate::control::Target;

const ADDRESS: [&str; 3] = ["PORT", "LISTEN_HOST", "LISTEN"];
const RUN_EXAMPLE: &str = "lastcall run -- node app.js";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Default)]
pub struct Options {
    pub config: Config,
    pub log_filter: String,
    pub log_format: Format,
    pub logs_requests: bool,
    pub faults: bool,
    pub site: Option<Site>,
    pub application: Application,
    pub status_listen: Option<String>,
    pub redirects_to_https: bool,
    pub(super) file_settings: FileSettings,
    pub(super) headers: Vec<Header>,
    /// About settings that are ignored. They wait here until there is a logger.
    pub remarks: Vec<(Level, String)>,
}

/// The folder to serve.
#[derive(Clone)]
pub struct Site {
    pub path: PathBuf,
    pub files: Files,
}

impl Options {
    fn new() -> Options {
        Options { log_filter: "info".into(), ..Options::default() }
    }

    /// `folder` is the one that was given with no flag.
    pub(super) fn gather(flags: &[Flag], folder: Option<&OsStr>) -> Outcome<Options> {
        let mut given = Given::read(flags, Mode::Serve);
        if let Some(name) = given.first(|it| it.group() == Group::Run) {
            return Err(format!("{name} needs an application, as in `{RUN_EXAMPLE}`").into());
        }
        let mut options = Options::new();
        if let Some(folder) = folder {
            if let Some(Value { source: Source::Flag, text, .. }) = given.take(ROOT) {
                return Err(format!("give one folder, not both {folder:?} and {text:?}").into());
            }
            options.site = Some(Site::open(folder).map_err(|error| with_advice(folder, error))?);
        }
        let has_folder = folder.is_some() || given.source_of(ROOT).is_some();
        if let Some(name) = given.first(|it| it.group() == Group::Files).filter(|_| !has_folder) {
            return Err(format!("{name} needs a folder to serve, as in `lastcall public`").into());
        }
        options.set_all(&given)?;
        if let Some(site) = &mut options.site {
            site.files = options.file_settings.apply(site.files.clone(), "");
        }
        options.config.check()?;
        options.remark_on_host(&given);
        options.remark_on_publishing(&given);
        options.remark_on_caching(&given);
        Ok(options)
    }

    pub(super) fn gather_for_run(flags: &[Flag], command: Vec<OsString>) -> Outcome<Options> {
        if command.is_empty() {
            return Err(format!("run needs the command of a server, as in `{RUN_EXAMPLE}`").into());
        }
        let given = Given::read(flags, Mode::Run);
        if let Some(name) = given.first(|it| is_for_routes(it) && it.group() != Group::Files) {
            return Err(
                format!("{name} does not go with run: every path is the application's").into()
            );
        }
        let mut options = Options::new();
        // The application has a deadline and a body limit of its own.
        options.config.limits.deadline = None;
        options.config.limits.max_body_bytes = u64::MAX;
        options.application.command = command;
        options.set_all(&given)?;
        let statics = &mut options.application.statics;
        if let (Some(name), []) = (given.first(is_for_routes), &*statics.folders) {
            return Err(format!("{name} needs a folder to serve, as in `--static /=public`").into());
        }
        statics.settings = options.file_settings.clone();
        options.config.check()?;
        options.application.check(&given)?;
        options.remark_on_host(&given);
        options.remark_on_caching(&given);
        options.remark_on_applications_variables(&given);
        Ok(options)
    }

    /// The settings of the server to ask: that of `STATUS_LISTEN`, unless a flag names the other.
    pub(super) fn gather_for_probe(flags: &[Flag]) -> Outcome<Config> {
        let mut given = Given::read(flags, Mode::Probe);
        // Under `run` the list may be the application's, and only a PROXY header depends on it.
        let proxies = given.take("TRUSTED_PROXIES");
        let mut options = Options::new();
        options.set_all(&given)?;
        if let Some(Value { setting, text, .. }) = proxies.filter(|_| options.config.proxy_protocol)
        {
            setting.set(&mut options, text)?;
        }
        let is_flag = |name| given.source_of(name) == Some(Source::Flag);
        let asks_main = ADDRESS.into_iter().any(is_flag) && !is_flag(STATUS_LISTEN);
        if let Some(addresses) = options.status_listen.filter(|_| !asks_main) {
            (options.config.listen, options.config.proxy_protocol) = (addresses, false);
        }
        Ok(options.config)
    }

    /// The server that `deploy` or `status` is for.
    pub(super) fn gather_for_asking(flags: &[Flag]) -> Outcome<Target> {
        let is_address = |name| ADDRESS.contains(&name) || name == STATUS_LISTEN;
        if let Some(name) = flags.iter().map(|it| it.setting.name()).find(|&it| !is_address(it)) {
            return Err(
                format!("{name} is a setting of the server: give it to `lastcall run`").into()
            );
        }
        match variable("MAINPID").filter(|_| flags.is_empty()) {
            Some(pid) => match pid.to_string_lossy().trim().parse() {
                Ok(pid) => Ok(Target::Pid(pid)),
                Err(_) => Err(format!("MAINPID cannot be {pid:?}: it takes a process id").into()),
            },
            None => Ok(Target::At(Options::gather_for_probe(flags)?.listen)),
        }
    }

    /// Headers in a plan are also on the errors that come before any handler, such as a 413.
    pub fn plan_with_headers(&self) -> Option<Plan> {
        let add = |plan: Plan, it: &Header| plan.header(it.name.clone(), it.value.clone());
        (!self.headers.is_empty()).then(|| self.headers.iter().fold(Plan::buffer(), add))
    }

    fn set_all(&mut self, given: &Given) -> Outcome {
        // Whoever types `--host 127.0.0.1` must not get a server that is open to the network.
        let [port, host, listen] = ADDRESS.map(|name| given.source_of(name) == Some(Source::Flag));
        if listen && (port || host) {
            return Err("--listen has the host and the port, so leave out --host and --port".into());
        }
        Ok(given.0.iter().try_for_each(|it| it.setting.set(self, &it.text))?)
    }

    fn remark_on_caching(&mut self, given: &Given) {
        let is_for_caches = |header: &Header| header.name.eq_ignore_ascii_case("cache-control");
        if given.source_of(IMMUTABLE).is_some() && self.headers.iter().any(is_for_caches) {
            let warning =
                "IMMUTABLE has no effect, as a Cache-Control header is given for all files";
            self.remarks.push((Level::Warn, warning.into()));
        }
    }

    fn remark_on_publishing(&mut self, given: &Given) {
        for setting in given.passed_over().filter(|it| is_for_routes(it)) {
            let (name, flag, ours) = (setting.name(), &flags(setting)[0], prefixed_name(setting));
            if name != ROOT || self.site.is_none() {
                let hint =
                    format!("ignoring the variable {name}: if it is for us, use {flag} or {ours}");
                self.remarks.push((Level::Info, hint));
            }
        }
    }

    fn remark_on_applications_variables(&mut self, given: &Given) {
        let names = given.passed_over().filter(|it| !is_for_routes(it)).map(Setting::name);
        let names = Vec::from_iter(names).join(", ");
        if !names.is_empty() {
            let cure = "for our own settings, use flags or put LASTCALL_ in front";
            self.remarks.push((Level::Info, format!("leaving {names} to the application: {cure}")));
        }
    }

    /// Other servers listen on `HOST`. We do not, as some shells set it to the machine's name.
    fn remark_on_host(&mut self, given: &Given) {
        let is_chosen = given.source_of("LISTEN_HOST").or(given.source_of("LISTEN")).is_some();
        if let Some(host) = variable("HOST").filter(|_| !is_chosen) {
            let hint =
                format!("ignoring HOST={host:?}: to listen there, use --host or LISTEN_HOST");
            self.remarks.push((Level::Info, hint));
        }
    }
}

impl Site {
    pub(super) fn open(folder: &OsStr) -> std::io::Result<Site> {
        Ok(Site { files: Files::folder(folder)?, path: path::absolute(folder)? })
    }
}

/// For a word that was taken for a folder, and is none.
fn with_advice(word: &OsStr, error: std::io::Error) -> String {
    match suggestion::for_port(word) {
        Some(advice) => format!("{error}; {advice}"),
        None => format!("{error}; give a folder, or see lastcall --help"),
    }
}
