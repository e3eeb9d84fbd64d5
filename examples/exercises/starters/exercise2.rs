//! Exercise 2: test a server's shutdown. docs/lessons/exercise-2-test.md says what the server
//! promises, and lists the tools. Check your work with `make exercise N=2`, or run it by hand:
//!
//!     cargo test -p exercises --test exercise2

use std::error::Error;
use std::process::Command;
use std::time::Duration;

use lessons::stage::{Connection, Outcome};
use process_rig::Process;

/// The longest to wait for anything. A healthy run never uses it up.
const PATIENCE: Duration = Duration::from_secs(5);

#[test]
fn sigterm_drops_no_request() -> Result<(), Box<dyn Error>> {
    // Port 0 has the system choose a free one. Dropping `server` kills it, after a panic too.
    let server = Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).env("PORT", "0"))?;
    let address = server.log.wait_for_address(PATIENCE)?;
    let mut client = Connection::open(address)?;
    assert_eq!(client.get("/").outcome, Outcome::Answered(200));

    // TODO: so far this shows only that the server starts. Test each promise on the page.

    Ok(())
}
