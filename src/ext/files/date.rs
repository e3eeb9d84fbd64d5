//! Reading the dates in a request's conditions.

use crate::proto::date::{HttpDate, MONTHS};
use crate::proto::syntax::decimal;
use crate::util::Utc;
use crate::util::text::{days_before, month_lengths};

impl HttpDate {
    /// Reads that form, and the two older ones that a server must accept:
    /// `Sunday, 06-Nov-94 08:49:37 GMT` and `Sun Nov  6 08:49:37 1994`.
    pub(super) fn parse(text: &str) -> Option<HttpDate> {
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

impl Utc {
    /// The inverse of [`at`](Self::at). `None` if no such moment lies in the years 1970 to 9999.
    fn seconds_since_1970(&self) -> Option<u64> {
        let Utc { year, month, day, hour, minute, second } = *self;
        if !(1970..=9999).contains(&year) || hour > 23 || minute > 59 || second > 60 {
            return None;
        }
        let lengths = month_lengths(year);
        let (length, earlier) = lengths.get(..usize::try_from(month).ok()?)?.split_last()?;
        (1..=*length).contains(&day).then(|| {
            let days = days_before(year) + earlier.iter().sum::<u64>() + day - 1;
            days * 86_400 + hour * 3600 + minute * 60 + second
        })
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
}
