//! A probe and then SIGTERM, while a request runs code that never returns.

use std::time::Duration;

use anyhow::Result;
use lessons::stage::{Connection, Ending, Outcome, PATIENCE, Process, Signal, Stage, Way};

use super::Lesson;

pub const LESSON: Lesson =
    Lesson { number: 9, title: "The blocked loop", page: "09-blocked.md", scenario };

/// How long a probe waits for a loop that will never answer it.
const PROBE_TIMEOUT: Duration = Duration::from_millis(300);
/// Longer than the watchdog takes, or the wrong way would prove nothing.
const LONG_GRACE: Duration = Duration::from_secs(2);

const PROBE: &str = "The probe";
const CLIENT: &str = "The client of /spin";
const SEEN: &str = "The loop saw SIGTERM";
const NOT_SEEN: &str = "The loop never saw SIGTERM";

struct Run {
    server: Process,
    probe: Outcome,
    client: Outcome,
    ending: Ending,
}

fn scenario(stage: &mut Stage) {
    stage.wrong("a handler spins on the loop", |way| {
        let run = shut_down_in_mid_spin(way, "blocked", PROBE_TIMEOUT, LONG_GRACE)?;
        check_blocked(way, &run);
        way.check("The process", run.ending, Ending::KILLED);
        Ok(())
    });
    stage.right("the watchdog ends a blocked process, and says why", |way| {
        let run = shut_down_in_mid_spin(way, "watchdog", PROBE_TIMEOUT, PATIENCE)?;
        check_blocked(way, &run);
        let is_named = run.server.has_printed("GET /spin blocks the loop");
        way.check_that(is_named, "The watchdog named the handler", "No handler was named");
        way.check("The process", run.ending, Ending::Exited(1));
        Ok(())
    });
    stage.right("the work spins on a pool, and the loop stays free", |way| {
        let run = shut_down_in_mid_spin(way, "pool", PATIENCE, PATIENCE)?;
        way.check(PROBE, run.probe, Outcome::Answered(200));
        way.check_that(run.server.has_printed("shutting down"), SEEN, NOT_SEEN);
        way.check(CLIENT, run.client, Outcome::Answered(504));
        way.check("The process", run.ending, Ending::Exited(1));
        Ok(())
    });
}

fn check_blocked(way: &Way, run: &Run) {
    way.check(PROBE, run.probe, Outcome::Unanswered);
    way.check_that(!run.server.has_printed("shutting down"), NOT_SEEN, SEEN);
    way.check(CLIENT, run.client, Outcome::Dropped);
}

fn shut_down_in_mid_spin(
    way: &Way,
    argument: &str,
    probe_timeout: Duration,
    grace: Duration,
) -> Result<Run> {
    let server = way.start(&[argument])?;
    let mut client = Connection::open(server.address()?)?;
    way.say("a client sends GET /spin");
    client.send("/spin")?;
    server.wait_for("starting to spin")?;

    way.say("a probe sends GET /livez");
    let mut prober = Connection::open(server.address()?)?;
    prober.set_patience(probe_timeout)?;
    let probe = prober.get("/livez").outcome;
    drop(prober);

    server.signal(Signal::TERM)?;
    let ending = server.wait_or_kill(grace)?;
    Ok(Run { server, probe, client: client.receive().outcome, ending })
}
