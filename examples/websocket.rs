//! WebSockets that say goodbye: an echo at `/`, and a broadcast at `/chat`.
//!
//! Run `cargo run --features websocket --example websocket`, connect with
//! `python3 -m websockets ws://localhost:3800/chat`, and press Ctrl-C in the server's terminal.
//! Each client gets close code 1001. `CLOSE_WINDOW_MS=2000` spreads the closes over two seconds.

use std::cell::RefCell;
use std::env;
use std::error::Error;
use std::rc::Rc;
use std::time::Duration;

use lastcall::logging::Logger;
use lastcall::websocket::{Endpoint, Event, WebSocket, WebSocketLimits};
use lastcall::{ConfigError, Exit, Lifecycle, Loop, Router};

fn main() -> Exit {
    Lifecycle::run(start)
}

fn start(lp: &mut Loop, lifecycle: &Lifecycle) -> Result<(), Box<dyn Error>> {
    Logger::from_env()?.install()?;
    let mut limits = WebSocketLimits::default();
    limits.close_window = close_window()?;
    let (echoes, chats) = (Endpoint::new(limits.clone()), Endpoint::new(limits));
    let room = Rc::new(RefCell::new(Vec::new()));

    let routes = Router::new()
        .get("/readyz", lifecycle.readiness())
        .get("/", move |_, req, res| echoes.accept(req, res, echo))
        .get("/chat", move |_, req, res| {
            let room = room.clone();
            chats.accept(req, res, move |_, socket, event| {
                chat(&mut room.borrow_mut(), socket, event)
            });
        });
    lifecycle.serve(lp, routes)?;
    Ok(())
}

fn echo(_: &mut Loop, socket: &WebSocket, event: Event) {
    if let Event::Message(message) = event {
        // It fails only if the socket is closing, and then there is nobody to tell.
        let _ = socket.send(message);
    }
}

fn chat(room: &mut Vec<WebSocket>, socket: &WebSocket, event: Event) {
    match event {
        Event::Open => room.push(socket.clone()),
        // A member that has fallen too far behind is closed with 1008, and holds nobody up.
        Event::Message(message) => room.retain(|member| member.send(message).is_ok()),
        Event::Closed(_) => room.retain(|member| member != socket),
        _ => {}
    }
}

fn close_window() -> Result<Duration, ConfigError> {
    const NAME: &str = "CLOSE_WINDOW_MS";
    let value = env::var(NAME).unwrap_or_default();
    let millis = if value.is_empty() { Ok(0) } else { value.trim().parse() };
    millis.map(Duration::from_millis).map_err(|_| ConfigError::new(NAME, &value, "milliseconds"))
}
