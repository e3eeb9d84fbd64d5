//! Streams that stay open through a drain, for the sake of some work.

use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{AbortController, AbortReason, AbortSignal, Router};

use super::subscriber::Subscriber;
use crate::http::rig::{Rig, ms};
use crate::support::client::get;

#[test]
fn a_body_hears_of_the_close_only_when_the_signal_fires() {
    let rig = Rig::with_routes(Router::new().get("/", |lp, _, res| {
        let body = res.stream();
        body.keep_open_until(&AbortSignal::timeout(lp, ms(5000)));
        let kept = body.clone();
        body.on_server_close(move |_, _| {
            kept.write("done").unwrap();
            kept.end();
        });
    }));
    let mut peer = rig.send(get("/"));
    rig.close();
    rig.advance(4999);
    assert!(rig.seen().completed.is_empty());
    rig.advance(1);
    assert_eq!(peer.response().text(), "done");
}

#[test]
fn subscribers_from_before_and_after_the_work_began_get_its_last_event() {
    let progress = Broadcast::new(BroadcastLimits::default());
    let served = progress.clone();
    let routes = Router::new().get("/", move |lp, req, res| served.subscribe(lp, req, res));
    let rig = Rig::with_routes(routes);
    let early = Subscriber::new(rig.send(get("/")).stream);
    let work = AbortController::new(&rig.lp());
    progress.keep_open_until(&work.signal());
    let late = Subscriber::new(rig.send(get("/")).stream);
    rig.close();
    rig.advance(10_000);
    // More at once than a stream's queue takes.
    (0..200).for_each(|n| progress.send(Event::new(format!("{n:>1000}"))));
    work.abort(AbortReason::Cancelled);
    for subscriber in [early, late] {
        let events = Vec::from_iter(subscriber.filter(|block| block.contains("data:")));
        assert!(events.len() == 200 && events[199].ends_with(" 199"));
    }
    assert_eq!(rig.finish(), 0);
}
