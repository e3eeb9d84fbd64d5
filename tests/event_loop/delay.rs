//! `Loop::delay` on the real clock. Sleeping stands for work, so every bound here is one that a
//! slow machine can only widen.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use lastcall::Loop;
use lastcall::mio::Interest;
use lastcall::mio::net::UnixStream;

use crate::support::{HOUR, ms};

/// More than a turn takes, and few enough for a limit of 1024 descriptors.
const BUSY_SOCKETS: usize = 400;

/// Sockets that each make themselves ready again whenever they are handled, for `events` in all.
/// Returns the delay at each event, and when that was.
fn saturate(sockets: usize, events: usize, work: Duration) -> Vec<(Duration, Instant)> {
    let mut lp = Loop::new().unwrap();
    let seen = Rc::new(RefCell::new(Vec::new()));
    for _ in 0..sockets {
        let ((socket, mut peer), seen) = (UnixStream::pair().unwrap(), seen.clone());
        peer.write_all(b"x").unwrap();
        lp.register(socket, Interest::READABLE, move |lp, _, _, _| {
            seen.borrow_mut().push((lp.delay(), Instant::now()));
            sleep(work);
            peer.write_all(b"x").unwrap();
            if seen.borrow().len() >= events {
                lp.stop();
            }
        })
        .unwrap();
    }
    lp.run().unwrap();
    seen.take()
}

#[test]
fn short_callbacks_add_up_within_a_turn_and_into_the_next() {
    let seen = saturate(10, 20, ms(2));
    assert!(seen[9].0 >= ms(18), "{seen:?}");
    assert!(seen[10].0 >= ms(20), "{seen:?}");
}

#[test]
fn a_queue_longer_than_a_turn_is_measured_whole_and_does_not_grow_for_ever() {
    let seen = saturate(BUSY_SOCKETS, 10 * BUSY_SOCKETS, Duration::from_micros(50));
    for (index, &(delay, at)) in seen.iter().enumerate().skip(6 * BUSY_SOCKETS) {
        // Each socket was made ready before the one after it was last handled.
        let waited = seen[index - 1].1 - seen[index - BUSY_SOCKETS + 1].1;
        assert!(delay >= waited, "event {index} waited {waited:?}, not {delay:?}");
        assert!(delay <= at - seen[index - 5 * BUSY_SOCKETS].1, "{delay:?} at event {index}");
    }
}

#[test]
fn a_slow_turn_is_forgotten_once_the_loop_has_slept() {
    let mut lp = Loop::new().unwrap();
    lp.set_immediate(|lp| {
        sleep(ms(20));
        assert!(lp.delay() >= ms(20));
        let slow_turn_ended = lp.now();
        lp.set_immediate(move |lp| {
            lp.set_timeout(ms(20), move |lp| {
                let delay = lp.delay();
                assert!(delay <= slow_turn_ended.elapsed(), "{delay:?}");
            });
        });
    });
    assert_eq!(lp.run().unwrap().code(), 0);
}

#[test]
fn sleeping_is_not_delay() {
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.set_timeout(HOUR, |lp| assert_eq!(lp.delay(), Duration::ZERO));
    assert_eq!(lp.run().unwrap().code(), 0);
}
