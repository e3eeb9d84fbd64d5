//! What the reporter sends, as Sentry's own types read it.

use std::collections::HashSet;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use lastcall::report::{Level, Reporter, ReporterLimits};
use lastcall::{Limits, Listener, Loop, Request, Server, handler};
use sentry_types::protocol::v7::{self, Envelope, Event};
use sentry_types::{Auth, Dsn};

/// Reports `message` to a collector under `dsn_path`. Returns the DSN and the request.
fn report(dsn_path: &str, level: Level, message: &str) -> (Dsn, Request<'static>) {
    let (mut lp, (sender, requests)) = (Loop::new().unwrap(), mpsc::channel());
    let collect = handler(move |_, req, res| {
        sender.send(req.to_owned()).unwrap();
        res.json("{}");
    });
    let listeners = Listener::bind("127.0.0.1:0").unwrap();
    let server = Server::start(&mut lp, listeners, Limits::default(), collect).unwrap();
    lp.unref(server);
    let dsn = format!("http://abc123:hush@{}{dsn_path}", server.local_addrs(&lp)[0]);
    let mut limits = ReporterLimits::default();
    limits.send_timeout = Duration::from_secs(30);
    Reporter::new(&mut lp, dsn.parse().unwrap(), limits).report(&mut lp, level, message);
    lp.run().unwrap();
    (dsn.parse().unwrap(), requests.try_recv().expect("a report"))
}

fn event_of(level: Level, message: &str) -> Event<'static> {
    let envelope = Envelope::from_slice(report("/42", level, message).1.body()).unwrap();
    let event = envelope.event().expect("an event").clone();
    assert_eq!((envelope.uuid(), envelope.items().count()), (Some(&event.event_id), 1));
    event
}

#[test]
fn the_address_and_the_credentials_are_those_of_the_dsn() {
    for path in ["/42", "/behind/a/proxy/project-7"] {
        let (dsn, request) = report(path, Level::Error, "oops");
        assert_eq!((request.method(), request.target()), ("POST", dsn.envelope_api_url().path()));
        assert_eq!(request.header("content-type"), Some("application/x-sentry-envelope"));
        let auth: Auth = request.header("x-sentry-auth").unwrap().parse().unwrap();
        assert_eq!((auth.public_key(), auth.secret_key(), auth.version()), ("abc123", None, 7));
        assert!(auth.client_agent().unwrap().starts_with("lastcall/"));
    }
}

#[test]
fn each_event_has_its_level_its_time_and_a_new_random_id() {
    let mut ids = HashSet::new();
    for (ours, theirs) in [
        (Level::Fatal, v7::Level::Fatal),
        (Level::Error, v7::Level::Error),
        (Level::Warning, v7::Level::Warning),
        (Level::Info, v7::Level::Info),
    ] {
        let before = SystemTime::now() - Duration::from_millis(2);
        let event = event_of(ours, "oops");
        assert_eq!((event.level, &*event.platform), (theirs, "other"));
        assert!((before..SystemTime::now()).contains(&event.timestamp), "{event:?}");
        assert_eq!((event.event_id.get_version_num(), event.event_id.as_bytes()[8] >> 6), (4, 2));
        assert!(ids.insert(event.event_id));
    }
}

#[test]
fn any_message_arrives_as_it_was_up_to_the_limit() {
    let awkward = "\"}\n{\"type\":\"event\"}\r\n\\ \0\u{1b}\u{2028} Zoë 🦀";
    assert_eq!(event_of(Level::Error, awkward).message.unwrap(), awkward);
    assert_eq!(event_of(Level::Error, &"é".repeat(9000)).message.unwrap(), "é".repeat(8192));
}
