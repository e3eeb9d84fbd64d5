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

/// Whether each `module=level` in a `RUST_LOG` names a real level.
pub fn is_filter(filter: &str) -> bool {
    let mut levels = filter.split(',').filter_map(|directive| directive.split_once('='));
    levels.all(|(_, level)| level.trim().parse::<LevelFilter>().is_ok())
}
