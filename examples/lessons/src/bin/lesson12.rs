//! Lesson 12: readiness events and the per-socket state machine. It uses the loop, and none of
//! lastcall's HTTP. By hand, and then `curl localhost:3800/` or `curl localhost:3800/big | wc -c`:
//!
//!     cargo run -p lessons --bin lesson12 -- state-machine

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use lastcall::mio::Interest;
use lastcall::mio::net::{TcpListener, TcpStream};
use lastcall::{Config, Exit, Loop, Signal};

const WAYS: &[&str] = &["wait", "forget", "read-once", "write-once", "state-machine"];
const MAX_HEAD_BYTES: usize = 32 << 10;

/// All that the server remembers about one socket between two events.
enum State {
    Reading { head: Vec<u8> },
    Writing { answer: Vec<u8>, sent: usize },
    Done,
}

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(WAYS) else { return Ok(Exit::USAGE) };
    let mut lp = Loop::new()?;
    let address: SocketAddr = Config::from_env()?.listen.parse().map_err(io::Error::other)?;
    let listener = TcpListener::bind(address)?;
    let address = listener.local_addr()?;

    lp.register(listener, Interest::READABLE, move |lp, _, listener, _| {
        // One event may stand for several new clients.
        while let Ok((socket, peer)) = listener.accept() {
            if let Err(error) = serve(lp, socket, peer.port(), way) {
                println!("socket {}: {error}", peer.port());
            }
        }
    })?;
    for signal in [Signal::TERM, Signal::INT] {
        // Abrupt. The lessons on shutdown do better.
        lp.on_signal(signal, |lp| lp.stop())?;
    }

    println!("listening on http://{address}");
    lp.run()
}

/// Has the loop call us back at each of this socket's events. The closure owns the state.
fn serve(lp: &mut Loop, socket: TcpStream, name: u16, way: &'static str) -> io::Result<()> {
    let mut state = State::Reading { head: Vec::new() };
    lp.register(socket, Interest::READABLE | Interest::WRITABLE, move |lp, id, socket, _| {
        match advance(&mut state, socket, way) {
            Ok(()) => println!("socket {name}: {}", describe(&state)),
            Err(error) => {
                println!("socket {name}: {error}");
                state = State::Done;
            }
        }
        if matches!(state, State::Done) {
            lp.destroy(id);
        }
    })?;
    Ok(())
}

/// Takes steps until the socket can give or take no more.
fn advance(state: &mut State, socket: &mut TcpStream, way: &str) -> io::Result<()> {
    loop {
        match (step(state, socket), &mut *state) {
            (Ok(()), State::Done) => return Ok(()),
            (Ok(()), State::Reading { .. }) if way == "read-once" => return Ok(()),
            (Ok(()), State::Writing { sent: 1.., .. }) if way == "write-once" => {
                *state = State::Done;
            }
            (Ok(()), _) => {}
            (Err(error), _) if error.kind() != ErrorKind::WouldBlock => return Err(error),

            // `WouldBlock`: nothing more can be done with this socket for now.
            (Err(_), State::Reading { head }) if way == "wait" && !head.is_empty() => {
                println!("waiting for the rest of the request");
                thread::sleep(Duration::from_millis(500));
            }
            (Err(_), State::Reading { head }) if way == "forget" && !head.is_empty() => {
                println!("forgetting {} bytes", head.len());
                head.clear();
            }
            (Err(_), _) => return Ok(()),
        }
    }
}

/// The state machine: one read or one write, and the change of state that follows from it.
fn step(state: &mut State, socket: &mut TcpStream) -> io::Result<()> {
    match state {
        State::Reading { head } => {
            let mut buffer = [0; 1024];
            let count = socket.read(&mut buffer)?;
            head.extend_from_slice(&buffer[..count]);
            if head.windows(4).any(|four| four == b"\r\n\r\n") {
                *state = State::Writing { answer: answer_to(head), sent: 0 };
            } else if count == 0 || head.len() > MAX_HEAD_BYTES {
                *state = State::Done; // The client has hung up, or sent too much.
            }
        }
        State::Writing { answer, sent } => {
            *sent += socket.write(&answer[*sent..])?;
            if *sent == answer.len() {
                *state = State::Done;
            }
        }
        State::Done => {}
    }
    Ok(())
}

fn answer_to(head: &[u8]) -> Vec<u8> {
    let (status, body) = match head {
        _ if head.starts_with(b"GET /big ") => ("200 OK", "x".repeat(32_000_000)),
        _ if head.starts_with(b"GET ") => ("200 OK", "ok\n".to_owned()),
        _ => ("400 Bad Request", "that is not a GET request\n".to_owned()),
    };
    let length = body.len();
    format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
        .into_bytes()
}

fn describe(state: &State) -> String {
    match state {
        State::Reading { head } => format!("Reading, with {} bytes so far", head.len()),
        State::Writing { answer, sent } => format!("Writing, {sent} of {} bytes", answer.len()),
        State::Done => "Done".to_owned(),
    }
}
