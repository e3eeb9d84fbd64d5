//! A solution to exercise 1. Try the exercise before you read it.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use lastcall::{Config, Exit, Loop, Server, Signal};
use tasks_api::Store;

fn main() -> io::Result<Exit> {
    let config = Config::from_env()?;
    let mut lp = Loop::new()?;
    let store = Store::open(&mut lp);

    let is_stopping = Rc::new(Cell::new(false));
    let seen_by_probe = is_stopping.clone();
    let routes =
        tasks_api::routes(&store).get("/readyz", move |_, _, res| match seen_by_probe.get() {
            false => res.text("ready\n"),
            true => res.status(503).text("shutting down\n"),
        });
    let server = Server::listen(&mut lp, &config.listen, routes)?;

    for signal in [Signal::TERM, Signal::INT] {
        let (is_stopping, store, config) = (is_stopping.clone(), store.clone(), config.clone());
        lp.on_signal(signal, move |lp| {
            if !is_stopping.replace(true) {
                shut_down(lp, server, store.clone(), &config);
            }
        })?;
    }

    println!("listening on http://{}", server.local_addr(&lp)?);
    let exit = lp.run()?;
    println!("main is returning");
    Ok(exit)
}

fn shut_down(lp: &mut Loop, server: Server, store: Store, config: &Config) {
    lp.set_timeout(config.drain_delay, move |lp| {
        server.close(lp, move |lp, drained| {
            store.close(lp, move |lp| {
                if !drained.is_clean() {
                    // The handler that we gave up on still has its timer.
                    lp.stop();
                }
            });
        });
    });

    let force = lp.set_timeout(config.shutdown_timeout, move |lp| {
        lp.set_exit_code(Exit::FAILURE);
        server.close_all_connections(lp);
    });
    lp.unref(force);
}
