//! The text of `--help`.

use std::iter;

use super::settings::{SETTINGS, Setting, flags, has_bare_variable, prefixed_name};

const INTRODUCTION: &str = "\
Examples:
  lastcall .                        Serve this folder at http://127.0.0.1:3800/
  lastcall public -p 8080           Another folder, on another port
  lastcall public --listen :8080    For other machines too
  lastcall dist --spa --access-log  A single-page app, with a line for each request
  lastcall                          Demo routes, to watch a shutdown that drops no request
  lastcall run -- node app.js       Give another server that shutdown, and safe deploys
  lastcall deploy                   Have that replace its application, and wait for the outcome
  lastcall status                   Ask it which copy serves
  lastcall probe                    Ask a running server whether it is ready

Usage: lastcall [FOLDER] [--SETTING [VALUE]]...
       lastcall run [--SETTING [VALUE]]... [--] COMMAND [ARGUMENT]...
       lastcall deploy [--port PORT | --listen ADDRESS]
       lastcall status [--port PORT | --listen ADDRESS] [--json]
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
COMMAND. Each copy has RESTART_TIMEOUT_MS to become ready. DEADLINE_MS and
MAX_BODY_BYTES are off unless set. If COMMAND exits by itself and is not
restarted, its exit code is ours.
The environment is COMMAND's: the only bare names that run reads are PORT, LISTEN,
LISTEN_HOST, STATUS_LISTEN, TLS_CERT, TLS_KEY, PROXY_PROTOCOL, PID_FILE, TRACE_FILE
and DRAIN_DELAY_MS.

deploy, like SIGHUP, has run start a second copy and switch to it. It exits 0 once
that has got through its probation, and otherwise 1, with the old copy serving.
deploy and status find the server as probe does, or by systemd's MAINPID.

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

pub fn help() -> String {
    let mut text = INTRODUCTION.to_owned();
    let groups = || SETTINGS.iter().map(Setting::group);
    for group in iter::successors(groups().min(), |last| groups().filter(|it| it > last).min()) {
        text += &format!("\n{group}:\n");
        text.extend(SETTINGS.iter().filter(|it| it.group() == group).map(entry));
    }
    text + CONCLUSION
}

fn entry(setting: &Setting) -> String {
    let note = match (setting.default_value(), setting.is_switch()) {
        ("", false) => String::new(),
        (default, false) => format!(" [default: {default}]"),
        (default, true) => format!(" [switch] [default: {default}]"),
    };
    let variable = match has_bare_variable(setting) {
        true => setting.name().into(),
        false => prefixed_name(setting),
    };
    format!("  {}, {variable}{note}\n      {}\n", flags(setting).join(", "), setting.help())
}
