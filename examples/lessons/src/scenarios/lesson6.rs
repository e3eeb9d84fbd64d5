//! SIGTERM during a request that has yet to use the pool, and to record its event.

use anyhow::Result;
use lessons::stage::{Connection, Ending, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 6, title: "Resources in order", page: "06-resources.md", scenario };

const SENT: &str = "The event \"order saved\" was sent";
const NOT_SENT: &str = "The event \"order saved\" was never sent";

fn scenario(stage: &mut Stage) {
    stage.wrong("the pool closes at the signal, before the drain", |way| {
        let server = shut_down_in_mid_order(way, "pool-first", 500)?;
        let is_written = server.has_printed("writing the order");
        way.check_that(!is_written, "The order was paid for and never written", "It was written");
        Ok(())
    });
    stage.wrong("telemetry is never flushed", |way| {
        let server = shut_down_in_mid_order(way, "no-flush", 200)?;
        way.check_that(!server.has_printed("order saved"), NOT_SENT, SENT);
        Ok(())
    });
    stage.right("drain, then the pool, then telemetry", |way| {
        let server = shut_down_in_mid_order(way, "in-order", 200)?;
        way.check_that(server.has_printed("order saved"), SENT, NOT_SENT);
        let lines = server.lines();
        let closed = lines.iter().filter_map(|line| Some(line.split_once("INFO  closing ")?.1));
        let order = closed.collect::<Vec<_>>().join(", ");
        way.check("The resources closed in the order", &*order, "pool db, telemetry");
        Ok(())
    });
}

fn shut_down_in_mid_order(way: &Way, argument: &str, status: u16) -> Result<Process> {
    let server = way.start(&[argument])?;
    let mut client = Connection::open(server.address()?)?;
    way.say("a client sends GET /order");
    client.send("/order")?;
    server.wait_for("taking the payment")?;
    server.signal(Signal::TERM)?;
    let reply = client.receive();
    way.say(format_args!("the client reads {:?}", reply.text()));
    drop(client);
    let ending = server.wait_or_kill(PATIENCE)?;
    way.check("The client", reply.outcome, Outcome::Answered(status));
    way.check("The process", ending, Ending::Exited(0));
    Ok(server)
}
