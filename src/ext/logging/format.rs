//! What a line looks like.

use std::fmt::{self, Display, Write};
use std::str::FromStr;

use log::Level;

use crate::ConfigError;
use crate::util::{JsonString, OneLine, Timestamp};

/// Enough that most lines never have to grow.
const USUAL_LINE_BYTES: usize = 128;

/// How a [`Logger`](super::Logger) writes a record. In both forms that is exactly one line, with
/// the message's control characters escaped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `2026-01-31T09:30:00.250Z INFO  not ready`
    #[default]
    Text,
    /// An object with `time`, `level`, `target` and `message`.
    Json,
}

impl Format {
    /// `more_json` is further members for the object, each with a comma in front.
    pub(super) fn line(
        self,
        level: Level,
        target: &str,
        message: &dyn Display,
        more_json: &dyn Display,
    ) -> String {
        // An application's `Display` may fail part-way, and must not leave the line unfinished.
        let mut text = String::with_capacity(USUAL_LINE_BYTES);
        let _ = write!(text, "{message}");
        let mut line = String::with_capacity(USUAL_LINE_BYTES);
        let _ = self.write(&mut line, level, target, &text, more_json);
        line
    }

    /// Allocates nothing, so that a signal handler may use it.
    pub(super) fn write(
        self,
        to: &mut dyn Write,
        level: Level,
        target: &str,
        message: &dyn Display,
        more_json: &dyn Display,
    ) -> fmt::Result {
        let time = Timestamp::now();
        match self {
            Format::Text => writeln!(to, "{time} {level:<5} {}", OneLine(message)),
            Format::Json => writeln!(
                to,
                r#"{{"time":"{time}","level":"{level}","target":{},"message":{}{more_json}}}"#,
                JsonString(target),
                JsonString(message),
            ),
        }
    }
}

/// Reads a `LOG_FORMAT`: `text` or `json`, in any letter case.
impl FromStr for Format {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Format, ConfigError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "text" => Ok(Format::Text),
            "json" => Ok(Format::Json),
            _ => Err(ConfigError::new("LOG_FORMAT", text, "text or json")),
        }
    }
}
