//! What the variables and the flags add up to.

use std::error::Error;
use std::ffi::OsStr;
use std::path::{self, PathBuf};
use std::{env, fs, io};

use lastcall::Config;
use lastcall::files::Files;
use lastcall::logging::Format;
use lastcall::settings::Group;

use super::application::Application;
use super::arguments::Arguments;
use super::folders::FileSettings;
use super::settings::{ROOT, STATUS_LISTEN, is_for_routes};
use super::sources::{Given, Source, Value, variable};
use super::suggestion;
use crate::control::Target;

const ADDRESS: [&str; 3] = ["PORT", "LISTEN_HOST", "LISTEN"];
const RUN_EXAMPLE: &str = "lastcall run -- node app.js";

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Default)]
pub struct Options {
    pub config: Config,
    pub log_filter: Option<String>,
    pub log_format: Format,
    pub logs_requests: bool,
    pub faults: bool,
    pub site: Option<Site>,
    pub app: Application,
    pub status_listen: Option<String>,
    pub redirects_to_https: bool,
    pub file_settings: FileSettings,
    pub headers: Vec<(String, String)>,
    /// Kept until there is a logger, to say what is ignored.
    pub(super) given: Given,
}

/// The folder to serve.
pub struct Site {
    pub path: PathBuf,
    pub files: Files,
}

impl Options {
    pub fn for_serving(arguments: &Arguments) -> Outcome<Options> {
        let (mut given, folder) = (Given::read(arguments), arguments.operand.as_deref());
        if let Some(name) = given.first(|it| it.group() == Group::Run) {
            return Err(format!("{name} needs an application, as in `{RUN_EXAMPLE}`").into());
        }
        let mut options = Options::default();
        if let Some(folder) = folder {
            if let Some(Value { source: Source::Flag, text, .. }) = given.take(ROOT) {
                return Err(format!("give one folder, not both {folder:?} and {text:?}").into());
            }
            let advice = suggestion::for_port(folder);
            let advice = advice.as_deref().unwrap_or("; give a folder, or see lastcall --help");
            options.site = Some(Site::open(folder).map_err(|error| format!("{error}{advice}"))?);
        }
        let has_folder = folder.is_some() || given.has(ROOT);
        if let Some(name) = given.first(|it| it.group() == Group::Files).filter(|_| !has_folder) {
            return Err(format!("{name} needs a folder to serve, as in `lastcall public`").into());
        }
        options.set_all(&given)?;
        options.config.check()?;
        Ok(Options { given, ..options })
    }

    pub fn for_run(arguments: &Arguments) -> Outcome<Options> {
        if arguments.command.is_empty() {
            return Err(format!("run needs the command of a server, as in `{RUN_EXAMPLE}`").into());
        }
        let given = Given::read(arguments);
        if let Some(name) = given.first(|it| is_for_routes(it) && it.group() != Group::Files) {
            let why = "every path is the application's";
            return Err(format!("{name} does not go with run: {why}").into());
        }
        let mut options = Options::default();
        // The application has a deadline and a body limit of its own.
        options.config.limits.deadline = None;
        options.config.limits.max_body_bytes = u64::MAX;
        options.app.command = arguments.command.clone();
        options.app.folder = folder_as_typed().unwrap_or(options.app.folder);
        options.set_all(&given)?;
        if let (Some(name), []) = (given.first(is_for_routes), &*options.app.statics) {
            return Err(format!("{name} needs a folder to serve, as in `--static /=public`").into());
        }
        options.config.check()?;
        options.app.check(&given)?;
        Ok(Options { given, ..options })
    }

    /// The settings of the server to ask: that of `STATUS_LISTEN`, unless a flag names the other.
    pub fn for_probe(arguments: &Arguments) -> Outcome<Config> {
        let mut given = Given::read(arguments);
        // Under `run` the list may be the application's, and only a PROXY header depends on it.
        let proxies = given.take("TRUSTED_PROXIES");
        let mut options = Options::default();
        options.set_all(&given)?;
        if let Some(proxies) = proxies.filter(|_| options.config.proxy_protocol) {
            proxies.setting.set(&mut options, &proxies.text)?;
        }
        let asks_main =
            ADDRESS.iter().any(|it| given.has_flag(it)) && !given.has_flag(STATUS_LISTEN);
        if let Some(addresses) = options.status_listen.filter(|_| !asks_main) {
            (options.config.listen, options.config.proxy_protocol) = (addresses, false);
        }
        Ok(options.config)
    }

    /// The server that `deploy` or `status` is for.
    pub fn for_asking(arguments: &Arguments) -> Outcome<Target> {
        let flags = &arguments.flags;
        let is_address = |name| ADDRESS.contains(&name) || name == STATUS_LISTEN;
        if let Some(name) = flags.iter().map(|it| it.setting.name()).find(|&it| !is_address(it)) {
            let cure = "give it to `lastcall run`";
            return Err(format!("{name} is a setting of the server: {cure}").into());
        }
        match variable("MAINPID").filter(|_| flags.is_empty()) {
            Some(pid) => match pid.to_string_lossy().trim().parse() {
                Ok(pid) => Ok(Target::Pid(pid)),
                Err(_) => Err(format!("MAINPID cannot be {pid:?}: it takes a process id").into()),
            },
            None => Ok(Target::At(Options::for_probe(arguments)?.listen)),
        }
    }

    fn set_all(&mut self, given: &Given) -> Outcome {
        // Whoever types `--host 127.0.0.1` must not get a server that is open to the network.
        if given.has_flag("LISTEN") && (given.has_flag("PORT") || given.has_flag("LISTEN_HOST")) {
            return Err("--listen has the host and the port, so leave out --host and --port".into());
        }
        Ok(given.values.iter().try_for_each(|it| it.setting.set(self, &it.text))?)
    }
}

impl Site {
    pub(super) fn open(folder: &OsStr) -> io::Result<Site> {
        Ok(Site { files: Files::folder(folder)?, path: path::absolute(folder)? })
    }
}

/// Our working folder by the path that a shell took to it.
fn folder_as_typed() -> Option<PathBuf> {
    let typed = PathBuf::from(env::var_os("PWD")?);
    (fs::canonicalize(&typed).ok()? == env::current_dir().ok()?).then_some(typed)
}
