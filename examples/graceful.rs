//! A graceful shutdown written long-hand from the primitives, as one would in Node.
//!
//! Run it, `curl localhost:3800/slow`, and press Ctrl-C while the request waits. The request
//! finishes, the pool closes, and `run` returns because nothing referenced is left.

use std::cell::Cell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use lastcall::{Config, Exit, Loop, Router, Server, Signal};

fn main() -> io::Result<Exit> {
    let mut lp = Loop::new()?;
    let shutting_down = Rc::new(Cell::new(false));

    let routes = Router::new()
        .get("/", |_, _, res| res.text("ok\n"))
        .get("/slow", |lp, _, res| {
            lp.set_timeout(Duration::from_millis(1500), |_| res.text("slow result\n"));
        })
        .get("/readyz", {
            let shutting_down = shutting_down.clone();
            move |_, _, res| match shutting_down.get() {
                false => res.text("ready\n"),
                true => res.status(503).text("draining\n"),
            }
        });
    let server = Server::listen(&mut lp, &Config::from_env()?.listen, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        let shutting_down = shutting_down.clone();
        lp.on_signal(signal, move |lp| {
            if !shutting_down.replace(true) {
                println!("{signal}: shutting down");
                shut_down(lp, server);
            }
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    let exit = lp.run()?;
    println!("the loop has ended: exit code {}", exit.code());
    Ok(exit)
}

fn shut_down(lp: &mut Loop, server: Server) {
    // Refuses new connections, closes idle ones, and calls back when the last request is done.
    server.close(lp, |lp, drained| {
        println!("server closed");
        close_pool(lp, move |lp| {
            println!("pool closed");
            if !drained.is_clean() {
                // Whatever we gave up on may still hold the loop.
                lp.stop();
            }
        });
    });

    let force = lp.set_timeout(Duration::from_secs(8), move |lp| {
        println!("out of time: forcing the exit");
        lp.set_exit_code(Exit::FAILURE);
        server.close_all_connections(lp);
    });
    // Left referenced, this timer would hold a finished server for the whole 8 s.
    lp.unref(force);
}

/// Stands for a database pool that takes 100 ms to close.
fn close_pool(lp: &mut Loop, closed: impl FnOnce(&mut Loop) + 'static) {
    lp.set_timeout(Duration::from_millis(100), closed);
}
