//! A gateway's admin service: a single-page app, a JSON API, a login, a firmware update and a serial
//! console, over HTTPS. The README beside this file says how to run it.

mod firmware;
mod login;
mod network;

use std::env;
use std::error::Error;
use std::rc::Rc;

use lastcall::files::Files;
use lastcall::logging::{self, Logger};
use lastcall::websocket::{Endpoint, WebSocketLimits};
use lastcall::{
    ConfigError, ErrorPage, Exit, Handler, HttpError, Lifecycle, Loop, PanicPolicy, Request,
    Router, fd, handler, with_state,
};
use serde_json::json;

use login::{PASSWORD_VARIABLE, SessionEnd, Sessions};

const PAGE: &[(&str, &[u8])] = &[
    ("index.html", include_bytes!("page/index.html")),
    ("app.js", include_bytes!("page/app.js")),
    ("style.css", include_bytes!("page/style.css")),
];

fn main() -> Exit {
    Lifecycle::run(start)
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    Logger::from_env()?.install()?;
    if lifecycle.config().tls_cert.is_none() {
        return Err(
            ConfigError::new("TLS_CERT", "", "a certificate, as the login needs HTTPS").into()
        );
    }
    let sessions =
        Rc::new(Sessions::new(required(PASSWORD_VARIABLE, "the password to log in with")?));
    let firmware = firmware::routes(lp, lifecycle, required("UPDATER", "the path of a program")?)?;

    let behind_login = Router::new()
        .post("/logout", with_state(&sessions, login::log_out))
        .mount("/network", network::routes())
        .mount("/firmware", firmware)
        .route("GET", "/serial", serial_console())
        .on_head(sessions.gate());
    let api = Router::new()
        .post("/login", with_state(&sessions, login::log_in))
        .mount("/", behind_login)
        .render_errors(as_json);
    let admin = Router::new().mount("/api", api).fallback(Files::embedded(PAGE));
    let site = Router::new()
        .get("/readyz", lifecycle.readiness())
        .fallback(admin.on_head(login::require_https))
        // A bug in one request must not end a process that is writing the flash.
        .panic_policy(PanicPolicy::FailRequest)
        .on_head(logging::request_id);

    lifecycle.serve(lp, site)?.on_complete(lp, logging::access_log);
    Ok(())
}

fn required(name: &str, meaning: &str) -> Result<String, ConfigError> {
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| ConfigError::new(name, "", meaning))
}

fn as_json(error: &HttpError, req: &Request) -> ErrorPage {
    ErrorPage::json(json!({ "error": error.message(), "id": req.id().as_deref() }).to_string())
}

fn serial_console() -> impl Handler {
    let mut limits = WebSocketLimits::default();
    // Two consoles would each get a part of the port's bytes.
    limits.max_connections = 1;
    let (endpoint, port) = (Endpoint::new(limits), env::var_os("SERIAL_PORT"));
    handler(move |lp, req, res| {
        let port = port.as_ref().ok_or(HttpError::new(404, "SERIAL_PORT is not set"))?;
        endpoint.bridge_until(req, res, fd::open(lp, port)?, &SessionEnd::of(req)?);
        Ok(())
    })
}
