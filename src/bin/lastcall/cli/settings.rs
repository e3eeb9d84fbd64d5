//! Every setting of the binary: the library's, and its own.

use std::sync::LazyLock;

use lastcall::files::Files;
use lastcall::settings::Group::{self, Everyday, Network, Observing, Run};
use lastcall::{Config, ConfigError, settings};

use super::options::{Options, Site};
use super::{application, header};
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
    library.chain(own_settings()).chain(application::settings()).collect()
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
            |options, pattern| options.file_settings.add_immutable(pattern),
        ),
        list(
            Group::Files,
            MEDIA_TYPES,
            "More types, such as gpx=application/gpx+xml,log=text/plain; repeatable",
            "comma-separated pairs such as gpx=application/gpx+xml",
            |options, pair| options.file_settings.add_media_type(pair),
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
                    let refusal = |accepts: String| ConfigError::new(HEADERS, line, &accepts);
                    options.headers.push(header::parse(line).map_err(refusal)?);
                }
                Ok(())
            },
        ),
        switch(
            Network,
            "REDIRECT_TO_HTTPS",
            "Answer plain requests with a redirect to the address that speaks TLS",
            |options| &mut options.redirects_to_https,
        ),
        text(
            Observing,
            STATUS_LISTEN,
            "Serve /metrics, /readyz and /livez at these addresses, written as for LISTEN",
            "addresses such as 9090 or :9090",
            |options, text| {
                let is_valid = Config::default().set("LISTEN", text).is_ok();
                is_valid.then(|| options.status_listen = Some(text.into()))
            },
        ),
        text(
            Observing,
            "RUST_LOG",
            "What to log on stderr: off, error, warn, info or debug",
            "a level such as info, or filters such as warn,lastcall::shutdown=info",
            |options, text| is_filter(text).then(|| options.log_filter = Some(text.into())),
        )
        .by_default("info"),
        Setting::new(Observing, "LOG_FORMAT", "How log lines look: text or json", |all, value| {
            value.text().parse().map(|format| all.log_format = format)
        })
        .by_default("text"),
        switch(
            Everyday,
            "ACCESS_LOG",
            "Log a line for each request, whatever RUST_LOG says",
            |all| &mut all.logs_requests,
        ),
        switch(
            Observing,
            FAULTS,
            "Mount /panic and /block?ms=N, with which any client can stop the process",
            |options| &mut options.faults,
        ),
    ]
}

/// A name, a line of help, or the words for what a setting accepts.
type Words = &'static str;

/// It gives `None` for a text that it does not accept.
type Store = fn(&mut Options, &str) -> Option<()>;

pub fn switch(
    group: Group,
    name: Words,
    help: Words,
    at: fn(&mut Options) -> &mut bool,
) -> Setting {
    Setting::switch(group, name, help, move |options, on| *at(options) = on)
}

fn file_switch(name: Words, help: Words, set: fn(Files, bool) -> Files) -> Setting {
    Setting::switch(Group::Files, name, help, move |options, on| {
        options.file_settings.add(move |files, _| set(files, on));
    })
}

pub fn text(group: Group, name: Words, help: Words, accepts: Words, store: Store) -> Setting {
    Setting::new(group, name, help, move |all, value| value.parse(accepts, |it| store(all, it)))
}

/// Its items are comma-separated.
pub fn list(group: Group, name: Words, help: Words, accepts: Words, add: Store) -> Setting {
    Setting::new(group, name, help, move |options, value| {
        value.parse(accepts, |text| {
            let mut items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            items.try_for_each(|item| add(options, item))
        })
    })
}

pub fn named(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name() == name)
}

/// A long flag may be written in any letter case, and with `_` for `-`.
pub fn with_flag(typed: &str) -> Option<&'static Setting> {
    let is_long = typed.starts_with("--");
    let is_typed = |flag: &str| flag == typed || is_long && flag.eq_ignore_ascii_case(typed);
    match ALIASES.iter().find(|(_, flag)| is_typed(flag)) {
        Some((name, _)) => named(name),
        None => named(&typed.strip_prefix("--")?.to_ascii_uppercase().replace('-', "_")),
    }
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
