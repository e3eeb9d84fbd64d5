//! Reading the dates in a request's conditions.

use crate::proto::date::MONTHS;
use crate::proto::syntax::decimal;
use crate::util::text::{days_before, month_lengths};

/// The seconds since 1970 of a date as [`HttpDate`](crate::proto::HttpDate) writes it, or in the two older forms that a
/// server must accept: `Sunday, 06-Nov-94 08:49:37 GMT` and `Sun Nov  6 08:49:37 1994`.
pub(super) fn parse(text: &[u8]) -> Option<u64> {
    // Some old clients add `; length=N`.
    let date = text.split(|&byte| byte == b';').next()?;
    let words = date.split(|byte| b" ,-:".contains(byte)).filter(|word| !word.is_empty());
    let is = |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes());
    let (day, month, year, time) = match Vec::from_iter(words.take(9))[..] {
        [_, day, month, year, h, m, s, zone] if is(zone, "GMT") || is(zone, "UTC") => {
            (day, month, year, [h, m, s])
        }
        [_, month, day, h, m, s, year] => (day, month, year, [h, m, s]),
        _ => return None,
    };
    let year = match decimal(year)? {
        short @ ..70 => 2000 + short,
        short @ 70..100 => 1900 + short,
        full @ 1970..=9999 => full,
        _ => return None,
    };
    let (month, lengths) = (MONTHS.iter().position(|name| is(month, name))?, month_lengths(year));
    let day = decimal(day).filter(|day| (1..=lengths[month]).contains(day))?;
    let days = days_before(year) + lengths[..month].iter().sum::<u64>() + day - 1;
    let [Some(hour @ ..24), Some(minute @ ..60), Some(second @ ..=60)] = time.map(decimal) else {
        return None;
    };
    Some(days * 86_400 + hour * 3600 + minute * 60 + second)
}

#[cfg(test)]
mod tests {
    use crate::proto::HttpDate;

    fn parse(text: &str) -> Option<u64> {
        super::parse(text.as_bytes())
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
