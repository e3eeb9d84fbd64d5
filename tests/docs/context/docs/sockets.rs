use lastcall::{Lifecycle, Loop};

fn context(lp: &mut Loop, lifecycle: Lifecycle) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
