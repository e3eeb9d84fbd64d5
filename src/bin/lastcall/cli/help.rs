//! The text of `--help`.

use super::settings::{HEADERS, ROOT, Setting};

const INTRODUCTION: &str = "\
Examples:
  lastcall .                        Serve this folder at http://127.0.0.1:3800/
  lastcall public -p 8080           Another folder, on another port
  lastcall public --listen :8080    For other machines too
  lastcall dist --spa --access-log  A single-page app, with a line for each request
  lastcall                          Demo routes, to watch a shutdown that drops no request
  lastcall run -- node app.js       Give another server that shutdown, and deploys by SIGHUP
  lastcall probe                    Ask a running server whether it is ready

Usage: lastcall [FOLDER] [--SETTING [VALUE]]...
       lastcall run [--SETTING [VALUE]]... [--] COMMAND [ARGUMENT]...
       lastcall probe [PATH or URL] [--SETTING [VALUE]]...

Each setting is a flag and an environment variable, and the flag wins. Every
variable can have LASTCALL_ in front, and then wins over its bare name.
A switch needs no value: --access-log is on, and --access-log=0 is off.
A time is in milliseconds, or like 500ms, 1.5s or 2m. A size is in bytes, or
like 64k or 10MB. A timeout of 0 is off, except the shutdown's, the fatal one,
the restart's and a replaced process's.
";

const CONCLUSION: &str = "
  -h, --help
  -V, --version

run starts COMMAND with PORT, and {port} in its arguments, set to a private port,
and forwards every request there. A stop signal drains first, and only then stops
COMMAND. SIGHUP starts a second copy, and switches to it once it is ready. Each
copy has RESTART_TIMEOUT_MS to become ready. DEADLINE_MS and MAX_BODY_BYTES are
off unless set. If COMMAND exits by itself, its exit code is ours.
The environment is COMMAND's: the only bare names that run reads are PORT, LISTEN,
LISTEN_HOST, STATUS_LISTEN, TLS_CERT, TLS_KEY, PROXY_PROTOCOL, PID_FILE, TRACE_FILE
and DRAIN_DELAY_MS.

probe asks for /readyz, at the address that STATUS_LISTEN, PORT or LISTEN gives.
It exits 0 for a status from 200 to 399 within 3 s, and otherwise 1. With TLS_CERT
it speaks HTTPS, and checks the certificate only for a whole URL.

Without run:
Routes: /readyz, /livez
With no folder, also: /metrics, /, /slow?ms=N, POST /echo, /bytes?n=N, /events
Stop it with SIGTERM, SIGQUIT, SIGHUP or Ctrl-C; a second Ctrl-C forces the exit.
With TLS_CERT, SIGHUP reloads the certificate instead.
SIGUSR1 logs what is in flight.
SIGUSR2 replaces it with the executable now on disk, and refuses no client.
Exit codes: 0 nothing was cut short, 1 forced exit or failure, 2 bad usage.
";

/// In the order that they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Everyday,
    Files,
    Run,
    Network,
    Stopping,
    Limits,
    Observing,
}

impl Group {
    fn of(setting: Setting) -> Group {
        match setting.name() {
            "PORT" | "LISTEN_HOST" | "LISTEN" | ROOT | HEADERS | "ACCESS_LOG" => Group::Everyday,
            _ if setting.is_for_files() => Group::Files,
            _ if setting.is_for_run() => Group::Run,
            "TLS_CERT" | "TLS_KEY" | "TRUSTED_PROXIES" | "PROXY_PROTOCOL" => Group::Network,
            "DRAIN_DELAY_MS"
            | "SHUTDOWN_TIMEOUT_MS"
            | "IDLE_GRACE_MS"
            | "FATAL_TIMEOUT_MS"
            | "WATCHDOG"
            | "PID_FILE"
            | "RESTART_TIMEOUT_MS"
            | "REPLACED_TIMEOUT_MS" => Group::Stopping,
            name if name.ends_with("_MS") || name.starts_with("MAX_") => Group::Limits,
            _ => Group::Observing,
        }
    }

    fn title(self) -> &'static str {
        match self {
            Group::Everyday => "Everyday",
            Group::Files => "Serving a folder",
            Group::Run => "Running an application",
            Group::Network => "HTTPS and proxies",
            Group::Stopping => "Stopping and restarting",
            Group::Limits => "Timeouts and limits",
            Group::Observing => "Logs and diagnosis",
        }
    }
}

pub fn help() -> String {
    let mut settings = Vec::from_iter(Setting::all());
    settings.sort_by_key(|&setting| Group::of(setting));
    let mut text = INTRODUCTION.to_owned();
    for group in settings.chunk_by(|&a, &b| Group::of(a) == Group::of(b)) {
        text += &format!("\n{}:\n", Group::of(group[0]).title());
        text.extend(group.iter().copied().map(entry));
    }
    text + CONCLUSION
}

fn entry(setting: Setting) -> String {
    let note = match (setting.default_value(), setting.is_switch()) {
        (default, false) if default.is_empty() => default,
        (default, false) => format!(" [default: {default}]"),
        (default, true) if default.is_empty() => " [switch]".into(),
        (default, true) => format!(" [switch] [default: {default}]"),
    };
    let variable = match setting.has_bare_variable() {
        true => setting.name().into(),
        false => setting.prefixed_name(),
    };
    format!("  {}, {variable}{note}\n      {}\n", setting.flags().join(", "), setting.help())
}
