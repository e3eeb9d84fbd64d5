//! What `lastcall run` runs, and the settings that say how.

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::time::Duration;

use lastcall::Signal;
use lastcall::settings::Group::Run;

use super::settings::{A_FOLDER, Setting, list, switch, text};
use super::sources::Given;

/// Short enough to add to any `Instant`.
const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Application {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// With its symbolic links unresolved, as a deploy may point one at a new release.
    pub folder: PathBuf,
    pub may_be_exposed: bool,
    ready: ReadyPath,
    pub check_interval: Duration,
    pub hung_timeout: Duration,
    pub probation: Duration,
    restarts: bool,
    max_restarts: u32,
    /// Each with the prefix that it is served at. That has no `/` at its end, so the root's is empty.
    pub statics: Vec<(String, PathBuf)>,
    pub buffers_requests: bool,
    /// What asks it to stop.
    pub signal: Signal,
}

/// The request that a check makes.
#[derive(Clone, Default)]
pub struct ReadyPath {
    pub path: String,
    /// Empty for the address that it listens on.
    pub host: String,
    pub is_https: bool,
}

impl Default for Application {
    fn default() -> Application {
        Application {
            command: Vec::new(),
            folder: ".".into(),
            may_be_exposed: false,
            ready: ReadyPath::default(),
            check_interval: Duration::from_secs(1),
            hung_timeout: Duration::from_secs(30),
            probation: Duration::from_secs(5),
            restarts: false,
            max_restarts: 10,
            statics: Vec::new(),
            buffers_requests: false,
            signal: Signal::TERM,
        }
    }
}

impl Application {
    pub fn ready_path(&self) -> Option<&ReadyPath> {
        Some(&self.ready).filter(|it| !it.path.is_empty())
    }

    pub fn most_restarts(&self) -> u32 {
        if self.restarts { self.max_restarts } else { 0 }
    }

    /// That no setting is given without the one that it depends on.
    pub(super) fn check(&self, given: &Given) -> Result<(), String> {
        let has_path = self.ready_path().is_some();
        let needs = [
            ("READY_HOST", "--ready-path", has_path),
            ("READY_SCHEME", "--ready-path", has_path),
            ("MAX_RESTARTS", "--restart", self.restarts),
        ];
        match needs.iter().find(|(name, _, is_met)| !is_met && given.has(name)) {
            Some((name, other, _)) => Err(format!("{name} needs {other}")),
            None => Ok(()),
        }
    }

    fn add_static(&mut self, pair: &str) -> Option<()> {
        let (path, folder) = pair.split_once('=')?;
        let prefix = path.strip_suffix('/').unwrap_or(path);
        // These are the same whether or not a client escapes what it may.
        let is_plain = |letter: u8| letter.is_ascii_alphanumeric() || b"-._~@".contains(&letter);
        let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.bytes().all(is_plain);
        let is_path = path.starts_with('/') && prefix.split('/').skip(1).all(is_name);
        let is_new = self.statics.iter().all(|(other, _)| other != prefix);
        (is_path && is_new && !folder.is_empty())
            .then(|| self.statics.push((prefix.into(), folder.into())))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic())
}

pub fn settings() -> Vec<Setting> {
    vec![
        Setting::new(
            Run,
            "CHDIR",
            "The application's working folder, whose links are followed afresh at each deploy",
            |all, value| {
                let folder = value.path().and_then(|it| path::absolute(it).ok());
                all.app.folder =
                    folder.filter(|it| it.is_dir()).ok_or_else(|| value.refusal(A_FOLDER))?;
                Ok(())
            },
        ),
        text(
            Run,
            "READY_PATH",
            "Check that this path of the application answers 200 to 299, not only that it accepts",
            "a path such as /healthz",
            |all, it| (it.starts_with('/') && is_word(it)).then(|| all.app.ready.path = it.into()),
        ),
        text(
            Run,
            "READY_HOST",
            "The Host header of that check, such as one of Django's ALLOWED_HOSTS",
            "a host such as shop.example.com, with no scheme",
            |all, it| (is_word(it) && !it.contains('/')).then(|| all.app.ready.host = it.into()),
        ),
        text(
            Run,
            "READY_SCHEME",
            "The X-Forwarded-Proto of that check: http or https",
            "http or https",
            |all, text| {
                let scheme = text.trim_end_matches("://").to_ascii_lowercase();
                let is_https = scheme == "https";
                (is_https || scheme == "http").then(|| all.app.ready.is_https = is_https)
            },
        )
        .by_default("http"),
        Setting::new(Run, "CHECK_INTERVAL_MS", "The time between two checks", |all, value| {
            value.budget().map(|time| all.app.check_interval = time.min(LONGEST_TIME))
        })
        .by_default("1000"),
        Setting::new(
            Run,
            "HUNG_TIMEOUT_MS",
            "The application hangs if it leaves a check unanswered and sends nothing for this long",
            |all, value| value.budget().map(|time| all.app.hung_timeout = time),
        )
        .by_default("30000"),
        Setting::new(
            Run,
            "PROBATION_MS",
            "How long the old copy stands by after a deploy, in case the new one fails",
            |all, value| value.delay().map(|time| all.app.probation = time.min(LONGEST_TIME)),
        )
        .by_default("5000"),
        switch(Run, "RESTART", "Start the application again if it ends or hangs", |all| {
            &mut all.app.restarts
        }),
        text(
            Run,
            "MAX_RESTARTS",
            "Exit when it needs more restarts in a row",
            "a whole number",
            |all, text| text.parse().ok().map(|most| all.app.max_restarts = most),
        )
        .by_default("10"),
        list(
            Run,
            "STATIC",
            "Serve a folder beside the application, such as /assets=dist/assets; repeatable",
            "PATH=FOLDER, such as /assets=dist/assets, with a plain PATH that is given once",
            |all, pair| all.app.add_static(pair),
        ),
        switch(
            Run,
            "BUFFER_REQUESTS",
            "Collect each request's body, within MAX_BUFFERED_BYTES, before the application gets it",
            |all| &mut all.app.buffers_requests,
        ),
        Setting::new(
            Run,
            "APP_SIGNAL",
            "The signal that asks the application to stop",
            |all, it| it.signal().map(|signal| all.app.signal = signal),
        )
        .by_default("TERM"),
        switch(
            Run,
            "ALLOW_EXPOSED",
            "Start even if the application listens on a public address that cannot be confined to loopback",
            |all| &mut all.app.may_be_exposed,
        ),
    ]
}
