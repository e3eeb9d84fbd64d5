//! SIGTERM with an idle keep-alive connection, and with one that is never idle.

use std::net::SocketAddr;
use std::thread;

use anyhow::{Result, ensure};
use lessons::stage::{Connection, Ending, GRACE, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 4, title: "Keep-alive connections", page: "04-keep-alive.md", scenario };

/// More than the busy client can send within the grace.
const MAX_REQUESTS: usize = 200;

const TOLD: &str = "The busy client was told `Connection: close`, and left";
const NOT_TOLD: &str = "The busy client was never told to leave";

fn scenario(stage: &mut Stage) {
    stage.wrong("wait for the clients to leave", |way| {
        let server = way.start(&["wait"])?;
        let _idle = connect_idle_client(way, server.address()?)?;
        terminate(&server)?;
        way.check("The process", server.wait_or_kill(GRACE)?, Ending::KILLED);
        Ok(())
    });
    stage.wrong("close the idle connections, then wait", |way| {
        let server = way.start(&["close-idle"])?;
        let mut busy = terminate_with_both_clients(way, &server)?;
        let (ending, last) = thread::scope(|scope| {
            // The grace starts after an answer, so that a slow machine shows one too.
            let first = take_answer(way, &mut busy);
            let client = scope.spawn(|| keep_asking(way, busy, first));
            (server.wait_or_kill(GRACE), client.join().expect("the client does not panic"))
        });
        way.check_that(!last.says_close, NOT_TOLD, TOLD);
        way.check("Its last request", last.outcome, Outcome::Dropped);
        way.check("The process", ending?, Ending::KILLED);
        Ok(())
    });
    stage.right("close the idle connections, and turn keep-alive off", |way| {
        let server = way.start(&["close"])?;
        let mut busy = terminate_with_both_clients(way, &server)?;
        let first = take_answer(way, &mut busy);
        let last = keep_asking(way, busy, first);
        let ending = server.wait_or_kill(PATIENCE)?;
        way.check_that(last.says_close, TOLD, NOT_TOLD);
        way.check("Its last request", last.outcome, Outcome::Answered(200));
        way.check("The process", ending, Ending::Exited(0));
        Ok(())
    });
}

struct Answer {
    outcome: Outcome,
    says_close: bool,
}

fn connect(address: SocketAddr) -> Result<Connection> {
    let mut client = Connection::open(address)?;
    let outcome = client.get("/").outcome;
    ensure!(outcome == Outcome::Answered(200), "a request before the signal {outcome}");
    Ok(client)
}

fn connect_idle_client(way: &Way, address: SocketAddr) -> Result<Connection> {
    let idle = connect(address)?;
    way.say("an idle client has had its answer, and keeps the connection");
    Ok(idle)
}

fn terminate(server: &Process) -> Result<()> {
    server.signal(Signal::TERM)?;
    server.wait_for("shutting down").map(drop)
}

/// Returns the busy client, whose request straddles the signal however the machine schedules us.
fn terminate_with_both_clients(way: &Way, server: &Process) -> Result<Connection> {
    let address = server.address()?;
    let mut idle = connect_idle_client(way, address)?;
    let mut busy = connect(address)?;
    way.say("a busy client is in the middle of a request");
    busy.send_raw("GET / HTTP/1.1\r\n")?;
    terminate(server)?;
    way.check_that(
        idle.receive().outcome == Outcome::Dropped,
        "The server closed the idle connection",
        "The server left the idle connection open",
    );
    busy.send_raw("Host: localhost\r\n\r\n")?;
    Ok(busy)
}

fn take_answer(way: &Way, busy: &mut Connection) -> Answer {
    let reply = busy.receive();
    let says_close = reply.header("connection") == Some("close");
    way.say(match reply.outcome {
        Outcome::Answered(_) if says_close => "the busy client reads `Connection: close`",
        Outcome::Answered(_) => "the busy client is answered, and asks again",
        _ => "the busy client gets no answer",
    });
    Answer { outcome: reply.outcome, says_close }
}

/// As a proxy under load does: the next request at once, until it is told to stop or is cut off.
fn keep_asking(way: &Way, mut busy: Connection, mut last: Answer) -> Answer {
    for _ in 0..MAX_REQUESTS {
        if last.says_close || !matches!(last.outcome, Outcome::Answered(_)) {
            break;
        }
        // If this fails, so does the read, which tells how.
        let _ = busy.send("/");
        last = take_answer(way, &mut busy);
    }
    last
}
