use lastcall::{HttpError, Lifecycle, Request, Router};

fn context(routes: Router, req: &Request) -> Result<(), HttpError> {
    block!();
    Ok(())
}
