//! SIGTERM while a stream and a WebSocket are open and a job is running.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Result, ensure};
use lessons::stage::{Ending, PATIENCE, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson = Lesson {
    number: 13,
    title: "Streams, WebSockets and queue workers",
    page: "13-endless-work.md",
    scenario,
};

const MAX_STREAM_BYTES: u64 = 1 << 20;
/// A chunk of no bytes, which is how HTTP/1.1 marks the end of a streamed body.
const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

const ENDED: &str = "ended with its last chunk";
const CUT: &str = "was cut off";
const FINISHED: &str = "finished every job that it had claimed";
const HALF_DONE: &str = "left a job half done";

struct Aftermath {
    stream: &'static str,
    close_code: String,
    worker: &'static str,
    ending: Ending,
}

fn scenario(stage: &mut Stage) {
    stage.wrong("exit on SIGTERM, as this work never ends anyway", |way| {
        interrupt(way, "exit")?.check(way, CUT, "1006", HALF_DONE, 0);
        Ok(())
    });
    stage.wrong("wait for it, as for a request", |way| {
        interrupt(way, "wait")?.check(way, CUT, "1001", HALF_DONE, 1);
        Ok(())
    });
    stage.right("tell each kind of work to wind up, and then wait", |way| {
        interrupt(way, "wind-up")?.check(way, ENDED, "1001", FINISHED, 0);
        Ok(())
    });
}

impl Aftermath {
    fn check(self, way: &Way, stream: &str, close_code: &str, worker: &str, exit_code: i32) {
        way.check("The stream", self.stream, stream);
        way.check("The WebSocket closed with code", &*self.close_code, close_code);
        way.check("The worker", self.worker, worker);
        way.check("The process", self.ending, Ending::Exited(exit_code));
    }
}

fn interrupt(way: &Way, argument: &str) -> Result<Aftermath> {
    let server = way.start(&[argument])?;
    let address = server.address()?;
    let chat = way.start_helper("chat-client", &[("PORT", &address.port().to_string())])?;
    chat.wait_for("connected")?;
    way.say("another client asks for /ticks, and reads the first tick");
    let mut ticks = open_stream(address)?;

    server.signal(Signal::TERM)?;
    let ending = server.wait_or_kill(PATIENCE)?;
    let mut rest = Vec::new();
    let is_whole = ticks.read_to_end(&mut rest).is_ok() && rest.ends_with(LAST_CHUNK);
    let closed = chat.wait_for("closed with code")?;
    let count = |end| server.lines().iter().filter(|line| line.ends_with(end)).count();
    Ok(Aftermath {
        stream: if is_whole { ENDED } else { CUT },
        close_code: closed.rsplit(' ').next().unwrap_or_default().to_owned(),
        worker: if count(": claimed") == count(": done") { FINISHED } else { HALF_DONE },
        ending,
    })
}

/// Returns the response's raw bytes from after the first tick.
fn open_stream(address: SocketAddr) -> Result<impl Read> {
    let mut socket = TcpStream::connect_timeout(&address, PATIENCE)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(b"GET /ticks HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
    let (mut response, mut seen) = (BufReader::new(socket.take(MAX_STREAM_BYTES)), String::new());
    while !seen.contains("data: tick") {
        ensure!(response.read_line(&mut seen)? > 0, "the stream ended before its first tick");
    }
    Ok(response)
}
