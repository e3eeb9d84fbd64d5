//! Every setting of the binary: the library's, and its own.

use std::sync::LazyLock;

use lastcall::files::Files;
use lastcall::settings::Group::{self, Everyday, Observing, Run};
use lastcall::{Config, ConfigError, settings};

use super::application;
use super::header::Header;
use super::options::{Options, Site};
use crate::logging::is_filter;

pub const ROOT: &str = "ROOT";
pub const STATUS_LISTEN: &str = "STATUS_LISTEN";
pub const IMMUTABLE: &str = "IMMUTABLE";
const MEDIA_TYPES: &str = "MEDIA_TYPES";
const HEADERS: &str = "HEADERS";
const FAULTS: &str = "FAULTS";

/// Each use of their flags counts, and not only the last.
pub const LISTS: [&str; 4] = [HEADERS, IMMUTABLE, MEDIA_TYPES, "STATIC"];

/// Flags beside the one that a setting's name gives.
const ALIASES: [(&str, &str); 4] =
    [("PORT", "-p"), ("LISTEN_HOST", "--host"), (HEADERS, "-H"), (HEADERS, "--header")];

pub const A_FOLDER: &str = "the path of a folder that exists";

pub type Setting = settings::Setting<Options>;

pub static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| {
    let library =
        Config::settings().iter().map(|it| it.within(|all: &mut Options| &mut all.config));
    let for_run = application::settings().into_iter();
    let for_run = for_run.map(|it| it.within(|all: &mut Options| &mut all.application));
    library.chain(own_settings()).chain(for_run).collect()
});

fn own_settings() -> Vec<Setting> {
    vec![
        Setting::new(
            Everyday,
            ROOT,
            "Serve this folder in place of the demo routes; the same as FOLDER",
            |options, value| {
                let site = value.path().and_then(|it| Site::open(it.as_os_str()).ok());
                options.site = Some(site.ok_or_else(|| value.refusal(A_FOLDER))?);
                Ok(())
            },
        ),
        file_switch(
            "SPA",
            "Give index.html to a browser that navigates to a path with no file",
            Files::single_page,
        ),
        file_switch("NOT_FOUND_PAGE", "Send 404.html as the body of a 404", Files::not_found_page),
        file_switch("CLEAN_URLS", "Serve about.html at /about", Files::clean_urls),
        file_switch("LISTING", "List a folder that has no index.html", Files::listing),
        file_switch(
            "PRECOMPRESSED",
            "Send the .br, .zst or .gz beside a file to clients that accept it",
            Files::precompressed,
        ),
        list(
            Group::Files,
            IMMUTABLE,
            "Paths that browsers may keep for a year, such as /assets/,*.woff2; repeatable",
            "paths such as /assets/ or *.woff2",
            |options: &mut Options, pattern| {
                options.file_settings.add_immutable(pattern.into());
                Some(())
            },
        ),
        list(
            Group::Files,
            MEDIA_TYPES,
            "More types, such as gpx=application/gpx+xml,log=text/plain; repeatable",
            "comma-separated pairs such as gpx=application/gpx+xml",
            |options: &mut Options, pair| options.file_settings.add_media_type(pair),
        ),
        file_switch(
            "OUTSIDE_LINKS",
            "Follow symlinks that lead out of the folder",
            Files::outside_links,
        ),
        file_switch(
            "SENDFILE",
            "Send files with no copy; only for files that never change in place",
            Files::sendfile,
        ),
        Setting::new(
            Everyday,
            HEADERS,
            "Add 'Name: value' to every response; repeat the flag, or give one a line",
            |options, value| {
                for line in value.text().lines().filter(|line| !line.trim().is_empty()) {
                    let header =
                        Header::parse(line).map_err(|it| ConfigError::new(HEADERS, line, &it));
                    options.headers.push(header?);
                }
                Ok(())
            },
        ),
        Setting::switch(
            Group::Network,
            "REDIRECT_TO_HTTPS",
            "Answer plain requests with a redirect to the address that speaks TLS",
            |options, on| options.redirects_to_https = on,
        ),
        Setting::new(
            Observing,
            STATUS_LISTEN,
            "Serve /metrics, /readyz and /livez at these addresses, written as for LISTEN",
            |options, value| {
                value.parse("addresses such as 9090 or :9090", |text| {
                    Config::default()
                        .set("LISTEN", text)
                        .ok()
                        .map(|()| options.status_listen = Some(text.into()))
                })
            },
        ),
        Setting::new(
            Observing,
            "RUST_LOG",
            "What to log on stderr: off, error, warn, info or debug",
            |options, value| {
                let accepts =
                    "a level such as info, or filters such as warn,lastcall::shutdown=info";
                value.parse(accepts, |text| {
                    is_filter(text).then(|| options.log_filter = text.into())
                })
            },
        )
        .by_default("info"),
        Setting::new(
            Observing,
            "LOG_FORMAT",
            "How log lines look: text or json",
            |options, value| value.text().parse().map(|it| options.log_format = it),
        )
        .by_default("text"),
        Setting::switch(
            Everyday,
            "ACCESS_LOG",
            "Log a line for each request, whatever RUST_LOG says",
            |options, on| options.logs_requests = on,
        ),
        Setting::switch(
            Observing,
            FAULTS,
            "Mount /panic and /block?ms=N, with which any client can stop the process",
            |options, on| options.faults = on,
        ),
    ]
}

fn file_switch(name: &'static str, help: &'static str, set: fn(Files, bool) -> Files) -> Setting {
    Setting::switch(Group::Files, name, help, move |options, on| {
        options.file_settings.add(move |files, _| set(files, on));
    })
}

/// Its items are comma-separated.
pub fn list<T: 'static>(
    group: Group,
    name: &'static str,
    help: &'static str,
    accepts: &'static str,
    add: fn(&mut T, &str) -> Option<()>,
) -> settings::Setting<T> {
    settings::Setting::new(group, name, help, move |options, value| {
        value.parse(accepts, |text| {
            let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            items.try_for_each(|item| add(options, item))
        })
    })
}

/// A long flag may be written in any letter case, and with `_` for `-`.
pub fn with_flag(typed: &str) -> Option<&'static Setting> {
    let typed = match typed.starts_with("--") {
        true => typed.to_ascii_lowercase().replace('_', "-"),
        false => typed.into(),
    };
    SETTINGS.iter().find(|setting| flags(setting).contains(&typed))
}

pub fn flags(setting: &Setting) -> Vec<String> {
    let aliases = ALIASES.iter().filter(|(name, _)| *name == setting.name());
    let from_name = format!("--{}", setting.name().to_ascii_lowercase().replace('_', "-"));
    aliases.map(|(_, flag)| (*flag).into()).chain([from_name]).collect()
}

pub fn prefixed_name(setting: &Setting) -> String {
    format!("LASTCALL_{}", setting.name())
}

/// Whether its name alone is a variable too. Another program's `ROOT` must publish nothing.
pub fn has_bare_variable(setting: &Setting) -> bool {
    !is_for_routes(setting) && setting.group() != Run && setting.name() != HEADERS
}

/// Whether it shapes our own routes.
pub fn is_for_routes(setting: &Setting) -> bool {
    setting.group() == Group::Files || matches!(setting.name(), ROOT | FAULTS)
}
