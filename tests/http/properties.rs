//! Over any order of input, timers and shutdown, every request that ran gets exactly one response,
//! in order, unless its client hung up.

use std::io::{BufRead, Write};
use std::net::Shutdown;

use lastcall::{Limits, Loop, Request, Responder, Router};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::rig::{Peer, Rig, limits, ms, post_head};
use crate::support::client::{Response, get, post};

const CLIENTS: usize = 3;
const DEADLINE_MS: u64 = 100;

/// What a request's handler does, or what is odd about the request.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Now,
    Soon,
    TooLate,
    Dropped,
    Piped,
    Sized,
    Chunked,
    Last,
    Malformed,
}

impl Kind {
    fn encode(self, target: &str) -> String {
        match self {
            Kind::Sized => post(target, "a body"),
            Kind::Chunked => {
                post_head(target, "Transfer-Encoding: chunked") + "1\r\na\r\n0\r\n\r\n"
            }
            Kind::Last => post_head(target, "Connection: close"),
            Kind::Malformed => post_head(target, "Content-Length: x"),
            _ => get(target),
        }
    }

    /// Whether `response` is one that a request of this kind may get once it has run.
    fn allows(self, response: &Response, target: &str, was_forced: bool) -> bool {
        match (self, response.status) {
            (Kind::TooLate, status) => status == 504,
            (Kind::Soon | Kind::Dropped, 504) => was_forced,
            (Kind::Dropped, status) => status == 500,
            (_, status) => status == 200 && response.text() == target,
        }
    }
}

fn act(lp: &mut Loop, req: &Request, res: Responder) {
    let target = req.target().to_owned();
    match &*req.param("kind").unwrap() {
        "Soon" => _ = lp.set_timeout(ms(30), |_| res.text(target)),
        "TooLate" => _ = lp.set_timeout(ms(DEADLINE_MS + 30), |_| res.text(target)),
        "Dropped" => _ = lp.set_timeout(ms(10), |_| drop(res)),
        "Piped" => res.pipe(std::io::Cursor::new(target)),
        _ => res.text(target),
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// A client sends so many more bytes. The server sees them when the loop next turns.
    Send(usize, usize),
    HalfClose(usize),
    HangUp(usize),
    Advance(u64),
    DisableKeepAlive,
    Close,
    CloseIdle,
    CloseAll,
}

fn step() -> impl Strategy<Value = Step> {
    use Step::*;
    prop_oneof![
        24 => (0..CLIENTS, 1..200_usize).prop_map(|(client, count)| Send(client, count)),
        16 => select(&[0, 0, 0, 10, 20, 30, 70, DEADLINE_MS, 250][..]).prop_map(Advance),
        1 => (0..CLIENTS).prop_map(HalfClose),
        1 => (0..CLIENTS).prop_map(HangUp),
        3 => select(&[DisableKeepAlive, Close, CloseIdle, CloseAll][..]),
    ]
}

fn kind() -> impl Strategy<Value = Kind> {
    use Kind::*;
    prop_oneof![
        12 => select(&[Now, Soon, TooLate, Dropped, Piped, Sized, Chunked][..]),
        1 => select(&[Last, Malformed][..]),
    ]
}

struct Client {
    /// `None` once it has hung up.
    peer: Option<Peer>,
    prefix: String,
    requests: Vec<(Kind, String)>,
    unsent: Vec<u8>,
    has_half_closed: bool,
}

impl Client {
    fn new(rig: &Rig, number: usize, kinds: &[Kind]) -> Client {
        let prefix = format!("/run/{number}/");
        let name = |(place, &kind)| (kind, format!("{prefix}{kind:?}?{place}"));
        let requests: Vec<_> = kinds.iter().enumerate().map(name).collect();
        let unsent = requests.iter().flat_map(|(kind, to)| kind.encode(to).into_bytes()).collect();
        let peer = Some(rig.try_connect_unnoticed(rig.addresses[0]).unwrap());
        Client { peer, prefix, requests, unsent, has_half_closed: false }
    }

    /// The server may have closed by now, so writing and half-closing are allowed to fail.
    fn send(&mut self, count: usize) {
        let piece = self.unsent.drain(..count.min(self.unsent.len()));
        let _ = self.peer.as_ref().map(|peer| peer.socket().write_all(piece.as_slice()));
    }

    fn half_close(&mut self) {
        self.has_half_closed = true;
        let _ = self.peer.as_ref().map(|peer| peer.socket().shutdown(Shutdown::Write));
    }

    fn check(self, rig: &Rig, was_forced: bool) {
        let mut ran = rig.seen().ran.clone();
        ran.retain(|target| target.starts_with(&self.prefix));
        let sent: Vec<_> = self.requests.iter().map(|(_, target)| target.clone()).collect();
        assert!(sent.starts_with(&ran), "{ran:?} ran, of {sent:?}");

        let Some(responses) = self.peer.map(all_responses) else { return };
        for (place, (kind, target)) in self.requests[..ran.len()].iter().enumerate() {
            let is_last = place + 1 == ran.len();
            match responses.get(place) {
                Some(got) => assert!(kind.allows(got, target, was_forced), "{target}: {got:?}"),
                // A handler may give up on a client that has sent EOF.
                None => assert!(self.has_half_closed && *kind == Kind::Dropped && is_last),
            }
        }
        for refusal in responses.iter().skip(ran.len()) {
            assert!(matches!(refusal.status, 400 | 408 | 503), "never ran, yet got {refusal:?}");
        }
        assert!(responses.len() <= sent.len(), "{responses:?}");
        assert!(responses.iter().rev().skip(1).all(|earlier| !earlier.closes()), "{responses:?}");
    }
}

/// A client that wrote to a closed connection finds a reset in place of EOF.
fn all_responses(mut peer: Peer) -> Vec<Response> {
    let mut responses = Vec::new();
    while peer.stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
        responses.push(peer.response());
    }
    responses
}

fn short_timeouts() -> Limits {
    limits(|limits| {
        (limits.headers_timeout, limits.request_timeout) = (Some(ms(400)), Some(ms(500)));
        (limits.deadline, limits.keep_alive_timeout) = (Some(ms(DEADLINE_MS)), Some(ms(600)));
        // The kernel acknowledges in real time, which the manual clock would outrun.
        limits.write_timeout = None;
    })
}

fn play(scripts: &[Vec<Kind>], steps: &[Step]) {
    let routes = Router::new().get("/run/{client}/{kind}", act).post("/run/{client}/{kind}", act);
    let rig = Rig::start("127.0.0.1:0", short_timeouts(), routes);
    let connect = |(number, kinds): (usize, &Vec<Kind>)| Client::new(&rig, number, kinds);
    let mut clients: Vec<Client> = scripts.iter().enumerate().map(connect).collect();
    for &step in steps {
        match step {
            Step::Send(client, count) => clients[client].send(count),
            Step::HalfClose(client) => clients[client].half_close(),
            Step::HangUp(client) => clients[client].peer = None,
            Step::Advance(millis) => rig.advance(millis),
            Step::DisableKeepAlive => rig.server.disable_keep_alive(&mut rig.lp()),
            Step::Close => rig.server.close(&mut rig.lp(), |_, _| {}),
            Step::CloseIdle => rig.server.close_idle_connections(&mut rig.lp()),
            Step::CloseAll => rig.server.close_all_connections(&mut rig.lp()),
        }
    }
    rig.close();
    let (cut_short, was_forced) = (rig.finish(), steps.iter().any(|s| matches!(s, Step::CloseAll)));
    assert!(was_forced || cut_short == 0);
    clients.into_iter().for_each(|client| client.check(&rig, was_forced));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_request_that_ran_gets_one_response_in_order(
        scripts in vec(vec(kind(), 1..10), CLIENTS),
        steps in vec(step(), 0..50),
    ) {
        play(&scripts, &steps);
    }
}
