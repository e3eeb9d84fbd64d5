use lastcall::Router;
use lastcall::websocket::Endpoint;

fn context(endpoint: Endpoint) -> Result<(), Box<dyn std::error::Error>> {
    block!();
    Ok(())
}
