//! Log lines on stderr, with millisecond times.

use std::io::Write;
use std::time::SystemTime;

use log::LevelFilter;

pub fn init(filter: &str) {
    env_logger::Builder::new()
        // A filter meant for another program must not hide why we failed to start.
        .filter_level(LevelFilter::Error)
        .parse_filters(filter)
        .format(|out, record| {
            writeln!(out, "{} {:<5} {}", time_of_day(), record.level(), record.args())
        })
        .init();
}

/// Whether each `module=level` in a `RUST_LOG` names a real level.
pub fn is_filter(filter: &str) -> bool {
    let mut levels = filter.split(',').filter_map(|directive| directive.split_once('='));
    levels.all(|(_, level)| level.trim().parse::<LevelFilter>().is_ok())
}

/// In UTC.
fn time_of_day() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (seconds, millis) = (now.as_secs(), now.subsec_millis());
    format!("{:02}:{:02}:{:02}.{millis:03}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}
