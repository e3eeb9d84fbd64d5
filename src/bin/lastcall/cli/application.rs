//! What `lastcall run` runs, and the settings that say how.

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::time::Duration;

use lastcall::Signal;
use lastcall::settings::Group::Run;
use lastcall::settings::Setting;

use super::folders::Statics;
use super::settings::{A_FOLDER, list};
use super::sources::Given;

/// Short enough to add to any `Instant`.
const LONGEST_TIME: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone)]
pub struct Application {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Absolute, with its symbolic links unresolved, as a deploy may point one at a new release.
    pub folder: Option<PathBuf>,
    pub may_be_exposed: bool,
    ready: ReadyPath,
    pub check_interval: Duration,
    pub hung_timeout: Duration,
    pub probation: Duration,
    restarts: bool,
    max_restarts: u32,
    pub statics: Statics,
    pub buffers_requests: bool,
    /// What asks it to stop.
    pub signal: Signal,
}

/// The request that a check makes.
#[derive(Clone, Default)]
pub struct ReadyPath {
    pub path: String,
    pub host: Option<String>,
    pub is_https: bool,
}

impl Default for Application {
    fn default() -> Application {
        Application {
            command: Vec::new(),
            folder: None,
            may_be_exposed: false,
            ready: ReadyPath::default(),
            check_interval: Duration::from_secs(1),
            hung_timeout: Duration::from_secs(30),
            probation: Duration::from_secs(5),
            restarts: false,
            max_restarts: 10,
            statics: Statics::default(),
            buffers_requests: false,
            signal: Signal::TERM,
        }
    }
}

impl Application {
    pub fn ready_path(&self) -> Option<ReadyPath> {
        Some(self.ready.clone()).filter(|it| !it.path.is_empty())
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
        match needs.iter().find(|(name, _, is_met)| !is_met && given.source_of(name).is_some()) {
            Some((name, other, _)) => Err(format!("{name} needs {other}")),
            None => Ok(()),
        }
    }
}

pub fn settings() -> Vec<Setting<Application>> {
    type Row = Setting<Application>;
    let is_word = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic());
    vec![
        Row::new(
            Run,
            "CHDIR",
            "The application's working folder, whose links are followed afresh at each deploy",
            |app, value| {
                let folder =
                    value.path().and_then(|it| path::absolute(it).ok()).filter(|it| it.is_dir());
                app.folder = Some(folder.ok_or_else(|| value.refusal(A_FOLDER))?);
                Ok(())
            },
        ),
        Row::new(
            Run,
            "READY_PATH",
            "Check that this path of the application answers 200 to 299, not only that it accepts",
            move |app, value| {
                value.parse("a path such as /healthz", |text| {
                    (text.starts_with('/') && is_word(text)).then(|| app.ready.path = text.into())
                })
            },
        ),
        Row::new(
            Run,
            "READY_HOST",
            "The Host header of that check, such as one of Django's ALLOWED_HOSTS",
            move |app, value| {
                value.parse("a host such as shop.example.com, with no scheme", |text| {
                    (is_word(text) && !text.contains('/'))
                        .then(|| app.ready.host = Some(text.into()))
                })
            },
        ),
        Row::new(
            Run,
            "READY_SCHEME",
            "The X-Forwarded-Proto of that check: http or https",
            |app, value| {
                value.parse("http or https", |text| {
                    let scheme = text.trim_end_matches("://").to_ascii_lowercase();
                    matches!(&*scheme, "http" | "https")
                        .then(|| app.ready.is_https = scheme == "https")
                })
            },
        )
        .by_default("http"),
        Row::new(Run, "CHECK_INTERVAL_MS", "The time between two checks", |app, value| {
            value.budget().map(|time| app.check_interval = time.min(LONGEST_TIME))
        })
        .by_default("1000"),
        Row::new(
            Run,
            "HUNG_TIMEOUT_MS",
            "The application hangs if it leaves a check unanswered and sends nothing for this long",
            |app, value| value.budget().map(|time| app.hung_timeout = time),
        )
        .by_default("30000"),
        Row::new(
            Run,
            "PROBATION_MS",
            "How long the old copy stands by after a deploy, in case the new one fails",
            |app, value| value.delay().map(|time| app.probation = time.min(LONGEST_TIME)),
        )
        .by_default("5000"),
        Row::switch(
            Run,
            "RESTART",
            "Start the application again if it ends or hangs",
            |app, on| {
                app.restarts = on;
            },
        ),
        Row::new(Run, "MAX_RESTARTS", "Exit when it needs more restarts in a row", |app, value| {
            value.parse("a whole number", |text| text.parse().ok().map(|it| app.max_restarts = it))
        })
        .by_default("10"),
        list(
            Run,
            "STATIC",
            "Serve a folder beside the application, such as /assets=dist/assets; repeatable",
            Statics::ACCEPTS,
            |app: &mut Application, pair| app.statics.add(pair),
        ),
        Row::switch(
            Run,
            "BUFFER_REQUESTS",
            "Collect each request's body, within MAX_BUFFERED_BYTES, before the application gets it",
            |app, on| app.buffers_requests = on,
        ),
        Row::new(
            Run,
            "APP_SIGNAL",
            "The signal that asks the application to stop",
            |app, value| value.signal().map(|signal| app.signal = signal),
        )
        .by_default("TERM"),
        Row::switch(
            Run,
            "ALLOW_EXPOSED",
            "Start even if the application listens on a public address that cannot be confined to loopback",
            |app, on| app.may_be_exposed = on,
        ),
    ]
}
