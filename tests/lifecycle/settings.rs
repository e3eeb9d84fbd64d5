//! Settings: parsing, errors and warnings.

use lastcall::{Config, Lifecycle, Loop};

use crate::support::app::{App, assert_logged, log};
use crate::support::folder::Folder;
#[cfg(feature = "cli")]
use crate::support::process::{Process, lastcall};
use crate::support::{assert_has, ms};

#[test]
fn each_setting_reaches_its_own_field() {
    let mut config = Config::default();
    let others = ["LISTEN_HOST", "WATCHDOG", "SENTRY_DSN", "TRACE_FILE", "STOP_SIGNAL"];
    let texts = ["TLS_CERT", "TLS_KEY", "TRUSTED_PROXIES", "PROXY_PROTOCOL"];
    let is_numeric = |name| !others.contains(&name) && !texts.contains(&name);
    let numeric = Config::settings().iter().filter(|it| is_numeric(it.name()));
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
        config.set(setting.name(), setting.default_value()).unwrap();
    }
    assert_eq!(config, Config::default());
}

#[test]
fn times_and_sizes_take_units() {
    let times = [("500ms", 500), ("10s", 10_000), ("1.1 S", 1100), (".5s", 500), ("2m", 120_000)];
    for (text, millis) in times.into_iter().chain([("1h", 3_600_000), ("0.1ms", 1)]) {
        assert_eq!(with(&[("DEADLINE_MS", text)]).limits.deadline, Some(ms(millis)), "{text}");
    }
    assert_eq!(with(&[("DEADLINE_MS", "0s")]).limits.deadline, None);
    let sizes = [("7B", 7), ("64k", 64 << 10), ("10MB", 10 << 20), ("1.5 GiB", 3 << 29)];
    for (text, bytes) in sizes.into_iter().chain([("99999999999.5TB", u64::MAX)]) {
        assert_eq!(with(&[("MAX_BODY_BYTES", text)]).limits.max_body_bytes, bytes, "{text}");
    }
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
        ("LISTEN_HOST", "0.0.0.0:80", "with no port"),
        ("LISTEN_HOST", "[::]:80", "with no port"),
        ("LISTEN_HOST", "[::1", "with no port"),
        ("LISTEN_HOST", "a=b", "a host name"),
        ("LISTEN_HOST", "a,b", "a host name"),
        ("LISTEN_HOST", "unix", "a host name"),
        ("LISTEN_HOST", "unix:/run/app", "a host name"),
        ("LISTEN_HOST", "", "a host name"),
        ("DRAIN_DELAY_MS", "-1", "milliseconds"),
        ("SHUTDOWN_TIMEOUT_MS", "0", "above 0"),
        ("DEADLINE_MS", "5 parsecs", "0 for none"),
        ("DEADLINE_MS", "1.5", "such as 1.5s"),
        ("DEADLINE_MS", "s", "such as 1.5s"),
        ("DEADLINE_MS", "1.s", "such as 1.5s"),
        ("DEADLINE_MS", "-1s", "such as 1.5s"),
        ("DEADLINE_MS", "1e3s", "such as 1.5s"),
        ("DEADLINE_MS", "5MB", "such as 1.5s"),
        ("SHUTDOWN_TIMEOUT_MS", "0.0s", "above 0"),
        ("MAX_BODY_BYTES", "5s", "such as 10MB"),
        ("PORT", "8k", "a port"),
        ("LISTEN", ":", "addresses"),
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
fn sizes_can_pass_4_gib() {
    let limits = with(&[("MAX_BODY_BYTES", "5368709120")]).limits;
    assert_eq!([limits.max_body_bytes, limits.max_buffered_bytes], [5 << 30; 2]);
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

fn with(settings: &[(&str, &str)]) -> Config {
    let mut config = Config::default();
    settings.iter().for_each(|(name, value)| config.set(name, value).unwrap());
    config
}

#[test]
fn port_binds_on_listen_host_in_either_order_and_the_last_address_wins() {
    for (host, expected) in [
        ("0.0.0.0", "0.0.0.0:80"),
        ("::", "[::]:80"),
        ("[::1]", "[::1]:80"),
        ("localhost", "localhost:80"),
    ] {
        let (host, port, listen) =
            (("LISTEN_HOST", host), ("PORT", "80"), ("LISTEN", "10.0.0.1:9"));
        assert_eq!(with(&[host]).listen, expected.replace(":80", ":3800"));
        assert_eq!([with(&[host, port]).listen, with(&[port, host]).listen], [expected; 2]);
        assert_eq!(with(&[host, port, listen]).listen, listen.1);
        assert_eq!(with(&[port, listen, host]).listen, expected.replace(":80", ":9"));
        assert_eq!(with(&[port, ("LISTEN", ":1,:2"), host]).listen, expected);
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_binary_takes_listen_host_and_port_from_flags_and_variables_alike() {
    let flag = ["--listen-host", "127.0.0.2"];
    let (_server, address) = Process::serve(lastcall().args(flag));
    assert_eq!(address.ip().to_string(), "127.0.0.2");
    let mut command = lastcall();
    command.env("LISTEN_HOST", "127.0.0.2").env("PORT", "1").args(["--port", "0"]);
    assert_eq!(Process::serve(&mut command).1.ip().to_string(), "127.0.0.2");
    let (_server, address) = Process::serve(lastcall().env("LISTEN", "127.0.0.3:0").args(flag));
    assert_eq!(address.ip().to_string(), "127.0.0.2");
}

#[cfg(feature = "cli")]
#[test]
fn a_prefixed_variable_wins_over_any_bare_one_in_the_binary_and_the_library() {
    let folder = Folder::new();
    for (variables, ip) in [
        (&[("LISTEN_HOST", "a=b"), ("LASTCALL_LISTEN_HOST", "127.0.0.2")][..], "127.0.0.2"),
        (&[("LISTEN", "127.0.0.3:0"), ("LASTCALL_LISTEN_HOST", "127.0.0.2")], "127.0.0.2"),
        (&[("LISTEN", "127.0.0.3:0"), ("LASTCALL_PORT", "0")], "127.0.0.1"),
        (&[("LISTEN", "127.0.0.3:0"), ("LISTEN_HOST", "127.0.0.2")], "127.0.0.3"),
        (&[("LASTCALL_LISTEN", ""), ("LISTEN_HOST", "127.0.0.2")], "127.0.0.2"),
        // What Kubernetes sets for a Service called lastcall.
        (&[("LASTCALL_PORT", "tcp://127.0.0.4:80")], "127.0.0.1"),
    ] {
        for mut command in [lastcall(), folder.app()] {
            let (_server, address) = Process::serve(command.envs(variables.iter().copied()));
            assert_eq!(address.ip().to_string(), ip, "{variables:?}");
        }
    }
}

// macOS refuses such a name.
#[cfg(all(feature = "cli", target_os = "linux"))]
#[test]
fn a_path_in_a_variable_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let folder = Folder::new();
    let path = folder.0.join(std::ffi::OsStr::from_bytes(b"caf\xe9.pid"));
    let _serving = Process::serve(folder.app().env("PID_FILE", &path));
    assert!(path.exists());
}

#[test]
fn the_default_buffer_bound_grows_to_fit_a_body_and_a_chosen_one_does_not() {
    let bound = |settings: &[_]| with(settings).limits.max_buffered_bytes;
    let usual = Config::default().limits.max_buffered_bytes;
    let (large, small) = (("MAX_BODY_BYTES", "100000000"), ("MAX_BODY_BYTES", "1"));
    assert_eq!(
        [bound(&[large]), bound(&[small]), bound(&[large, small])],
        [100_000_000, usual, usual]
    );
    let chosen = ("MAX_BUFFERED_BYTES", &*usual.to_string());
    assert_eq!([bound(&[large, chosen]), bound(&[chosen, large])], [usual; 2]);

    let mut config = Config::default();
    config.limits.max_buffered_bytes = 1000;
    config.set(large.0, large.1).unwrap();
    assert_eq!(config.limits.max_buffered_bytes, 1000);

    for (settings, warns) in
        [(&[large][..], false), (&[large, chosen], true), (&[small, chosen], false)]
    {
        App::new(settings).advance(0);
        assert_eq!(log().contains("WARN MAX_BODY_BYTES is above MAX_BUFFERED_BYTES"), warns);
    }
}

#[cfg(not(any(feature = "proxy", feature = "report", feature = "tls")))]
#[test]
fn a_setting_whose_feature_is_absent_names_that_feature() {
    let mut config = Config::default();
    for (name, feature) in [
        ("TLS_CERT", "tls"),
        ("TLS_KEY", "tls"),
        ("TRUSTED_PROXIES", "proxy"),
        ("PROXY_PROTOCOL", "proxy"),
        ("SENTRY_DSN", "report"),
    ] {
        let error = config.set(name, "1").unwrap_err().to_string();
        assert_has(&error, name);
        assert_has(&error, &format!("--features {feature}"));
        // The environment fails the start only for what is in the table.
        let is_protection = feature != "report";
        assert_eq!(Config::settings().iter().any(|it| it.name() == name), is_protection);
    }
    config.set("PROXY_PROTOCOL", "off").unwrap();
}
