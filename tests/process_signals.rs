//! Signals raised in this process, on the manual clock. Handlers are process-wide, so these tests
//! have a process to themselves, and no two of them use the same signal.

mod support;

use lastcall::testing::TestClient;
use lastcall::{Config, Handler, Lifecycle, PanicPolicy, Signal, handler};
use support::{ms, traced_loop};

fn raise(signal: Signal) {
    signal_hook::low_level::raise(signal.number()).unwrap();
}

#[test]
fn listeners_run_in_the_poll_phase_and_do_not_hold_the_loop() {
    let (mut lp, trace) = traced_loop();
    let first = lp.on_signal(Signal::USR1, trace.noting("first")).unwrap();
    lp.on_signal(Signal::USR1, trace.noting("second")).unwrap();
    lp.on_signal(Signal::USR2, trace.noting("other")).unwrap();
    lp.set_immediate(trace.noting("immediate"));
    raise(Signal::USR1);
    raise(Signal::USR1);
    assert_eq!(trace.run(&mut lp), "first@0 second@0 immediate@0 exit0@0");

    lp.destroy(first);
    lp.set_timeout(ms(5), |_| raise(Signal::USR1));
    lp.set_timeout(ms(9), |_| {});
    assert_eq!(trace.run(&mut lp), "second@5 exit0@9");
}

#[test]
fn a_second_ctrl_c_forces_the_exit_but_one_delivered_twice_counts_once() {
    for (times, cache_takes, expected) in [
        (&[0, 500][..], 100, "cache@3000 pool@3100 exit0@3200"),
        (&[0, 501], 100, "cache@501 pool@601 exit1@701"),
        (&[0, 5, 1000, 1005], 100, "cache@1000 pool@1100 exit1@1200"),
        // The cache hangs, and gets half of the 1600 ms kept for resources.
        (&[0, 1000], 60_000, "cache@1000 pool@1800 exit1@1900"),
        (&[0, 3050], 100, "cache@3000 pool@3050 exit1@3050"),
    ] {
        let (mut lp, trace) = traced_loop();
        let lifecycle = Lifecycle::new(&mut lp, Config::default()).unwrap();
        for (label, takes) in [("pool", 100), ("cache", cache_takes)] {
            let asked = trace.noting(label);
            lifecycle.on_close(label, move |lp, closing| {
                asked(lp);
                lp.set_timeout(ms(takes), |_| closing.ok());
            });
        }
        let job = lp.guard("job");
        lp.set_timeout(ms(3000), |_| drop(job));
        for &time in times {
            lp.set_timeout(ms(time), |_| raise(Signal::INT));
        }
        assert_eq!(trace.run(&mut lp), expected, "SIGINT at {times:?}");
    }
}

#[test]
fn a_listener_that_a_request_has_added_is_under_that_requests_panic_policy() {
    let (mut lp, trace) = traced_loop();
    let route = handler(|lp, _, res| {
        lp.on_signal(Signal::CHLD, |_| panic!("on purpose")).unwrap();
        lp.set_timeout(ms(5), |_| res.end());
        raise(Signal::CHLD);
    });
    let fatal = trace.noting("fatal");
    lp.on_fatal(move |lp, _| fatal(lp));
    let client = TestClient::new(&mut lp, route.panic_policy(PanicPolicy::FailRequest)).unwrap();
    assert_eq!(client.get(&mut lp, "/").unwrap().status(), 500);
    assert_eq!(trace.take(), "");
}
