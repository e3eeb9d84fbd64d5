//! Lesson 13: streams, WebSockets and queue workers. By hand, in three terminals, and then press
//! Ctrl-C in the first:
//!
//!     cargo run -p lessons --features websocket --bin lesson13 -- wind-up
//!     cargo run -p lessons --features websocket --bin lesson13 -- chat-client
//!     curl localhost:3800/ticks

use std::io;
use std::time::Duration;

use lastcall::logging::Logger;
use lastcall::websocket::{Endpoint, WebSocketLimits};
use lastcall::{AbortController, AbortSignal, Config, Exit, Lifecycle, Loop};
use lastcall::{Responder, Router, Signal};
use tungstenite::Message;

const JOB_TIME: Duration = Duration::from_secs(1);

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["exit", "wait", "wind-up", "chat-client"]) else {
        return Ok(Exit::USAGE);
    };
    let mut config = Config::from_env()?;
    if way == "chat-client" {
        return chat_client(&config.listen);
    }
    if way == "wait" {
        config.shutdown_timeout = Duration::from_secs(2); // So that the lesson is short.
        config.limits.deadline = Some(Duration::from_secs(1));
    }

    Ok(Lifecycle::run_with(config, |lp, lifecycle| {
        Logger::default().install()?;
        if way == "exit" {
            for signal in [Signal::TERM, Signal::INT] {
                #[allow(clippy::exit, reason = "this is the wrong way")]
                lp.on_signal(signal, |_| std::process::exit(0))?;
            }
        }

        lifecycle.on_close("the queue", |_, closing| closing.ok());
        let stopping = match way {
            "wind-up" => lifecycle.shutdown_signal(),
            _ => AbortController::new(lp).signal(), // Nothing ever fires this one.
        };
        work(lp, 1, stopping);

        let chat = Endpoint::new(WebSocketLimits::default());
        let routes = Router::new()
            .get("/ticks", move |lp, _, res| stream_ticks(lp, res, way))
            .get("/chat", move |_, req, res| chat.accept(req, res, |_, _, _| {}));
        lifecycle.serve(lp, routes)?;
        Ok(())
    }))
}

/// A response with no end of its own.
fn stream_ticks(lp: &mut Loop, res: Responder, way: &str) {
    let body = res.header("Content-Type", "text/event-stream").resumable().stream();
    if way == "wind-up" {
        body.on_server_close(|_, body| body.end());
    }
    let ticker = lp.set_interval(Duration::from_millis(200), move |lp, ticker| {
        // A client that reads too slowly misses a tick. One that has left needs no more.
        if body.write("data: tick\n\n").is_err() && body.is_closed() {
            lp.clear_interval(ticker);
        }
    });
    lp.unref(ticker);
    println!("a stream is open");
}

/// A worker on a queue that is never empty: it claims a job, does it, and claims the next.
fn work(lp: &mut Loop, job: u32, stopping: AbortSignal) {
    if stopping.is_aborted() {
        return println!("the worker claims no more");
    }
    println!("job {job}: claimed");
    // A job is no request, so the shutdown knows of it only through this guard.
    let guard = lp.guard(format!("job {job}"));
    lp.set_timeout(JOB_TIME, move |lp| {
        println!("job {job}: done");
        work(lp, job + 1, stopping);
        drop(guard);
    });
}

/// Stands where a browser would, and prints how its WebSocket ended.
fn chat_client(address: &str) -> io::Result<Exit> {
    let (mut socket, _) =
        tungstenite::connect(format!("ws://{address}/chat")).map_err(io::Error::other)?;
    println!("chat client: connected");
    // What a browser reports when the connection ends with no close frame.
    let mut code = 1006;
    while let Ok(message) = socket.read() {
        if let Message::Close(Some(frame)) = message {
            code = frame.code.into();
        }
    }
    println!("chat client: closed with code {code}");
    Ok(Exit::SUCCESS)
}
