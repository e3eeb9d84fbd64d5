//! Strings and times as logs and reports write them.

use std::fmt::{self, Display, Write};
use std::time::{Duration, SystemTime};

/// Shows a value with JSON's escapes for whatever could end a line or command a terminal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OneLine<T>(pub T);

impl<T: Display> Display for OneLine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_escaped(f, &self.0, Within::Line)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Quotes,
    Line,
}

pub(super) fn write_escaped(
    to: &mut dyn Write,
    value: &dyn Display,
    within: Within,
) -> fmt::Result {
    let quote = if within == Within::Quotes { "\"" } else { "" };
    to.write_str(quote)?;
    write!(Escaper { to, within }, "{value}")?;
    to.write_str(quote)
}

struct Escaper<'a> {
    to: &'a mut dyn Write,
    within: Within,
}

impl Write for Escaper<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let needs_escape = |c: char| match c {
            '"' | '\\' => self.within == Within::Quotes,
            // Some readers split lines at Unicode's line and paragraph separators.
            '\u{2028}' | '\u{2029}' => true,
            _ => c.is_control(),
        };
        let mut written = 0;
        for (at, c) in text.char_indices().filter(|&(_, c)| needs_escape(c)) {
            self.to.write_str(&text[written..at])?;
            match c {
                '\n' => self.to.write_str("\\n"),
                '\r' => self.to.write_str("\\r"),
                '\t' => self.to.write_str("\\t"),
                '"' | '\\' => write!(self.to, "\\{c}"),
                _ => write!(self.to, "\\u{:04x}", u32::from(c)),
            }?;
            written = at + c.len_utf8();
        }
        self.to.write_str(&text[written..])
    }
}

/// The time since 1970, shown in RFC 3339's form: `1994-11-06T08:49:37.042Z`.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp(pub Duration);

impl Timestamp {
    /// By the system's clock.
    pub fn now() -> Timestamp {
        Timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
    }
}

impl Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Utc { year, month, day, hour, minute, second } = Utc::at(self.0.as_secs());
        let millis = self.0.subsec_millis();
        write!(f, "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millis:03}Z")
    }
}

/// A moment as a calendar and a clock show it. Months and days count from 1.
pub(crate) struct Utc {
    pub year: u64,
    pub month: u64,
    pub day: u64,
    pub hour: u64,
    pub minute: u64,
    pub second: u64,
}

impl Utc {
    pub fn at(seconds_since_1970: u64) -> Utc {
        let (days, seconds) = (seconds_since_1970 / 86_400, seconds_since_1970 % 86_400);
        // No year has more than 366 days, so this guess is never too late.
        let mut year = 1970 + days / 366;
        while days_before(year + 1) <= days {
            year += 1;
        }
        let (mut month, mut day) = (1, 1 + days - days_before(year));
        for length in month_lengths(year) {
            if day <= length {
                break;
            }
            (month, day) = (month + 1, day - length);
        }
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        Utc { year, month, day, hour, minute, second }
    }
}

pub(crate) fn month_lengths(year: u64) -> [u64; 12] {
    let february = 28 + days_before(year + 1) - days_before(year) - 365;
    [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
}

/// From the start of 1970 to the start of `year`.
pub(crate) fn days_before(year: u64) -> u64 {
    let leap_days_through = |year: u64| year / 4 - year / 100 + year / 400;
    (year - 1970) * 365 + leap_days_through(year - 1) - leap_days_through(1969)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_known_times() {
        let shown = |millis| Timestamp(Duration::from_millis(millis)).to_string();
        assert_eq!(shown(0), "1970-01-01T00:00:00.000Z");
        assert_eq!(shown(784_111_777_042), "1994-11-06T08:49:37.042Z");
        assert_eq!(shown(951_868_799_999), "2000-02-29T23:59:59.999Z");
        assert_eq!(shown(1_735_689_599_000), "2024-12-31T23:59:59.000Z");
        assert_eq!(shown(1_735_689_600_000), "2025-01-01T00:00:00.000Z");
        assert_eq!(shown(4_107_542_400_000), "2100-03-01T00:00:00.000Z");
    }

    #[test]
    fn a_line_keeps_its_quotes_and_loses_its_controls() {
        assert_eq!(OneLine("\"é\"\r\n\x1b[2J").to_string(), r#""é"\r\n\u001b[2J"#);
    }
}
