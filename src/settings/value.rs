//! The ways to read a setting's text.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::units;
use crate::{ConfigError, Signal};

const STOP_SIGNALS: [(&str, Signal); 7] = [
    ("TERM", Signal::TERM),
    ("INT", Signal::INT),
    ("QUIT", Signal::QUIT),
    ("HUP", Signal::HUP),
    ("USR1", Signal::USR1),
    ("USR2", Signal::USR2),
    ("WINCH", Signal::WINCH),
];

/// The text that was given for a setting. Its errors name the setting, and say what that accepts.
#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    pub(crate) name: &'a str,
    given: &'a OsStr,
}

impl<'a> Value<'a> {
    /// What was `given` for the setting called `name`.
    pub fn new(name: &'a str, given: &'a (impl AsRef<OsStr> + ?Sized)) -> Value<'a> {
        Value { name, given: given.as_ref() }
    }

    /// Reads it with `parse`, which gives `None` for a text that is not what it `accepts`.
    pub fn parse<V>(
        self,
        accepts: &str,
        parse: impl FnOnce(&str) -> Option<V>,
    ) -> Result<V, ConfigError> {
        parse(&self.text()).ok_or_else(|| self.refusal(accepts))
    }

    /// The error for a value that is not what the setting `accepts`.
    pub fn refusal(self, accepts: &str) -> ConfigError {
        ConfigError::new(self.name, &self.given.to_string_lossy(), accepts)
    }

    /// Without the white space around it.
    pub fn text(self) -> String {
        self.given.to_string_lossy().trim().into()
    }

    /// `None` if it is empty. It need not be UTF-8.
    pub fn path(self) -> Option<PathBuf> {
        let bytes = self.given.as_bytes().trim_ascii();
        (!bytes.is_empty()).then(|| OsStr::from_bytes(bytes).into())
    }

    /// `1`, `true`, `on`, `yes` or their opposites, in any letter case.
    pub fn switch(self) -> Result<bool, ConfigError> {
        self.parse("1 or 0", |text| match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "on" | "yes" => Some(true),
            "0" | "false" | "off" | "no" => Some(false),
            _ => None,
        })
    }

    /// A signal by which a program can be asked to stop, written as `SIGINT`, `INT`, `int` or `2`.
    pub fn signal(self) -> Result<Signal, ConfigError> {
        let text = self.text().to_ascii_uppercase();
        let (name, number) = (text.strip_prefix("SIG").unwrap_or(&text), text.parse().ok());
        let found = STOP_SIGNALS.iter().find(|it| it.0 == name || Some(it.1.number()) == number);
        let accepts = "one of the signals TERM, INT, QUIT, HUP, USR1, USR2 and WINCH";
        found.map(|it| it.1).ok_or_else(|| self.refusal(accepts))
    }

    /// A time that may be 0.
    pub fn delay(self) -> Result<Duration, ConfigError> {
        self.parse("milliseconds, or a time such as 1.5s", time)
    }

    /// A time limit that cannot be turned off.
    pub fn budget(self) -> Result<Duration, ConfigError> {
        let above_zero = |text: &str| time(text).filter(|it| !it.is_zero());
        self.parse("milliseconds above 0, or a time such as 1.5s", above_zero)
    }

    /// A time limit that 0 turns off.
    pub(crate) fn timeout(self) -> Result<Option<Duration>, ConfigError> {
        let time = self.parse("milliseconds, a time such as 1.5s, or 0 for none", time)?;
        Ok(Some(time).filter(|it| !it.is_zero()))
    }

    pub(crate) fn bytes(self) -> Result<u64, ConfigError> {
        let above_zero = |text: &str| units::bytes(text).filter(|&it| it > 0);
        self.parse("a number of bytes above 0, or a size such as 10MB", above_zero)
    }
}

fn time(text: &str) -> Option<Duration> {
    units::milliseconds(text).map(Duration::from_millis)
}
