//! Requests and answers that do not fit one read or one write.

use std::time::Duration;

use anyhow::Result;
use lessons::stage::{Connection, GRACE, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson = Lesson {
    number: 12,
    title: "Readiness events and the per-socket state machine",
    page: "12-sockets.md",
    scenario,
};

const FIRST_HALF: &str = "GET / HTTP/1.1\r\nHo";
const SECOND_HALF: &str = "st: localhost\r\n\r\n";
const LONG: &str = "The client with the long request";
const OK: Outcome = Outcome::Answered(200);

fn scenario(stage: &mut Stage) {
    stage.wrong("wait in the callback for the rest of a request", |way| {
        let server = way.start(&["wait"])?;
        let mut slow = send_half(way, &server, "waiting for the rest")?;
        way.check("The quick client", ask(way, &server, "/", GRACE)?, Outcome::Unanswered);
        way.check("The slow client", send_rest(way, &mut slow)?, OK);
        stop(server)
    });
    stage.wrong("keep nothing between events", |way| {
        let server = way.start(&["forget"])?;
        let mut slow = send_half(way, &server, "forgetting")?;
        way.check("The quick client", ask(way, &server, "/", PATIENCE)?, OK);
        way.check("The slow client", send_rest(way, &mut slow)?, Outcome::Answered(400));
        stop(server)
    });
    stage.wrong("read once for each event", |way| {
        let server = way.start(&["read-once"])?;
        way.check(LONG, ask(way, &server, &long_target(), GRACE)?, Outcome::Unanswered);
        stop(server)
    });
    stage.wrong("write once, and take the answer for sent", |way| {
        let server = way.start(&["write-once"])?;
        way.check("The client of /big", ask_for_big(way, &server, "Done")?, Outcome::CutShort);
        stop(server)
    });
    stage.right("a state for each socket, and go on until WouldBlock", |way| {
        let server = way.start(&["state-machine"])?;
        let mut slow = send_half(way, &server, &format!("with {} bytes", FIRST_HALF.len()))?;
        way.check("The quick client", ask(way, &server, "/", PATIENCE)?, OK);
        way.check("The slow client", send_rest(way, &mut slow)?, OK);
        way.check(LONG, ask(way, &server, &long_target(), PATIENCE)?, OK);
        way.check("The client of /big", ask_for_big(way, &server, "Writing")?, OK);
        stop(server)
    });
}

fn long_target() -> String {
    format!("/?{}", "x".repeat(8000))
}

/// Returns once the server has printed `sign`, which shows that it has read the half.
fn send_half(way: &Way, server: &Process, sign: &str) -> Result<Connection> {
    let mut client = Connection::open(server.address()?)?;
    way.say(format_args!("a slow client sends {FIRST_HALF:?}"));
    client.send_raw(FIRST_HALF)?;
    server.wait_for(sign)?;
    Ok(client)
}

fn send_rest(way: &Way, client: &mut Connection) -> Result<Outcome> {
    way.say(format_args!("the slow client sends {SECOND_HALF:?}"));
    client.send_raw(SECOND_HALF)?;
    Ok(client.receive().outcome)
}

fn ask(way: &Way, server: &Process, target: &str, patience: Duration) -> Result<Outcome> {
    let mut client = Connection::open(server.address()?)?;
    client.set_patience(patience)?;
    match target.len() {
        1 => way.say("a quick client sends a whole request"),
        _ => way.say("a request of 8 kB is sent in one piece"),
    }
    Ok(client.get(target).outcome)
}

/// Reads only after the server has printed `sign`, so that the kernel's buffers fill up first.
fn ask_for_big(way: &Way, server: &Process, sign: &str) -> Result<Outcome> {
    let mut client = Connection::open(server.address()?)?;
    way.say("a request for /big is sent, and its client does not read yet");
    client.send("/big")?;
    server.wait_for(sign)?;
    let reply = client.receive();
    way.say(format_args!("it reads, and gets {} of 32000000 bytes", reply.body.len()));
    Ok(reply.outcome)
}

fn stop(server: Process) -> Result<()> {
    server.signal(Signal::TERM)?;
    server.wait_or_kill(PATIENCE).map(drop)
}
