//! What the variables and the flags add up to.

use std::env;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, PathBuf};

use lastcall::files::Files;
use lastcall::logging::Format;
use lastcall::proxy::connections_that_fit;
use lastcall::{Config, ConfigError, Plan};
use log::Level;

use super::arguments::Flag;
use super::header::Header;
use super::settings::{Field, ROOT, STATUS_LISTEN, Setting};
use super::suggestion;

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
    headers: Vec<Header>,
    /// About settings that are ignored. They wait here until there is a logger.
    pub remarks: Vec<(Level, String)>,
}

/// What `lastcall run` runs.
#[derive(Clone, Default)]
pub struct Application {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub ready_path: Option<String>,
    /// Absolute, with its symbolic links unresolved, as a deploy may point one at a new release.
    pub folder: Option<PathBuf>,
    pub may_be_exposed: bool,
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
        if let Some(name) = first_flag(flags, Setting::is_for_run) {
            return Err(format!("{name} needs an application, as in `{RUN_EXAMPLE}`").into());
        }
        let mut options = Options::new();
        if let Some(folder) = folder {
            if let Some(root) = values_of(ROOT, flags).last() {
                return Err(format!("give one folder, not both {folder:?} and {root:?}").into());
            }
            options.site = Some(Site::open(folder).map_err(|error| with_advice(folder, error))?);
        }
        let settings = Setting::all().filter(|it| it.name() != ROOT || folder.is_none());
        let settings = settings.filter(|it| !it.is_for_run());
        // Those for files go in last, when it is known whether there is a folder.
        let (for_files, others): (Vec<_>, Vec<_>) = settings.partition(|it| it.is_for_files());
        options.set_all(&others, flags)?;
        options.set_all(&for_files, flags)?;
        options.config.check()?;
        options.remark_on_listen(flags);
        options.remark_on_host(flags);
        options.remark_on_caching(flags);
        Ok(options)
    }

    pub(super) fn gather_for_run(flags: &[Flag], command: Vec<OsString>) -> Outcome<Options> {
        if command.is_empty() {
            return Err(format!("run needs the command of a server, as in `{RUN_EXAMPLE}`").into());
        }
        if let Some(name) = first_flag(flags, Setting::is_for_routes) {
            return Err(
                format!("{name} does not go with run: every path is the application's").into()
            );
        }
        let mut options = Options::new();
        // The application has a deadline and a body limit of its own.
        options.config.limits.deadline = None;
        options.config.limits.max_body_bytes = u64::MAX;
        options.application.command = command;
        options.set_all(&Vec::from_iter(Setting::all().filter(|it| !it.is_for_routes())), flags)?;
        options.config.check()?;
        options.remark_on_listen(flags);
        options.remark_on_host(flags);
        options.leave_descriptors_for_forwarding()?;
        Ok(options)
    }

    /// The settings of the server that has the probes, which under `run` is a server of its own.
    pub(super) fn gather_for_probe(flags: &[Flag]) -> Outcome<Config> {
        let (for_run, others): (Vec<_>, Vec<_>) =
            flags.iter().cloned().partition(|it| it.setting.is_for_run());
        let mut options = Options::gather(&others, None)?;
        let status_listen = Vec::from_iter(Setting::all().filter(|it| it.name() == STATUS_LISTEN));
        options.set_all(&status_listen, &for_run)?;
        if let Some(addresses) = options.status_listen {
            (options.config.listen, options.config.proxy_protocol) = (addresses, false);
        }
        Ok(options.config)
    }

    /// Headers in a plan are also on the errors that come before any handler, such as a 413.
    pub fn plan_with_headers(&self) -> Option<Plan> {
        let add = |plan: Plan, it: &Header| plan.header(it.name.clone(), it.value.clone());
        (!self.headers.is_empty()).then(|| self.headers.iter().fold(Plan::buffer(), add))
    }

    /// All variables go in before any flag, so `--port` wins over `LISTEN` as well.
    fn set_all(&mut self, settings: &[Setting], flags: &[Flag]) -> Outcome {
        for &setting in settings.iter().filter(|it| !has_flag(it.name(), flags)) {
            let Some(value) = variable(setting.name()) else { continue };
            match self.set(setting, &value) {
                Err(why) if self.may_be_for_another_program(setting) => {
                    self.remarks.push((Level::Warn, format!("ignoring a variable: {why}")));
                }
                outcome => outcome?,
            }
        }
        for &setting in settings {
            let values = values_of(setting.name(), flags);
            let overridden = if setting.is_list() { 0 } else { values.len().saturating_sub(1) };
            values[overridden..].iter().try_for_each(|value| self.set(setting, value))?;
        }
        Ok(())
    }

    /// A name such as `LISTING` may be. So may the logging settings that an application shares.
    fn may_be_for_another_program(&self, setting: Setting) -> bool {
        let is_for_logs = matches!(setting.name(), "RUST_LOG" | "LOG_FORMAT" | "ACCESS_LOG");
        setting.is_for_files() || (is_for_logs && !self.application.command.is_empty())
    }

    fn set(&mut self, setting: Setting, value: &OsStr) -> Outcome {
        let (name, text) = (setting.name(), &*value.to_string_lossy());
        let Setting::Own(own) = setting else { return Ok(self.config.set(name, text)?) };
        let bad = |accepts: &str| ConfigError::new(name, text, accepts);
        let switch = || lastcall::Setting::parse_switch(text).ok_or_else(|| bad("1 or 0"));
        match own.field {
            Field::Folder => {
                let site = Site::open(OsStr::from_bytes(value.as_bytes().trim_ascii()));
                self.site = Some(site.map_err(|_| bad("the path of a folder that exists"))?);
            }
            Field::WorkingFolder => {
                let folder = path::absolute(value).ok().filter(|it| it.is_dir());
                let folder = folder.ok_or_else(|| bad("the path of a folder that exists"))?;
                self.application.folder = Some(folder);
            }
            Field::Headers => {
                for line in text.lines().filter(|line| !line.trim().is_empty()) {
                    let header =
                        Header::parse(line).map_err(|it| ConfigError::new(name, line, &it));
                    self.headers.push(header?);
                }
            }
            Field::Switch(field) => *field(self) = switch()?,
            Field::Text { accepts, store } => {
                store(self, text.trim()).ok_or_else(|| bad(accepts))?
            }
            Field::FileSwitch(set) => {
                let is_on = switch()?;
                self.change_files(name, |files| Ok(set(files, is_on)))?;
            }
            Field::FileList { accepts, add } => self.change_files(name, |files| {
                let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.try_fold(files, add).ok_or_else(|| bad(accepts))
            })?,
        }
        Ok(())
    }

    fn change_files(
        &mut self,
        name: &str,
        change: impl FnOnce(Files) -> Result<Files, ConfigError>,
    ) -> Outcome {
        let no_folder = || format!("{name} needs a folder to serve, as in `lastcall public`");
        let site = self.site.as_mut().ok_or_else(no_folder)?;
        site.files = change(site.files.clone())?;
        Ok(())
    }

    /// A client that is accepted must be able to reach the application. One that waits loses nothing.
    fn leave_descriptors_for_forwarding(&mut self) -> Outcome {
        let wanted = self.config.limits.max_connections;
        let most = connections_that_fit(wanted)
            .map_err(|error| format!("cannot raise the limit on descriptors: {error}"))?;
        if most < wanted {
            self.config.limits.max_connections = most;
            let remark = format!(
                "MAX_CONNECTIONS is {most}, not {wanted}, as each takes two descriptors; \
                 for more, raise their hard limit (ulimit -Hn, LimitNOFILE)"
            );
            self.remarks.push((Level::Info, remark));
        }
        Ok(())
    }

    fn remark_on_caching(&mut self, flags: &[Flag]) {
        let is_for_caches = |header: &Header| header.name.eq_ignore_ascii_case("cache-control");
        if is_given("IMMUTABLE", flags) && self.headers.iter().any(is_for_caches) {
            let warning =
                "IMMUTABLE has no effect, as a Cache-Control header is given for all files";
            self.remarks.push((Level::Warn, warning.into()));
        }
    }

    /// Whoever types `--host 127.0.0.1` must learn if the server is open to the network after all.
    fn remark_on_listen(&mut self, flags: &[Flag]) {
        for (name, flag) in [("PORT", "--port"), ("LISTEN_HOST", "--host")] {
            if has_flag(name, flags) && uses_listen(flags) {
                let warning = format!("ignoring {flag}, as LISTEN is {:?}", self.config.listen);
                self.remarks.push((Level::Warn, warning));
            }
        }
    }

    /// Other servers listen on `HOST`. We do not, as some shells set it to the machine's name.
    fn remark_on_host(&mut self, flags: &[Flag]) {
        let is_chosen = is_given("LISTEN_HOST", flags) || uses_listen(flags);
        if let Some(host) = variable("HOST").filter(|_| !is_chosen) {
            let hint =
                format!("ignoring HOST={host:?}: to listen there, use --host or LISTEN_HOST");
            self.remarks.push((Level::Info, hint));
        }
    }
}

impl Site {
    fn open(folder: &OsStr) -> std::io::Result<Site> {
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

/// Whether `LISTEN` decides the address. As a variable, it gives way to the flag `--port`.
fn uses_listen(flags: &[Flag]) -> bool {
    has_flag("LISTEN", flags) || (variable("LISTEN").is_some() && !has_flag("PORT", flags))
}

fn is_given(name: &str, flags: &[Flag]) -> bool {
    variable(name).is_some() || has_flag(name, flags)
}

fn has_flag(name: &str, flags: &[Flag]) -> bool {
    flags.iter().any(|flag| flag.setting.name() == name)
}

fn first_flag(flags: &[Flag], fits: fn(Setting) -> bool) -> Option<&'static str> {
    flags.iter().map(|flag| flag.setting).find(|&setting| fits(setting)).map(Setting::name)
}

fn values_of<'a>(name: &str, flags: &'a [Flag]) -> Vec<&'a OsStr> {
    flags.iter().filter(|flag| flag.setting.name() == name).map(|flag| &*flag.value).collect()
}

/// An empty variable counts as absent.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
