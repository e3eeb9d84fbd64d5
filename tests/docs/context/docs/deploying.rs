use lastcall::{Lifecycle, Router};

fn context(lifecycle: &Lifecycle) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
