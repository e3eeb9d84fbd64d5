//! The library's logger, with env_logger's reading of `RUST_LOG`.

use lastcall::logging::{Format, Logger};
use log::{LevelFilter, Log};

pub fn init(filter: &str, format: Format) {
    let filter = env_logger::Builder::new()
        // A filter meant for another program must not hide why we failed to start.
        .filter_level(LevelFilter::Error)
        .parse_filters(filter)
        .build();
    let logger = Logger::default().format(format).level(filter.filter());
    logger.filter(move |record| filter.enabled(record)).install().expect("the first logger");
}

/// Whether every level in a `RUST_LOG` is a real one. env_logger would take a lone `warning` for
/// the name of a module, and quietly log next to nothing.
pub fn is_filter(filter: &str) -> bool {
    let is_level = |text: &str| text.trim().parse::<LevelFilter>().is_ok();
    filter.split(',').map(str::trim).all(|directive| match directive.split_once('=') {
        Some((_module, level)) => is_level(level),
        None => directive.is_empty() || directive.starts_with("lastcall") || is_level(directive),
    })
}

/// After a failed start, news of the listeners closing would only bury the line that says what
/// failed. Whoever asked for `debug` still gets it.
pub fn hide_progress() {
    if log::max_level() == log::LevelFilter::Info {
        log::set_max_level(log::LevelFilter::Error);
    }
}
