//! Lesson 4: keep-alive connections. By hand, open the address in a browser and then press Ctrl-C:
//!
//!     cargo run -p lessons --bin lesson4 -- wait

use std::io;
use std::time::Duration;

use lastcall::{Config, Exit, Loop, Router, Server, Signal};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["wait", "close-idle", "close"]) else { return Ok(Exit::USAGE) };
    let mut lp = Loop::new()?;
    let routes = Router::new().get("/", |lp, _, res| {
        lp.set_timeout(Duration::from_millis(200), |_| res.text("ok\n"));
    });
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        lp.on_signal(signal, move |lp| {
            println!("{signal}: shutting down");
            match way {
                "wait" => wait_for_clients_to_leave(lp, server),
                "close-idle" => {
                    server.close_idle_connections(lp);
                    wait_for_clients_to_leave(lp, server);
                }
                _ => server.close(lp, |_, _| println!("server closed")),
            }
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    lp.run()
}

fn wait_for_clients_to_leave(lp: &mut Loop, server: Server) {
    lp.set_timeout(Duration::from_millis(400), move |lp| match server.connections(lp) {
        0 => server.close(lp, |_, _| println!("server closed")),
        open => {
            println!("connections still open: {open}");
            wait_for_clients_to_leave(lp, server);
        }
    });
}
