use lastcall::client::{Client, ClientError, Response};
use lastcall::overload::Bulkhead;
use lastcall::{Loop, Request, Responder, Router, handler};

const PRICES: &str = "http://prices.internal/today";

fn report(_: &mut Loop, _: &Request, _: Responder) {}

fn answer(_: Responder, _: Result<Response, ClientError>) {}

fn context(
    lp: &mut Loop,
    res: Responder,
    prices: Bulkhead,
    client: Client,
) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
