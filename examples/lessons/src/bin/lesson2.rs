//! Lesson 2: signals and the self-pipe. By hand, and then press Ctrl-C:
//!
//!     cargo run -p lessons --bin lesson2 -- no-handler

use std::{io, process};

use lastcall::{Config, Exit, Loop, Router, Server, Signal};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["no-handler", "handler"]) else { return Ok(Exit::USAGE) };
    let mut lp = Loop::new()?;
    let routes = Router::new().get("/", |_, _, res| res.text("ok\n"));
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    if way == "handler" {
        for signal in [Signal::TERM, Signal::INT] {
            // The real handler only writes a byte to a pipe. The loop calls this when it reads it.
            lp.on_signal(signal, move |lp| {
                println!("{signal}: closing the server");
                server.close(lp, |_, _| println!("cleaned up"));
            })?;
        }
    }

    println!("listening on http://{} (pid {})", server.local_addr(&lp)?, process::id());
    lp.run()
}
