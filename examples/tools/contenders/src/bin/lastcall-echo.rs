//! The echo server of `docs/sockets.md`, with every default left on.

use lastcall::{Exit, Lifecycle};

fn main() -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        let server =
            lifecycle.serve_tcp(lp, &contenders::address()?.to_string(), |_, socket| {
                socket.input().pipe(&socket.output());
                socket.on_drain(|_, socket| socket.end());
            })?;
        println!("listening on {}", server.local_addr(lp)?);
        Ok(())
    })
}
