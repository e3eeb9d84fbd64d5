//! Guards, exit codes, `on_before_exit`, `stop` and fatal errors.

use lastcall::{Exit, Loop};

use crate::support::{HOUR, Trace, ms, traced_loop};

fn note_fatal_errors(lp: &mut Loop, trace: &Trace) {
    let trace = trace.clone();
    lp.on_fatal(move |lp, fatal| trace.note(lp, format_args!("({fatal})")));
}

#[test]
fn guards_hold_the_loop_until_the_last_is_dropped() {
    let (mut lp, trace) = traced_loop();
    for delay in [10, 20] {
        let guard = lp.guard("job");
        let timer = lp.set_timeout(ms(delay), |_| drop(guard));
        lp.unref(timer);
    }
    assert_eq!(trace.run(&mut lp), "exit0@20");
}

#[test]
fn an_exit_code_does_not_end_the_loop_and_success_does_not_overwrite_it() {
    let (mut lp, trace) = traced_loop();
    lp.set_exit_code(3);
    lp.set_timeout(ms(5), |lp| lp.set_exit_code(Exit::SUCCESS));
    assert_eq!(trace.run(&mut lp), "exit3@5");
}

#[test]
fn before_exit_runs_each_time_the_loop_is_empty() {
    let (mut lp, trace) = traced_loop();
    let (empty, mut work) = (trace.noting("empty"), Some(trace.noting("work")));
    lp.on_before_exit(move |lp| {
        empty(lp);
        work.take().map(|work| lp.set_timeout(ms(5), work));
    });
    assert_eq!(trace.run(&mut lp), "empty@0 work@5 empty@5 exit0@5");
}

#[test]
fn stop_ends_the_run_after_this_turn_and_the_loop_can_run_again() {
    let (mut lp, trace) = traced_loop();
    lp.on_before_exit(trace.noting("empty"));
    lp.set_timeout(ms(5), Loop::stop);
    lp.set_timeout(ms(5), trace.noting("same-turn"));
    lp.set_timeout(ms(9), trace.noting("later"));
    assert_eq!(trace.run(&mut lp), "same-turn@5 exit0@5");
    assert_eq!(trace.run(&mut lp), "later@9 empty@9 exit0@9");
}

#[test]
fn a_callback_cannot_run_its_own_loop() {
    let (mut lp, trace) = traced_loop();
    lp.set_immediate(|lp| assert!(lp.run().is_err() && lp.run_for(HOUR).is_err()));
    lp.set_timeout(ms(5), trace.noting("after"));
    assert_eq!(trace.run(&mut lp), "after@5 exit0@5");
}

#[test]
fn a_panic_that_nobody_listens_for_stops_the_loop_with_1() {
    let (mut lp, trace) = traced_loop();
    lp.set_timeout(ms(5), |_| panic!("oops"));
    lp.set_timeout(HOUR, trace.noting("later"));
    assert_eq!(trace.run(&mut lp), "exit1@5");
}

#[test]
fn with_a_listener_the_loop_goes_on_after_fatal_errors() {
    let (mut lp, trace) = traced_loop();
    note_fatal_errors(&mut lp, &trace);
    lp.set_immediate(|_| panic!("text"));
    lp.set_timeout(ms(1), |_| std::panic::panic_any(7));
    lp.set_timeout(ms(2), |lp| lp.fatal("disk gone"));
    let expected = "(panic: text)@0 (panic: (not a string))@1 (disk gone)@2 exit1@2";
    assert_eq!(trace.run(&mut lp), expected);
}

#[test]
fn an_interval_that_panics_is_cleared() {
    let (mut lp, trace) = traced_loop();
    note_fatal_errors(&mut lp, &trace);
    let mut ticks = 1..;
    lp.set_interval(ms(10), move |_, _| panic!("{}", ticks.next().unwrap()));
    lp.run_for(ms(20)).unwrap();
    assert_eq!(trace.take(), "(panic: 1)@10");
}

#[test]
fn a_fatal_listener_that_panics_is_not_told_of_its_own_panic() {
    let (mut lp, trace) = traced_loop();
    lp.on_fatal(|_, _| panic!("again"));
    note_fatal_errors(&mut lp, &trace);
    lp.fatal("first");
    assert_eq!(trace.run(&mut lp), "(first)@0 (panic: again)@0 exit1@0");
}

#[test]
fn a_before_exit_listener_that_panics_does_not_keep_the_loop_turning() {
    let (mut lp, trace) = traced_loop();
    note_fatal_errors(&mut lp, &trace);
    let mut panics = 0..3;
    lp.on_before_exit(move |_| assert!(panics.next().is_none(), "oops"));
    assert_eq!(trace.run(&mut lp), "(panic: oops)@0 exit1@0");
}
