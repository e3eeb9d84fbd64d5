//! Lesson 1: what keeps a loop alive. By hand, and then press Ctrl-C:
//!
//!     cargo run -p lessons --bin lesson1 -- referenced

use std::io;
use std::time::Duration;

use lastcall::{Config, Exit, Loop, Router, Server, Signal};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["referenced", "unreferenced"]) else { return Ok(Exit::USAGE) };
    let mut lp = Loop::new()?;
    let routes = Router::new().get("/", |_, _, res| res.text("ok\n"));
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        lp.on_signal(signal, move |lp| {
            lp.set_timeout(Duration::ZERO, |_| println!("timers phase: a timer of 0 ms"));
            lp.set_immediate(|_| println!("immediates phase: an immediate"));
            println!("poll phase: {signal}");
            shut_down(lp, server, way);
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    let exit = lp.run()?;
    println!("the loop ran empty");
    Ok(exit)
}

fn shut_down(lp: &mut Loop, server: Server, way: &str) {
    server.close(lp, |lp, _| {
        let holders: Vec<_> = lp.active_handles().into_iter().map(|held| held.label).collect();
        println!("server closed; still referenced: {holders:?}");
    });

    // In case a request never finishes.
    let force = lp.set_timeout(Duration::from_secs(3), move |lp| {
        println!("out of time: cutting connections");
        lp.set_exit_code(Exit::FAILURE);
        server.close_all_connections(lp);
    });
    lp.set_label(force, "force timer");
    if way == "unreferenced" {
        lp.unref(force);
    }
}
