//! Exercise 1: give this tasks API a shutdown. docs/lessons/exercise-1-shutdown.md says what it
//! must do. Check your work with `make exercise N=1`, or run it by hand:
//!
//!     TASKS_FILE=/tmp/tasks.txt cargo run -p exercises --bin exercise1

use std::io;

use lastcall::{Config, Exit, Loop, Server};
use tasks_api::Store;

fn main() -> io::Result<Exit> {
    let config = Config::from_env()?;
    let mut lp = Loop::new()?;
    let store = Store::open(&mut lp);

    // TODO: this says "ready" even in a shutdown.
    let routes = tasks_api::routes(&store).get("/readyz", |_, _, res| res.text("ready\n"));
    let server = Server::listen(&mut lp, &config.listen, routes)?;

    // TODO: shut down on SIGTERM and SIGINT. You will need `server`, `store`,
    // `config.drain_delay` and `config.shutdown_timeout`.

    // The checks wait for these two lines, so keep them.
    println!("listening on http://{}", server.local_addr(&lp)?);
    let exit = lp.run()?;
    println!("main is returning");
    Ok(exit)
}
