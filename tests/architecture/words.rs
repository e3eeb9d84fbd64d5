//! What the core may not name, and what the log must be called.

use super::source::Library;

const CORE: [&str; 6] = ["probe", "event_loop", "net", "proto", "http", "shutdown"];

const CAPABILITIES: [&str; 16] = [
    "bulkhead",
    "cookie",
    "cors",
    "lifecycle",
    "metric",
    "pidfile",
    "proxy",
    "reporter",
    "restart",
    "sentry",
    "shedd",
    "stderr",
    "systemd",
    "trace",
    "watchdog",
    "websocket",
];

#[test]
fn the_core_names_no_capability() {
    for file in Library::read().0.iter().filter(|file| CORE.contains(&file.folder())) {
        // Log targets and the TRACE method are in strings.
        let code: String = file.code.split('"').step_by(2).collect();
        let code = code.to_lowercase().replace('_', "");
        let named = CAPABILITIES.iter().find(|name| code.contains(**name));
        assert_eq!(named, None, "in {}", file.path);
    }
}

#[test]
fn no_capabilitys_feature_changes_the_core() {
    for file in Library::read().0.iter().filter(|file| CORE.contains(&file.folder())) {
        let features = file.code.split("feature = \"").skip(1);
        let features: Vec<&str> = features.filter_map(|rest| rest.split('"').next()).collect();
        // The one transport may be encrypted.
        assert!(features.iter().all(|&it| it == "tls"), "{features:?} in {}", file.path);
    }
}

/// `RUST_LOG` filters name these. A line from any other module has to give one as its target.
const LOG_TARGETS: [&str; 15] = [
    "child",
    "client",
    "event_loop",
    "files",
    "http",
    "lifecycle",
    "logging",
    "metrics",
    "overload",
    "pool",
    "report",
    "sse",
    "trace",
    "websocket",
    "worker",
];

#[test]
fn every_log_line_has_a_released_target() {
    for file in &Library::read().0 {
        let code: String = file.code.split_whitespace().collect();
        let macros = ["error", "warn", "info", "debug", "trace"].map(|it| format!("log::{it}!("));
        for call in macros.iter().flat_map(|name| code.split(name).skip(1)) {
            let module = match call.strip_prefix("target:") {
                Some(target) if target.starts_with("TARGET") => continue, // The access log.
                Some(target) if target.starts_with("LOG") => top_module(&code, "LOG:&str=\""),
                Some(target) => top_module(target, "\""),
                None => &file.module[0],
            };
            assert!(LOG_TARGETS.contains(&module), "{} logs as {module}", file.path);
        }
    }
}

fn top_module<'a>(code: &'a str, before: &str) -> &'a str {
    crate::support::after(code, &format!("{before}lastcall::")).split([':', '"']).next().unwrap()
}
