//! `GET /` and `GET /slow` on tiny_http, a blocking server. The library reads each connection on a
//! thread of its own, and queues the requests for the application.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use contenders::DEFAULT_SLOW_MS;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tiny_http::{Method, Request, Response, Server};

fn main() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let server = Server::from_listener(contenders::listen()?, None).map_err(io::Error::other)?;
    let server = Arc::new(server);
    let to_stop = server.clone();
    thread::spawn(move || signals.forever().for_each(|_| to_stop.unblock()));
    server.incoming_requests().for_each(route);
    Ok(())
}

fn route(req: Request) {
    let (path, query) = req.url().split_once('?').unwrap_or((req.url(), ""));
    match (req.method(), path) {
        (Method::Get, "/") => answer(req, 200, "ok\n"),
        (Method::Get, "/slow") => {
            let ms = query.split('&').find_map(|pair| pair.strip_prefix("ms="));
            match ms.map_or(Ok(DEFAULT_SLOW_MS), str::parse) {
                Ok(ms) => slow(req, Duration::from_millis(ms)),
                Err(_) => answer(req, 400, "ms must be a number\n"),
            }
        }
        _ => answer(req, 404, "not found\n"),
    }
}

/// A handler that waits needs a thread, or it would hold up every other request.
fn slow(req: Request, delay: Duration) {
    thread::spawn(move || {
        thread::sleep(delay);
        answer(req, 200, "slow result\n");
    });
}

fn answer(req: Request, status: u16, body: &str) {
    // This fails only if the client has gone.
    let _ = req.respond(Response::from_string(body).with_status_code(status));
}
