//! Lesson 3: finish what is in flight. By hand, open /slow and then press Ctrl-C:
//!
//!     cargo run -p lessons --bin lesson3 -- exit

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use lastcall::{Config, Exit, Loop, Router, Server, Signal};

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["exit", "close"]) else { return Ok(Exit::USAGE) };
    // This line waits in memory until the buffer fills or is dropped, at the end of `main`.
    let mut audit_log = BufWriter::new(io::stdout());
    writeln!(audit_log, "audit log: the server was started")?;

    let mut lp = Loop::new()?;
    let routes = Router::new()
        .get("/slow", |lp, _, res| {
            println!("/slow: working for 2 s");
            lp.set_timeout(Duration::from_secs(2), |_| res.text("slow result\n"));
        })
        .get("/big", |_, _, res| {
            res.bytes(vec![b'x'; 32_000_000]);
            println!("/big: answered with 32 MB");
        });
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        lp.on_signal(signal, move |lp| {
            println!("{signal}: shutting down");
            shut_down(lp, server, way);
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    lp.run()
}

#[allow(clippy::exit, reason = "it is the wrong way")]
fn shut_down(lp: &mut Loop, server: Server, way: &str) {
    if way == "exit" {
        std::process::exit(0);
    }
    server.close(lp, |_, _| {
        println!("nothing is in flight");
    });
}
