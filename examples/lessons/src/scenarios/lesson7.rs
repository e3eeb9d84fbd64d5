//! SIGTERM while a client is stuck in mid-request, or a handler waits for a service that has hung.

use std::net::SocketAddr;

use anyhow::Result;
use lessons::stage::{Connection, Ending, GRACE, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson = Lesson {
    number: 7,
    title: "Timeouts and the force deadline",
    page: "07-timeouts.md",
    scenario,
};

const STUCK: &str = "The stuck client";
const WAITING: &str = "The client that asked for a price";

fn scenario(stage: &mut Stage) {
    stage.wrong("no bounds, and a stuck client", |way| {
        let server = way.start(&["unbounded"])?;
        let client = send_half_a_request(way, server.address()?)?;
        expect_sigkill(way, &server, STUCK, client)
    });
    stage.wrong("no bounds, and a call to a service that has hung", |way| {
        let server = way.start(&["unbounded"])?;
        let client = ask_for_a_price(way, &server)?;
        expect_sigkill(way, &server, WAITING, client)
    });
    stage.right("each wait has a timeout", |way| expect_answers(way, "timeouts", 0));
    stage.right("the force deadline ends what no timeout did", |way| {
        expect_answers(way, "force", 1)
    });
}

fn send_half_a_request(way: &Way, address: SocketAddr) -> Result<Connection> {
    way.say("a client sends half a request, and goes silent");
    let mut client = Connection::open(address)?;
    client.send_raw("GET /price HTTP/1.1\r\nHo")?;
    Ok(client)
}

fn ask_for_a_price(way: &Way, server: &Process) -> Result<Connection> {
    let mut client = Connection::open(server.address()?)?;
    way.say("a client sends GET /price");
    client.send("/price")?;
    server.wait_for("calling the price service")?;
    Ok(client)
}

fn expect_sigkill(way: &Way, server: &Process, who: &str, mut client: Connection) -> Result<()> {
    server.signal(Signal::TERM)?;
    server.wait_for("draining")?;
    let ending = server.wait_or_kill(GRACE)?;
    way.check(who, client.receive().outcome, Outcome::Dropped);
    way.check("The process", ending, Ending::KILLED);
    Ok(())
}

fn expect_answers(way: &Way, argument: &str, exit_code: i32) -> Result<()> {
    let server = way.start(&[argument])?;
    let stuck = send_half_a_request(way, server.address()?)?;
    let waiting = ask_for_a_price(way, &server)?;
    server.signal(Signal::TERM)?;
    let [stuck, waiting] = [stuck, waiting].map(|mut client| client.receive().outcome);
    let ending = server.wait_or_kill(PATIENCE)?;
    way.check(STUCK, stuck, Outcome::Answered(408));
    way.check(WAITING, waiting, Outcome::Answered(504));
    way.check("The process", ending, Ending::Exited(exit_code));
    Ok(())
}
