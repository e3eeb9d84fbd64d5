use lastcall::files::Files;
use lastcall::{Handler, Router};

fn context() -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
