//! The routes of `twin-hyper-app` on lastcall, written as a user of the library would, with every
//! default left on.

use std::iter;
use std::rc::Rc;
use std::time::Duration;

use contenders::DEFAULT_SLOW_MS;
use lastcall::sse::{self, Broadcast, BroadcastLimits};
use lastcall::websocket::{Endpoint, Event, WebSocketLimits};
use lastcall::{Exit, HttpError, Lifecycle, Loop, Request, Responder, Router};

const FILLER_BYTES: usize = 64 << 10;

fn main() -> Exit {
    Lifecycle::run(|lp, lifecycle| {
        let mut routes = with_echo_socket(with_events(plain_routes()));
        for number in 0..contenders::setting("ROUTES", 0u32)? {
            routes = routes.get(&format!("/api/v1/resource{number}/{{id}}"), ok);
        }
        let server = lifecycle.serve(lp, routes)?;
        println!("listening on http://{}", server.local_addr(lp)?);
        Ok(())
    })
}

fn plain_routes() -> Router {
    let filler = Rc::new(vec![b'x'; FILLER_BYTES]);
    Router::new()
        .get("/", ok)
        .get("/users/{id}", user)
        .get("/slow", slow)
        .post("/echo", |_, req, res| res.bytes(req.body()))
        .get("/bytes", move |_, req, res| bytes(&filler, req, res))
}

fn with_events(routes: Router) -> Router {
    let news = Broadcast::new(BroadcastLimits::default());
    let desk = news.clone();
    routes
        .get("/events", move |lp, req, res| news.subscribe(lp, req, res))
        .post("/publish", move |_, req, res| publish(&desk, req, res))
}

fn with_echo_socket(routes: Router) -> Router {
    let endpoint = Endpoint::new(WebSocketLimits::default());
    routes.get("/ws", move |_, req, res| {
        endpoint.accept(req, res, |_, socket, event| {
            if let Event::Message(message) = event {
                // This fails only if the socket is closing.
                let _ = socket.send(message);
            }
        });
    })
}

fn ok(_: &mut Loop, _: &Request, res: Responder) {
    res.text("ok\n");
}

fn user(_: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let id: u64 = req.parse_param("id")?;
    res.json(format!(r#"{{"id":{id},"name":"user {id}"}}"#));
    Ok(())
}

fn slow(lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let delay = Duration::from_millis(req.parse_query("ms")?.unwrap_or(DEFAULT_SLOW_MS));
    let signal = res.signal();
    let timer = lp.set_timeout(delay, |_| res.text("slow result\n"));
    // hyper too stops waiting when the client leaves.
    signal.on_abort(move |lp, _| lp.clear_timeout(timer));
    Ok(())
}

fn bytes(filler: &Rc<Vec<u8>>, req: &Request, res: Responder) -> Result<(), HttpError> {
    let count = req.parse_query("n")?;
    let count = count.ok_or_else(|| HttpError::new(400, "n is missing: try /bytes?n=1000"))?;
    res.pipe_pieces(count, iter::repeat(Rc::clone(filler)));
    Ok(())
}

fn publish(news: &Broadcast, req: &Request, res: Responder) -> Result<(), HttpError> {
    news.send(sse::Event::new(req.text()?));
    res.text(format!("{}\n", news.subscribers()));
    Ok(())
}
