//! Every state has a deadline.

use std::time::Duration;

use super::diagram::states;
use super::{CHUNKED, GET, at, handling, respond};
use crate::proto::DrainStage::{Draining, KeepAliveOff, NotBegun};
use crate::proto::{Connection, DrainStage, Limits, ResponseHead, State, Timeout};
use crate::util::Moment;

/// A connection that was accepted at 0 ms, and has been waiting in `state` since 100 ms.
fn waiting_in(state: State) -> Connection {
    let (limits, now) = (Limits::default(), at(100));
    let mut conn = match state {
        State::New | State::Handshaking | State::Head | State::Body => Connection::new(at(0)),
        State::OpenBody => waiting_in(State::Body),
        State::Streaming => waiting_in(State::Responding),
        State::Handling | State::Responding | State::Sending | State::Idle => handling(GET),
        State::Delivering | State::Closing | State::Closed => waiting_in(State::Idle),
        State::Lingering => waiting_in(State::Closing),
    };
    match state {
        State::New => {}
        State::Handshaking => conn.begin_handshake(),
        State::OpenBody => conn.open_body(),
        State::Head => {
            assert_eq!(conn.read_head(b"GE", &mut Default::default(), &limits, now), Ok(None))
        }
        State::Body => {
            conn.read_head(CHUNKED.as_bytes(), &mut Default::default(), &limits, now).unwrap();
            conn.await_body(limits.time_for_request());
        }
        State::Handling => conn.await_answer(now.after_timeout(limits.deadline)),
        State::Responding | State::Sending => {
            let head = ResponseHead {
                status: 200,
                first_lines: b"",
                headers: b"",
                length: None,
                has_no_content: false,
            };
            conn.begin_response(&head, &mut Vec::new());
            if state == State::Sending {
                conn.end_response();
            }
            conn.write_blocked(500, now);
        }
        State::Streaming => {
            conn.wrote(500);
            conn.body_starved(now);
        }
        State::Idle => {
            respond(&mut conn, 200, Some(0));
            conn.all_written(now);
        }
        State::Delivering => conn.checked_delivery(500, now),
        State::Closing => {
            conn.sent_fin();
            conn.checked_delivery(500, now);
        }
        State::Lingering => conn.checked_delivery(0, now),
        State::Closed => conn.finish_closing(),
    }
    assert_eq!(if conn.has_open_body() { conn.directions.input } else { conn.state() }, state);
    conn
}

/// Follows the deadlines as the loop would, and returns the first at which a timeout has passed.
fn first_timeout(
    conn: &Connection,
    limits: &Limits,
    stage: DrainStage,
) -> Option<(Moment, Timeout)> {
    let mut now = at(100);
    while now < at(1_000_000) {
        if let Some(timeout) = conn.expired(limits, stage, now) {
            assert_eq!(conn.expired(limits, stage, at(0).after(now.since(at(1)))), None);
            return Some((now, timeout));
        }
        let next = conn.deadline(limits, stage, now);
        assert!(next > now, "the loop would spin");
        now = next;
    }
    None
}

#[track_caller]
fn assert_times_out(conn: &Connection, millis: u64, timeout: Timeout) {
    assert_eq!(first_timeout(conn, &Limits::default(), NotBegun), Some((at(millis), timeout)));
}

#[test]
fn every_open_state_has_a_deadline_at_every_stage_of_a_shutdown() {
    for state in states() {
        for stage in [NotBegun, KeepAliveOff, Draining, DrainStage::Forced] {
            let expected = match state {
                State::New if stage >= Draining => Some((250, Timeout::IdleGrace)),
                State::Idle if stage >= Draining => Some((350, Timeout::IdleGrace)),
                State::New | State::Handshaking | State::Head => Some((10_000, Timeout::Headers)),
                State::Body | State::OpenBody => Some((60_000, Timeout::Request)),
                State::Handling => Some((5_100, Timeout::Handler)),
                State::Responding | State::Sending => Some((30_100, Timeout::Write)),
                State::Streaming => Some((30_100, Timeout::Write)),
                State::Delivering | State::Closing => Some((30_100, Timeout::Write)),
                State::Idle => Some((75_100, Timeout::KeepAlive)),
                State::Lingering => Some((1_100, Timeout::Linger)),
                State::Closed => None,
            };
            let found = first_timeout(&waiting_in(state), &Limits::default(), stage);
            assert_eq!(found, expected.map(|(ms, why)| (at(ms), why)), "{state:?}, {stage:?}");
        }
    }
}

#[test]
fn a_timeout_that_is_off_never_passes() {
    let mut limits = Limits::default();
    (limits.headers_timeout, limits.keep_alive_timeout, limits.write_timeout) = (None, None, None);
    let head = waiting_in(State::Head);
    assert_eq!(first_timeout(&head, &limits, NotBegun), Some((at(60_000), Timeout::Headers)));
    limits.request_timeout = Some(Duration::MAX);
    for state in [State::New, State::Head, State::Sending, State::Idle] {
        assert_eq!(first_timeout(&waiting_in(state), &limits, NotBegun), None, "{state:?}");
    }
}

#[test]
fn a_later_head_is_timed_from_its_first_byte_however_it_trickles() {
    let (mut conn, limits) = (waiting_in(State::Idle), Limits::default());
    assert_eq!(conn.skip_blank_lines(b"\r\n", &limits), 2);
    assert_times_out(&conn, 75_100, Timeout::KeepAlive);
    conn.read_head(b"G", &mut Default::default(), &limits, at(20_000)).unwrap();
    conn.read_head(b"GET", &mut Default::default(), &limits, at(29_000)).unwrap();
    assert_times_out(&conn, 30_000, Timeout::Headers);
}

#[test]
fn only_progress_puts_off_the_write_timeout() {
    let mut conn = waiting_in(State::Sending);
    conn.checked_delivery(500, at(10_000));
    assert_times_out(&conn, 30_100, Timeout::Write);
    conn.checked_delivery(499, at(20_000));
    assert_times_out(&conn, 50_000, Timeout::Write);
    conn.wrote(1);
    conn.write_blocked(500, at(40_000));
    assert_times_out(&conn, 70_000, Timeout::Write);
}

#[test]
fn the_write_timeout_runs_on_under_a_pipelined_request() {
    let mut conn = waiting_in(State::Sending);
    conn.read_head(b"G", &mut Default::default(), &Limits::default(), at(25_000)).unwrap();
    assert_times_out(&conn, 30_100, Timeout::Write);
}

#[test]
fn a_drain_checks_delivery_often_and_counts_the_grace_from_it() {
    let (mut conn, limits) = (waiting_in(State::Delivering), Limits::default());
    assert_eq!(conn.deadline(&limits, NotBegun, at(100)), at(1_100));
    assert_eq!(conn.deadline(&limits, Draining, at(100)), at(125));
    conn.checked_delivery(0, at(900));
    assert_eq!(first_timeout(&conn, &limits, Draining), Some((at(1_150), Timeout::IdleGrace)));
}

#[test]
fn input_prolongs_lingering_up_to_ten_seconds() {
    let mut conn = waiting_in(State::Lingering);
    conn.discarded_input(at(900));
    assert_times_out(&conn, 1_900, Timeout::Linger);
    conn.discarded_input(at(10_000));
    assert_times_out(&conn, 10_100, Timeout::Linger);
}

/// A client that has not read a resumable response since 100 ms.
fn paused() -> Connection {
    let mut conn = waiting_in(State::Responding);
    conn.set_resumable(true);
    conn
}

#[test]
fn only_a_drain_gives_up_on_a_paused_download_after_a_second() {
    let limits = Limits::default();
    assert_eq!(first_timeout(&paused(), &limits, KeepAliveOff), Some((at(30_100), Timeout::Write)));
    assert_eq!(first_timeout(&paused(), &limits, Draining), Some((at(1_100), Timeout::Paused)));
}

#[test]
fn a_write_timeout_of_up_to_a_second_comes_before_the_pause() {
    for millis in [400, 1_000] {
        let write_timeout = Some(Duration::from_millis(millis));
        let found =
            first_timeout(&paused(), &Limits { write_timeout, ..Limits::default() }, Draining);
        assert_eq!(found, Some((at(100 + millis), Timeout::Write)));
    }
}

#[test]
fn a_drain_starts_the_clock_again_only_for_a_paused_download() {
    let mut reading = waiting_in(State::Streaming);
    reading.set_resumable(true);
    let cases = [
        (paused(), 6_000, Timeout::Paused),
        (waiting_in(State::Responding), 30_100, Timeout::Write),
        (reading, 30_100, Timeout::Write),
    ];
    for (mut conn, millis, timeout) in cases {
        conn.drain_began(at(5_000));
        assert_eq!(first_timeout(&conn, &Limits::default(), Draining), Some((at(millis), timeout)));
    }
}

#[test]
fn a_short_write_timeout_has_delivery_checked_four_times() {
    let limits = Limits { write_timeout: Some(Duration::from_millis(400)), ..Limits::default() };
    assert_eq!(waiting_in(State::Sending).deadline(&limits, NotBegun, at(100)), at(200));
}

#[test]
fn a_silent_stream_with_an_open_upload_ends_at_the_sooner_of_their_timeouts() {
    let cases = [
        (20_000, 20_000, Timeout::Request),
        (30_100, 30_100, Timeout::Request),
        (40_000, 30_100, Timeout::Write),
    ];
    for (allowed, expected, timeout) in cases {
        let mut conn = waiting_in(State::Body);
        conn.await_body(Some(Duration::from_millis(allowed)));
        conn.open_body();
        let head = ResponseHead {
            status: 200,
            first_lines: b"",
            headers: b"",
            length: None,
            has_no_content: false,
        };
        conn.begin_response(&head, &mut Vec::new());
        conn.body_starved(at(100));
        assert_times_out(&conn, expected, timeout);
    }
}

#[test]
fn a_stream_is_not_bound_by_its_handlers_deadline() {
    let mut conn = waiting_in(State::Streaming);
    conn.await_answer(at(5_000));
    assert_times_out(&conn, 30_100, Timeout::Write);
}

#[test]
fn a_request_shows_that_the_last_response_was_delivered() {
    let mut conn = waiting_in(State::Delivering);
    conn.read_head(b"G", &mut Default::default(), &Limits::default(), at(25_000)).unwrap();
    assert_times_out(&conn, 35_000, Timeout::Headers);
}

#[test]
fn a_handshake_has_the_headers_timeout_even_in_a_drain_and_the_grace_counts_from_its_end() {
    let (mut conn, limits) = (waiting_in(State::New), Limits::default());
    conn.begin_handshake();
    assert_eq!(first_timeout(&conn, &limits, Draining), Some((at(10_000), Timeout::Headers)));
    conn.end_handshake(at(3_000));
    assert_eq!(first_timeout(&conn, &limits, Draining), Some((at(3_250), Timeout::IdleGrace)));
}
