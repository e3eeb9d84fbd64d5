//! How long a collector has asked us to send nothing.

use std::time::Duration;

use crate::client::Response;
use crate::proto::syntax::decimal;

/// After a 429 that names no time that we can read.
const DEFAULT_PAUSE: Duration = Duration::from_secs(60);

/// What our events count as. A limit that names no category is for all of them.
const OUR_CATEGORIES: [&str; 2] = ["error", "default"];

/// Any response may set a limit, a 200 too.
pub(super) fn pause_after(response: &Response) -> Duration {
    match response.header("x-sentry-rate-limits").filter(|limits| !limits.is_empty()) {
        Some(limits) => limits.split(',').filter_map(pause_for_us).max().unwrap_or_default(),
        None if response.status() == 429 => {
            response.header("retry-after").and_then(seconds).unwrap_or(DEFAULT_PAUSE)
        }
        None => Duration::ZERO,
    }
}

/// `limit` is `seconds:category;category:scope`, and perhaps more.
fn pause_for_us(limit: &str) -> Option<Duration> {
    let mut fields = limit.split(':').map(str::trim_ascii);
    let (pause, categories) = (seconds(fields.next()?)?, fields.next().unwrap_or_default());
    let is_ours =
        |name: &str| OUR_CATEGORIES.iter().any(|it| it.eq_ignore_ascii_case(name.trim_ascii()));
    (categories.is_empty() || categories.split(';').any(is_ours)).then_some(pause)
}

/// A fraction is rounded up.
fn seconds(text: &str) -> Option<Duration> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let has_fraction = fraction.bytes().any(|digit| digit != b'0');
    Some(Duration::from_secs(decimal(whole.as_bytes())?.saturating_add(has_fraction.into())))
}
