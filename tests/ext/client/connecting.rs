//! From a name to a connection.

use std::sync::mpsc;

use lastcall::client::Client;
use lastcall::client::ClientErrorKind::{ConnectTimeout, Dns, ResponseTimeout};
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{AbortController, AbortReason, Loop};

use super::faults::expect;
use super::rig::{OK, Peer, Rig, Upstream, limits, refusing};
use crate::support::{assert_has, ms};

fn on_localhost() -> (Upstream<String>, String) {
    let upstream = Upstream::start(|peer| peer.answer(OK));
    let url = format!("http://LocalHost:{}", upstream.address.port());
    (upstream, url)
}

fn with_one_thread(change: fn(&mut lastcall::client::ClientLimits)) -> (Rig, Pool) {
    let mut lp = Loop::new().unwrap();
    let mut one_thread = PoolLimits::default();
    one_thread.threads = 1;
    let pool = Pool::new(&mut lp, "dns", one_thread).unwrap();
    (Rig { client: Client::with_dns_pool(limits(change), &pool), lp }, pool)
}

#[test]
fn a_name_is_resolved_at_start_up_and_never_on_a_running_loop() {
    let (mut rig, (_upstream, url)) = (Rig::new(), on_localhost());
    assert_has(&expect(rig.get(&url), Dns, 502), "Client::resolve");

    let (client, same_url) = (rig.client.clone(), url.clone());
    rig.lp.set_immediate(move |lp| {
        assert_has(&client.resolve(lp, &same_url).unwrap_err().to_string(), "would block");
    });
    assert_eq!(rig.lp.run().unwrap().code(), 0);

    rig.client.resolve(&rig.lp, &url).unwrap();
    assert_eq!(rig.get(&url).unwrap().text(), "ok");
}

#[test]
fn calls_share_a_look_up_on_a_pool_and_outlast_its_failure() {
    let (_upstream, url) = on_localhost();
    let (mut rig, pool) = with_one_thread(|it| (it.dns_ttl, it.max_idle_per_host) = (ms(0), 0));
    let outcomes = rig.send_all([(); 3].map(|()| rig.client.get(&url)));
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");

    pool.close(&mut rig.lp, |_| {});
    assert_eq!(rig.get(&url).unwrap().text(), "ok");
    let (_other, new_url) = on_localhost();
    assert_has(&expect(rig.get(&new_url), Dns, 502), "closed");
}

#[test]
fn a_look_up_that_hangs_ends_at_the_connect_timeout() {
    let (_upstream, url) = on_localhost();
    let (mut rig, pool) = with_one_thread(|limits| limits.connect_timeout = ms(20));
    let (release, released) = mpsc::channel();
    pool.run(&mut rig.lp, move |()| released.recv().unwrap(), |_, _| {});
    rig.client.get(&url).send(&mut rig.lp, move |_, outcome| {
        assert_has(&expect(outcome, ConnectTimeout, 504), "still being looked up");
        release.send(()).unwrap();
    });
    assert_eq!(rig.lp.run().unwrap().code(), 0);
}

#[test]
fn an_address_that_refuses_is_passed_over() {
    let ((upstream, url), (refuses, _held)) = (on_localhost(), refusing());
    let mut rig = Rig::new();
    rig.client.resolve_to(&url, &[refuses, refuses, upstream.address]).unwrap();
    assert_eq!(rig.get(&url).unwrap().text(), "ok");
    assert_has(&upstream.finished(), "Host: localhost:");
}

/// A listener that is silent, and the connections that keep it so: Linux drops the SYNs that a
/// full accept queue has no room for.
#[cfg(target_os = "linux")]
fn full_listener() -> (std::net::TcpListener, impl Sized) {
    use lastcall::mio::net::{TcpListener, TcpStream};
    const OVER_MIOS_BACKLOG: usize = 140;
    let full = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = full.local_addr().unwrap();
    (full.into(), [(); OVER_MIOS_BACKLOG].map(|()| TcpStream::connect(address).unwrap()))
}

#[test]
#[cfg(target_os = "linux")]
fn an_address_that_stays_silent_is_joined_by_the_next() {
    let (full, _queued) = full_listener();
    let silent = full.local_addr().unwrap();
    let (upstream, url) = on_localhost();
    let mut rig = Rig::with(|limits| limits.connect_timeout = ms(1000));
    rig.client.resolve_to(&url, &[silent, upstream.address]).unwrap();
    let calls = [rig.client.get(&url), rig.client.get(&format!("http://{silent}"))];
    let mut outcomes = rig.send_all(calls);
    let text = expect(outcomes.pop().unwrap(), ConnectTimeout, 504);
    assert_has(&text, &format!("{silent}: timed out"));
    assert_eq!(outcomes.pop().unwrap().unwrap().text(), "ok");
}

/// The first SYN is dropped, so the handshake takes the second until the next: twice its share.
#[test]
#[cfg(target_os = "linux")]
fn an_address_that_is_slower_than_its_share_still_connects() {
    let [(slow, queued), (silent, _queued)] = [full_listener(), full_listener()];
    let mut addresses = [silent.local_addr().unwrap(); 12];
    addresses[0] = slow.local_addr().unwrap();
    let mut rig = Rig::with(|limits| limits.connect_timeout = ms(6000));
    rig.client.resolve_to("http://far", &addresses).unwrap();
    rig.lp.set_immediate(move |_| {
        drop(queued);
        slow.set_nonblocking(false).unwrap();
        Upstream::on(slow, |peer| {
            // Those that were queued have left without a request.
            if peer.has_input() {
                peer.answer(OK);
            }
        });
    });
    assert_eq!(rig.get("http://far").unwrap().text(), "ok");
}

#[test]
fn timeouts_count_from_the_end_of_a_long_callback() {
    let upstream = Upstream::start(Peer::expect_close);
    let mut rig = Rig::with(|limits| limits.response_timeout = ms(100));
    let aborted = AbortController::new(&rig.lp);
    aborted.abort(AbortReason::Cancelled);
    // Its callback runs in the same poll phase in which the other call then connects.
    let first = rig.client.get(&upstream.url).signal(&aborted.signal());
    first.send(&mut rig.lp, |_, _| std::thread::sleep(ms(150)));
    let began = rig.lp.now();
    expect(rig.get(&upstream.url), ResponseTimeout, 504);
    assert!(rig.lp.now() - began >= ms(250));
}
