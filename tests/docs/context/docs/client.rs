use lastcall::client::{Client, ClientLimits};
use lastcall::{Loop, Router};

fn context(lp: &mut Loop) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
