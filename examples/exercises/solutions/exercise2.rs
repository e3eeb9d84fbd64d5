//! A solution to exercise 2. Try the exercise before you read it.

use std::error::Error;
use std::process::Command;
use std::time::Duration;

use lessons::stage::{Connection, Outcome, get};
use process_rig::{Process, Signal};

/// The longest to wait for anything. A healthy run never uses it up.
const PATIENCE: Duration = Duration::from_secs(5);

#[test]
fn sigterm_drops_no_request() -> Result<(), Box<dyn Error>> {
    let server = Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).env("PORT", "0"))?;
    let address = server.log.wait_for_address(PATIENCE)?;
    let mut client = Connection::open(address)?;
    client.send("/slow")?;
    server.log.wait_for("working on /slow", PATIENCE)?;

    server.child.signal(Signal::TERM)?;
    server.log.wait_for("draining", PATIENCE)?;
    assert_eq!(get(address, "/").outcome, Outcome::Refused);

    let reply = client.receive();
    assert_eq!(reply.outcome, Outcome::Answered(200));
    assert_eq!(reply.text(), "slow result");

    let exit = server.wait(PATIENCE).ok_or("the server did not exit")?;
    assert_eq!(exit.status.code(), Some(0));
    Ok(())
}
