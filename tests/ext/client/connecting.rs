//! From a name to a connection.

use std::sync::mpsc;

use lastcall::Loop;
use lastcall::client::Client;
use lastcall::client::ClientErrorKind::{ConnectTimeout, Dns};
use lastcall::pool::{Pool, PoolLimits};

use super::faults::expect;
use super::rig::{OK, Rig, Upstream, limits, refusing};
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

/// Linux drops the SYNs that a full accept queue has no room for.
#[test]
#[cfg(target_os = "linux")]
fn an_address_that_stays_silent_gets_only_its_share_of_the_timeout() {
    use lastcall::mio::net::{TcpListener, TcpStream};
    const OVER_MIOS_BACKLOG: usize = 140;
    let full = TcpListener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = full.local_addr().unwrap();
    let _queued = [(); OVER_MIOS_BACKLOG].map(|()| TcpStream::connect(silent).unwrap());

    let (upstream, url) = on_localhost();
    let mut rig = Rig::with(|limits| limits.connect_timeout = ms(1000));
    rig.client.resolve_to(&url, &[silent, upstream.address]).unwrap();
    let calls = [rig.client.get(&url), rig.client.get(&format!("http://{silent}"))];
    let mut outcomes = rig.send_all(calls);
    let text = expect(outcomes.pop().unwrap(), ConnectTimeout, 504);
    assert_has(&text, &format!("{silent}: timed out"));
    assert_eq!(outcomes.pop().unwrap().unwrap().text(), "ok");
}
