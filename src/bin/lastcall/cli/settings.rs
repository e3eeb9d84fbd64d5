//! Every setting of the binary: the library's, and its own.

use lastcall::Config;
use lastcall::files::Files;

use super::Options;

pub const ROOT: &str = "ROOT";
pub const HEADERS: &str = "HEADERS";
const READY_PATH: &str = "READY_PATH";
pub const STATUS_LISTEN: &str = "STATUS_LISTEN";
const CHDIR: &str = "CHDIR";
const ALLOW_EXPOSED: &str = "ALLOW_EXPOSED";
const FAULTS: &str = "FAULTS";

/// Flags beside the one that a setting's name gives.
const ALIASES: [(&str, &str); 4] =
    [("PORT", "-p"), ("LISTEN_HOST", "--host"), (HEADERS, "-H"), (HEADERS, "--header")];

#[derive(Clone, Copy)]
pub enum Setting {
    Library(&'static lastcall::Setting),
    Own(&'static OwnSetting),
}

pub struct OwnSetting {
    name: &'static str,
    default: &'static str,
    help: &'static str,
    pub field: Field,
}

/// What kind of value a setting takes, and where that goes.
pub enum Field {
    Folder,
    WorkingFolder,
    /// One a line. The flag can be repeated.
    Headers,
    Switch(fn(&mut Options) -> &mut bool),
    Text {
        accepts: &'static str,
        store: fn(&mut Options, &str) -> Option<()>,
    },
    FileSwitch(fn(Files, bool) -> Files),
    /// Comma-separated. The flag can be repeated.
    FileList {
        accepts: &'static str,
        add: fn(Files, &str) -> Option<Files>,
    },
}

static OWN_SETTINGS: &[OwnSetting] = &[
    OwnSetting {
        name: ROOT,
        default: "",
        help: "Serve this folder in place of the demo routes; the same as FOLDER",
        field: Field::Folder,
    },
    OwnSetting {
        name: "SPA",
        default: "0",
        help: "Give index.html to a browser that navigates to a path with no file",
        field: Field::FileSwitch(Files::single_page),
    },
    OwnSetting {
        name: "NOT_FOUND_PAGE",
        default: "0",
        help: "Send 404.html as the body of a 404",
        field: Field::FileSwitch(Files::not_found_page),
    },
    OwnSetting {
        name: "CLEAN_URLS",
        default: "0",
        help: "Serve about.html at /about",
        field: Field::FileSwitch(Files::clean_urls),
    },
    OwnSetting {
        name: "LISTING",
        default: "0",
        help: "List a folder that has no index.html",
        field: Field::FileSwitch(Files::listing),
    },
    OwnSetting {
        name: "PRECOMPRESSED",
        default: "0",
        help: "Send the .br, .zst or .gz beside a file to clients that accept it",
        field: Field::FileSwitch(Files::precompressed),
    },
    OwnSetting {
        name: "IMMUTABLE",
        default: "",
        help: "Paths that browsers may keep for a year, such as /assets/,*.woff2; repeatable",
        field: Field::FileList {
            accepts: "paths such as /assets/ or *.woff2",
            add: |files, pattern| Some(files.immutable(pattern)),
        },
    },
    OwnSetting {
        name: "MEDIA_TYPES",
        default: "",
        help: "More types, such as gpx=application/gpx+xml,log=text/plain; repeatable",
        field: Field::FileList {
            accepts: "comma-separated pairs such as gpx=application/gpx+xml",
            add: |files, pair| {
                let (extension, media_type) = pair.split_once('=')?;
                files.media_type(extension.trim(), media_type.trim()).ok()
            },
        },
    },
    OwnSetting {
        name: "OUTSIDE_LINKS",
        default: "0",
        help: "Follow symlinks that lead out of the folder",
        field: Field::FileSwitch(Files::outside_links),
    },
    OwnSetting {
        name: "SENDFILE",
        default: "0",
        help: "Send files with no copy; only for files that never change in place",
        field: Field::FileSwitch(Files::sendfile),
    },
    OwnSetting {
        name: HEADERS,
        default: "",
        help: "Add 'Name: value' to every response; repeat the flag, or give one a line",
        field: Field::Headers,
    },
    OwnSetting {
        name: READY_PATH,
        default: "",
        help: "Wait until this path of the application answers 200 to 299, not only until it accepts",
        field: Field::Text {
            accepts: "a path such as /healthz",
            store: |options, text| {
                let is_path = text.starts_with('/') && text.bytes().all(|it| it.is_ascii_graphic());
                is_path.then(|| options.application.ready_path = Some(text.into()))
            },
        },
    },
    OwnSetting {
        name: CHDIR,
        default: "",
        help: "The application's working folder, whose links are followed afresh at each deploy",
        field: Field::WorkingFolder,
    },
    OwnSetting {
        name: ALLOW_EXPOSED,
        default: "0",
        help: "Start even if the application listens on a public address that cannot be confined to loopback",
        field: Field::Switch(|options| &mut options.application.may_be_exposed),
    },
    OwnSetting {
        name: STATUS_LISTEN,
        default: "",
        help: "Serve /metrics, /readyz and /livez at these addresses, written as for LISTEN",
        field: Field::Text {
            accepts: "addresses such as 9090 or :9090",
            store: |options, text| {
                Config::default().set("LISTEN", text).ok()?;
                options.status_listen = Some(text.into());
                Some(())
            },
        },
    },
    OwnSetting {
        name: "RUST_LOG",
        default: "info",
        help: "What to log on stderr: off, error, warn, info or debug",
        field: Field::Text {
            accepts: "a level such as info, or filters such as warn,lastcall::shutdown=info",
            store: |options, text| {
                crate::logging::is_filter(text).then(|| options.log_filter = text.into())
            },
        },
    },
    OwnSetting {
        name: "LOG_FORMAT",
        default: "text",
        help: "How log lines look: text or json",
        field: Field::Text {
            accepts: "text or json",
            store: |options, text| text.parse().ok().map(|format| options.log_format = format),
        },
    },
    OwnSetting {
        name: "ACCESS_LOG",
        default: "0",
        help: "Log a line for each request, whatever RUST_LOG says",
        field: Field::Switch(|options| &mut options.logs_requests),
    },
    OwnSetting {
        name: FAULTS,
        default: "0",
        help: "Mount /panic and /block?ms=N, with which any client can stop the process",
        field: Field::Switch(|options| &mut options.faults),
    },
];

impl Setting {
    pub fn all() -> impl Iterator<Item = Setting> {
        let library = Config::settings().iter().map(Setting::Library);
        library.chain(OWN_SETTINGS.iter().map(Setting::Own))
    }

    /// A long flag may be written in any letter case, and with `_` for `-`.
    pub fn with_flag(typed: &str) -> Option<Setting> {
        let typed = match typed.starts_with("--") {
            true => typed.to_ascii_lowercase().replace('_', "-"),
            false => typed.into(),
        };
        Setting::all().find(|setting| setting.flags().contains(&typed))
    }

    pub fn flags(self) -> Vec<String> {
        let aliases = ALIASES.iter().filter(|(name, _)| *name == self.name());
        let from_name = format!("--{}", self.name().to_ascii_lowercase().replace('_', "-"));
        aliases.map(|(_, flag)| (*flag).into()).chain([from_name]).collect()
    }

    pub fn prefixed_name(self) -> String {
        format!("LASTCALL_{}", self.name())
    }

    /// Whether its name alone is a variable too. Another program's `ROOT` must publish nothing.
    pub fn has_bare_variable(self) -> bool {
        !self.is_for_routes() && !self.is_for_run() && self.name() != HEADERS
    }

    pub fn name(self) -> &'static str {
        match self {
            Setting::Library(setting) => setting.name(),
            Setting::Own(setting) => setting.name,
        }
    }

    pub fn help(self) -> &'static str {
        match self {
            Setting::Library(setting) => setting.help(),
            Setting::Own(setting) => setting.help,
        }
    }

    /// Empty if it has none.
    pub fn default_value(self) -> String {
        match self {
            Setting::Library(setting) => setting.default_value(),
            Setting::Own(setting) => setting.default.into(),
        }
    }

    pub fn is_switch(self) -> bool {
        match self {
            Setting::Library(setting) => setting.is_switch(),
            Setting::Own(own) => matches!(own.field, Field::Switch(_) | Field::FileSwitch(_)),
        }
    }

    /// Whether each use of its flag counts, and not only the last.
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Setting::Own(OwnSetting { field: Field::Headers | Field::FileList { .. }, .. })
        )
    }

    /// Whether it means something only to `lastcall run`.
    pub fn is_for_run(self) -> bool {
        matches!(self.name(), READY_PATH | CHDIR | ALLOW_EXPOSED)
    }

    /// Whether it shapes our own routes, which `lastcall run` does not have.
    pub fn is_for_routes(self) -> bool {
        self.is_for_files() || matches!(self.name(), ROOT | FAULTS)
    }

    /// Whether it means something only when there is a folder to serve.
    pub fn is_for_files(self) -> bool {
        matches!(
            self,
            Setting::Own(OwnSetting { field: Field::FileSwitch(_) | Field::FileList { .. }, .. })
        )
    }
}
