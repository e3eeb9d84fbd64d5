use lastcall::{HttpError, Request};

fn context(req: &Request) -> Result<(), HttpError> {
    block!();
    Ok(())
}
