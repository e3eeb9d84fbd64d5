//! Your server. Start at docs/lab/1-answer.md, and run `make lab-check` to see how far you are.

use std::io;
use std::net::{SocketAddr, TcpListener};

fn main() -> io::Result<()> {
    let address = SocketAddr::from(([127, 0, 0, 1], setting("PORT", 3800)?));
    let listener = TcpListener::bind(address)?;
    println!("listening on http://{}", listener.local_addr()?);

    loop {
        // Stage 1: instead of sleeping, accept a client, read its request, and answer it.
        std::thread::park();
    }
}

/// The number in the environment variable `name`, or `default` if it is not set.
fn setting<T: std::str::FromStr>(name: &str, default: T) -> io::Result<T> {
    let Ok(text) = std::env::var(name) else { return Ok(default) };
    text.trim().parse().map_err(|_| io::Error::other(format!("{name} cannot be {text}")))
}
