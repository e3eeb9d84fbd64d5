//! The format of dates in headers.

use std::fmt;

use super::syntax::decimal;
use crate::util::Utc;

const WEEKDAYS: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// Seconds since 1970, shown as `Sun, 06 Nov 1994 08:49:37 GMT`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HttpDate(pub u64);

impl HttpDate {
    /// Reads that form, and the two older ones that a server must accept:
    /// `Sunday, 06-Nov-94 08:49:37 GMT` and `Sun Nov  6 08:49:37 1994`.
    pub fn parse(text: &str) -> Option<HttpDate> {
        // Some old clients add `; length=N`.
        let date = text.as_bytes().split(|&byte| byte == b';').next()?;
        let words = date.split(|byte| b" ,-:".contains(byte)).filter(|word| !word.is_empty());
        let is = |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        let (day, month, year, [hour, minute, second]) = match words.take(9).collect::<Vec<_>>()[..]
        {
            [_, day, month, year, h, m, s, zone] if is(zone, "GMT") || is(zone, "UTC") => {
                (day, month, year, [h, m, s])
            }
            [_, month, day, h, m, s, year] => (day, month, year, [h, m, s]),
            _ => return None,
        };
        let utc = Utc {
            year: match decimal(year)? {
                short @ ..70 => 2000 + short,
                short @ 70..100 => 1900 + short,
                full => full,
            },
            month: 1 + MONTHS.iter().position(|name| is(month, name))? as u64,
            day: decimal(day)?,
            hour: decimal(hour)?,
            minute: decimal(minute)?,
            second: decimal(second)?,
        };
        utc.seconds_since_1970().map(HttpDate)
    }
}

impl fmt::Display for HttpDate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Utc { year, month, day, hour, minute, second } = Utc::at(self.0);
        let weekday = WEEKDAYS[(self.0 / 86_400 % 7) as usize];
        let month = MONTHS[month as usize - 1];
        write!(f, "{weekday}, {day:02} {month} {year} {hour:02}:{minute:02}:{second:02} GMT")
    }
}

#[cfg(test)]
mod tests {
    use super::HttpDate;

    fn parse(text: &str) -> Option<u64> {
        HttpDate::parse(text).map(|date| date.0)
    }

    #[test]
    fn reads_what_it_writes() {
        for seconds in (0..5_000_000_000).step_by(1_000_003) {
            assert_eq!(parse(&HttpDate(seconds).to_string()), Some(seconds));
        }
    }

    #[test]
    fn reads_old_and_untidy_forms() {
        for text in [
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
            "sun,  6 NOV 1994 08:49:37 utc",
            "Sun, 06 Nov 1994 08:49:37 GMT; length=12",
        ] {
            assert_eq!(parse(text), Some(784_111_777), "{text}");
        }
        assert_eq!(parse("Tuesday, 29-Feb-00 23:59:59 GMT"), Some(951_868_799));
    }

    #[test]
    fn refuses_what_is_no_date() {
        for text in [
            "",
            "yesterday",
            "Sun, 06 Nov 1994 08:49:37 PST",
            "Sun, 00 Nov 1994 08:49:37 GMT",
            "Mon, 29 Feb 2100 00:00:00 GMT",
            "Sun, 06 Nov 1994 24:00:00 GMT",
            "Wed, 31 Dec 1969 23:59:59 GMT",
            "Sun, 06 Nov 99999999999999999999 08:49:37 GMT",
            "Sun, 06 Nov 1994 08:49:37 GMT, Mon, 07 Nov 1994 08:49:37 GMT",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn formats_known_dates() {
        assert_eq!(HttpDate(0).to_string(), "Thu, 01 Jan 1970 00:00:00 GMT");
        assert_eq!(HttpDate(784_111_777).to_string(), "Sun, 06 Nov 1994 08:49:37 GMT");
        assert_eq!(HttpDate(951_868_799).to_string(), "Tue, 29 Feb 2000 23:59:59 GMT");
        assert_eq!(HttpDate(4_107_542_400).to_string(), "Mon, 01 Mar 2100 00:00:00 GMT");
    }
}
