//! Settings: parsing, errors and warnings.

use lastcall::{Config, Lifecycle, Loop};

use crate::support::app::{App, assert_logged, log};
use crate::support::{assert_has, ms};

#[test]
fn each_setting_reaches_its_own_field() {
    let mut config = Config::default();
    let numeric = Config::settings()
        .iter()
        .filter(|it| !["WATCHDOG", "SENTRY_DSN", "TRACE_FILE"].contains(&it.name()));
    for (setting, number) in numeric.zip(1..) {
        config.set(&setting.name().to_lowercase(), &format!(" {number} ")).unwrap();
    }
    let limits = &config.limits;
    assert_eq!(config.listen, "2");
    assert_eq!([config.drain_delay, config.shutdown_timeout, limits.idle_grace], [3, 4, 5].map(ms));
    let input = [limits.headers_timeout, limits.request_timeout];
    let others = [limits.deadline, limits.write_timeout, limits.keep_alive_timeout];
    assert_eq!(input, [6, 7].map(ms).map(Some));
    assert_eq!(others, [8, 9, 10].map(ms).map(Some));
    assert_eq!(limits.max_connections, 11);
    let sizes = [limits.max_head_bytes, limits.max_body_bytes, limits.max_buffered_bytes];
    assert_eq!(sizes, [12, 13, 14]);
}

#[test]
fn a_default_as_written_reads_back_as_the_default() {
    let mut config = Config::default();
    for setting in Config::settings().iter().filter(|it| !it.default_value().is_empty()) {
        config.set(setting.name(), &setting.default_value()).unwrap();
    }
    assert_eq!(config, Config::default());
}

#[test]
fn a_timeout_of_zero_is_off() {
    let mut config = Config::default();
    config.set("DEADLINE_MS", "0").unwrap();
    assert_eq!(config.limits.deadline, None);
}

#[test]
fn a_bad_value_changes_nothing_and_the_error_says_what_is_accepted() {
    for (name, value, accepts) in [
        ("PORT", "65536", "a port"),
        ("PORT", "", "a port"),
        ("LISTEN", "127.0.0.1", "addresses"),
        ("LISTEN", ",", "addresses"),
        ("DRAIN_DELAY_MS", "-1", "milliseconds"),
        ("SHUTDOWN_TIMEOUT_MS", "0", "above 0"),
        ("DEADLINE_MS", "5s", "0 for none"),
        ("MAX_CONNECTIONS", "0", "above 0"),
        ("MAX_BODY_BYTES", "1.5", "bytes"),
    ] {
        let mut config = Config::default();
        let error = config.set(name, value).unwrap_err().to_string();
        assert_has(&error, &format!("{name} cannot be {value:?}"));
        assert_has(&error, accepts);
        assert_eq!(config, Config::default());
    }
    assert_has(&Config::default().set("PROT", "1").unwrap_err().to_string(), "PROT");
}

#[test]
fn a_drain_delay_must_be_below_the_drains_share() {
    let mut config = Config::default();
    config.drain_delay = config.shutdown_timeout;
    let error = Lifecycle::new(&mut Loop::with_manual_clock().unwrap(), config).unwrap_err();
    assert_has(&error.to_string(), "less than the 8000 ms");

    let mut app = App::new(&[("DRAIN_DELAY_MS", "6400")]);
    app.resource("pool", ms(100));
    assert_eq!(app.run(), "pool@0 exit2@100");
    assert_logged("less than the 6400 ms");
}

#[test]
fn the_longest_timeout_overflows_nothing() {
    let mut app = App::new(&[("SHUTDOWN_TIMEOUT_MS", &u64::MAX.to_string())]);
    app.resource("pool", ms(100));
    assert_eq!(app.shut_down(), "pool@0 exit0@100");
}

#[test]
fn settings_that_are_at_odds_get_a_warning() {
    for (name, limit, warning) in [
        ("DRAIN_DELAY_MS", 3000, "WARN DRAIN_DELAY_MS plus DEADLINE_MS"),
        ("HEADERS_TIMEOUT_MS", 60_000, "WARN HEADERS_TIMEOUT_MS is above"),
    ] {
        for value in [limit, limit + 1] {
            App::new(&[(name, &value.to_string())]).advance(0);
            assert_eq!(log().contains(warning), value > limit, "{}", log());
        }
    }
}
