use lastcall::overload::Bulkhead;
use lastcall::{Loop, Request, Responder, Router, handler};

fn report(_: &mut Loop, _: &Request, _: Responder) {}

fn context(lp: &mut Loop) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
