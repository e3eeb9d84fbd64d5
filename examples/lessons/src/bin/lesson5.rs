//! Lesson 5: readiness, the drain delay and the accept queue. By hand, press Ctrl-C and then open
//! /readyz:
//!
//!     cargo run -p lessons --bin lesson5 -- delay

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use lastcall::{Config, Exit, Listener, Loop, Router, Server, Signal};

const DRAIN_DELAY: Duration = Duration::from_secs(2);

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["no-delay", "destroy", "delay"]) else { return Ok(Exit::USAGE) };
    let mut lp = Loop::new()?;
    let is_ready = Rc::new(Cell::new(true));
    let routes = Router::new().get("/", |_, _, res| res.text("ok\n")).get("/readyz", {
        let is_ready = is_ready.clone();
        move |_, _, res| match is_ready.get() {
            true => res.text("ready\n"),
            false => res.status(503).text("draining\n"),
        }
    });
    let config = Config::from_env()?;
    let server = Server::start(&mut lp, Listener::bind(&config.listen)?, config.limits, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        let is_ready = is_ready.clone();
        lp.on_signal(signal, move |lp| {
            println!("{signal}: shutting down");
            is_ready.set(false);
            match way {
                "no-delay" => close(lp, server),
                // Closes the listening socket as it stands, whoever waits in its queue.
                "destroy" => lp.destroy(server),
                _ => _ = lp.set_timeout(DRAIN_DELAY, move |lp| close(lp, server)),
            }
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    lp.run()
}

fn close(lp: &mut Loop, server: Server) {
    println!("refusing new connections");
    server.close(lp, |_, _| println!("server closed"));
}
