//! The same events to many clients.

use std::cell::OnceCell;
use std::io::BufRead;
use std::rc::Rc;

use lastcall::sse::{Broadcast, BroadcastLimits, Event};
use lastcall::{AbortController, AbortReason, Router};

use super::subscriber::{Subscriber, get_after};
use crate::http::rig::Rig;

fn serve(max_replay_bytes: u64) -> (Rig, Broadcast) {
    let mut limits = BroadcastLimits::default();
    limits.max_replay_bytes = max_replay_bytes;
    let news = Broadcast::new(limits);
    let served = news.clone();
    let routes = Router::new().get("/", move |lp, req, res| served.subscribe(lp, req, res));
    (Rig::with_routes(routes), news)
}

fn resume(rig: &Rig, id: &str) -> Subscriber<impl BufRead + use<>> {
    let mut client = Subscriber::new(rig.send(get_after("/", id)).stream);
    client.expect(&[":"]);
    client
}

/// A new subscriber, and the id that it starts from.
fn join(rig: &Rig) -> (Subscriber<impl BufRead + use<>>, String) {
    let mut client = resume(rig, "");
    let (id, _) = read(&mut client);
    (client, id)
}

/// The next event's id, and the line after that.
fn read(client: &mut Subscriber<impl BufRead>) -> (String, String) {
    let block = client.next().unwrap();
    let mut lines = block.strip_prefix("id: ").unwrap().lines().map(String::from);
    (lines.next().unwrap(), lines.next().unwrap_or_default())
}

#[test]
fn a_subscriber_starts_from_now_or_from_its_last_event_id() {
    let (rig, news) = serve(1000);
    news.send(Event::new("before"));
    let (mut first, start) = join(&rig);
    news.send(Event::new("one"));
    news.send(Event::new("two"));
    let (one, two) = (read(&mut first), read(&mut first));
    assert_eq!([&one.1, &two.1], ["data: one", "data: two"]);
    assert_eq!(read(&mut resume(&rig, &start)), one);
    assert_eq!(read(&mut resume(&rig, &one.0)), two);

    let mut current = resume(&rig, &two.0);
    news.send(Event::new("three"));
    assert_eq!(read(&mut current), read(&mut first));
    rig.until(|| news.subscribers() == 2);
    rig.close();
    assert_eq!((first.next(), current.next()), (None, None));
    assert_eq!((rig.finish(), news.subscribers()), (0, 0));
}

#[test]
fn an_id_that_is_forgotten_foreign_or_made_up_gets_a_gap_and_then_new_events() {
    let (rig, news) = serve(0);
    let (forgotten, foreign) = (join(&rig).1, join(&serve(0).0).1);
    news.send(Event::new("one"));
    news.send(Event::new("two"));
    let future = format!("{forgotten}{}", u64::MAX);
    for id in [&forgotten, &foreign, &future, "nonsense"] {
        let mut client = resume(&rig, id);
        assert_eq!(read(&mut client).1, "event: gap", "{id}");
        news.send(Event::new("new"));
        assert_eq!(read(&mut client).1, "data: new");
    }
}

#[test]
fn a_burst_within_the_replay_reaches_a_subscriber_whole() {
    let (rig, news) = serve(1 << 20);
    let (mut client, _) = join(&rig);
    (0..900).for_each(|n| news.send(Event::new(format!("{n:1000}"))));
    (0..900).for_each(|n| assert_eq!(read(&mut client).1, format!("data: {n:1000}")));
}

#[test]
fn a_stalled_subscriber_delays_nobody_and_is_told_of_its_gap() {
    let (rig, news) = serve(100_000);
    let ((mut stalled, _), (mut keen, _)) = (join(&rig), join(&rig));
    let data = |n: usize| format!("{n:20000}");
    for n in 0..1000 {
        news.send(Event::new(data(n)));
        assert!(read(&mut keen).1 == format!("data: {}", data(n)));
    }
    let mut lines = (0..).map(|n| (read(&mut stalled).1, format!("data: {}", data(n))));
    assert_eq!(lines.find(|(got, next)| got != next).unwrap().0, "event: gap");
    news.send(Event::new("new"));
    assert_eq!(read(&mut stalled), read(&mut keen));
}

#[test]
fn a_signal_ends_the_streams_that_were_given_it_and_no_other() {
    let (news, login) = (Broadcast::new(BroadcastLimits::default()), Rc::new(OnceCell::new()));
    let (served, ended) = (news.clone(), login.clone());
    let rig = Rig::with_routes(Router::new().get("/", move |lp, req, res| match ended.get() {
        Some(login) => served.subscribe_until(lp, req, res, &AbortController::signal(login)),
        None => served.subscribe(lp, req, res),
    }));
    let mut other = join(&rig).0;
    let login = login.get_or_init(|| AbortController::new(&rig.lp()));
    let mut client = join(&rig).0;
    news.send(Event::new("before"));
    login.abort(AbortReason::Cancelled);
    rig.until(|| news.subscribers() == 1);
    news.send(Event::new("after"));
    assert_eq!((read(&mut client).1, client.next()), ("data: before".into(), None));
    assert_eq!([read(&mut other).1, read(&mut other).1], ["data: before", "data: after"]);
    assert_eq!(join(&rig).0.next(), None);
}
