//! SIGTERM while one request is being handled and another's answer is being sent.

use anyhow::Result;
use lessons::stage::{Connection, Ending, Outcome, PATIENCE, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 3, title: "Finish what is in flight", page: "03-in-flight.md", scenario };

const LOST: &str = "The buffered audit line was lost";
const WRITTEN: &str = "The buffered audit line was written";

struct Aftermath {
    slow: Outcome,
    big: Outcome,
    has_audit_line: bool,
    ending: Ending,
}

fn scenario(stage: &mut Stage) {
    stage.wrong("process::exit on SIGTERM", |way| {
        let after = interrupt(way, "exit")?;
        way.check("The client of /slow", after.slow, Outcome::Dropped);
        way.check("The client of /big", after.big, Outcome::CutShort);
        way.check_that(!after.has_audit_line, LOST, WRITTEN);
        way.check("The process", after.ending, Ending::Exited(0));
        Ok(())
    });
    stage.right("close the server, and let main return", |way| {
        let after = interrupt(way, "close")?;
        way.check("The client of /slow", after.slow, Outcome::Answered(200));
        way.check("The client of /big", after.big, Outcome::Answered(200));
        way.check_that(after.has_audit_line, WRITTEN, LOST);
        way.check("The process", after.ending, Ending::Exited(0));
        Ok(())
    });
}

fn interrupt(way: &Way, argument: &str) -> Result<Aftermath> {
    let server = way.start(&[argument])?;
    let address = server.address()?;
    let (mut big, mut slow) = (Connection::open(address)?, Connection::open(address)?);
    way.say("a client asks for /big, and does not read yet");
    big.send("/big")?;
    server.wait_for("/big:")?;
    way.say("another asks for /slow");
    slow.send("/slow")?;
    server.wait_for("/slow:")?;

    server.signal(Signal::TERM)?;
    server.wait_for("shutting down")?;
    let (big, slow) = (finish(way, "/big", big), finish(way, "/slow", slow));
    let ending = server.wait_or_kill(PATIENCE)?;
    Ok(Aftermath { slow, big, has_audit_line: server.has_printed("audit log"), ending })
}

fn finish(way: &Way, target: &str, mut client: Connection) -> Outcome {
    let reply = client.receive();
    way.say(match reply.header("content-length") {
        Some(length) => {
            format!("the client of {target} read {} of {length} bytes", reply.body.len())
        }
        None => format!("the client of {target} read nothing"),
    });
    reply.outcome
}
