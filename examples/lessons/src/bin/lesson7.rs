//! Lesson 7: timeouts and the force deadline. By hand, then `curl localhost:3800/price` and Ctrl-C
//! (a second Ctrl-C forces the exit):
//!
//!     cargo run -p lessons --bin lesson7 -- unbounded

use std::io;
use std::net::TcpListener;
use std::time::Duration;

use lastcall::client::{Client, ClientLimits};
use lastcall::logging::Logger;
use lastcall::{Config, Exit, Lifecycle, Router};

const SHORT: Duration = Duration::from_millis(500);
/// For the bounds that cannot be turned off.
const FOR_EVER: Duration = Duration::from_secs(24 * 3600);

fn main() -> io::Result<Exit> {
    let Some(way) = lessons::way(&["unbounded", "timeouts", "force"]) else {
        return Ok(Exit::USAGE);
    };
    let mut config = Config::from_env()?;
    let timeout = (way == "timeouts").then_some(SHORT);
    config.limits.headers_timeout = timeout;
    config.limits.request_timeout = timeout;
    config.limits.deadline = timeout;
    config.shutdown_timeout = match way {
        "unbounded" => FOR_EVER,
        "timeouts" => Duration::from_secs(5),
        _ => SHORT,
    };
    config.watchdog = false; // That is lesson 9.

    // A service that has hung: the kernel takes its connections, and nobody reads them.
    let hung = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/", hung.local_addr()?);

    Ok(Lifecycle::run_with(config, |lp, lifecycle| {
        Logger::default().install()?;
        let mut limits = ClientLimits::default();
        (limits.response_timeout, limits.total_timeout) = (FOR_EVER, FOR_EVER);
        let client = Client::new(limits);

        let routes = Router::new().get("/price", move |lp, _, res| {
            println!("calling the price service");
            client.get(&url).signal(&res.signal()).send(lp, |_, outcome| match outcome {
                Ok(response) => res.text(response.into_body()),
                Err(error) => res.error(error.to_http()),
            });
        });
        lifecycle.serve(lp, routes)?;
        Ok(())
    }))
}
