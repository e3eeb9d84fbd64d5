//! Neither an error nor a job's data is lost in silence.

use std::cell::Cell;
use std::rc::Rc;

use lastcall::pool::{JobError, Pool, PoolErrorKind, PoolLimits};
use lastcall::testing::TestClient;
use lastcall::{AbortController, HttpError, Loop, Router};

use super::jobs::{finish, limits, never, noting, occupy, start};
use crate::support::app::{App, log};
use crate::support::{ms, traced_loop};

#[test]
fn a_jobs_own_error_fails_the_request_though_the_step_ignores_the_value() {
    let mut lp = Loop::new().unwrap();
    let db = Pool::new(&mut lp, "db", PoolLimits::default()).unwrap();
    let routes = Router::new().get("/{id}", move |lp, req, res| {
        let id = req.param("id").unwrap().into_owned();
        let insert = move |_: &mut ()| match id.parse::<u8>()? {
            0 => Err(HttpError::new(409, "taken")),
            id => Ok(id),
        };
        let created = res.and_then(|_, _, res| {
            res.status(201).end();
            Ok(())
        });
        db.run(lp, insert, created);
    });
    let client = TestClient::new(&mut lp, routes).unwrap();
    let statuses = ["/1", "/0", "/x"].map(|path| client.get(&mut lp, path).unwrap().status());
    assert_eq!(statuses, [201, 409, 500]);
}

#[test]
fn a_burst_outlasts_a_stall_that_an_abortable_job_does_not_wait_for() {
    let (mut lp, trace, pool) = start(1, PoolLimits::default().max_waiting);
    let (held, done) = (occupy(&mut lp, &trace, &pool), Rc::new(Cell::new(0)));
    for _ in 0..1000 {
        let done = done.clone();
        pool.run(&mut lp, |_| 1, move |_, one| done.set(done.get() + one.unwrap()));
    }
    let controller = AbortController::new(&lp);
    pool.run_unless(&mut lp, &controller.signal(), never, noting(&trace));
    lp.run_for(ms(10_000)).unwrap();
    drop(held);
    assert_eq!(finish(&mut lp, &trace), "TimedOut/503@1000 held@10000 exit0@10000");
    assert_eq!(done.get(), 1000);
}

#[test]
fn every_refusal_is_counted_in_a_line_a_second() {
    let mut app = App::new(&[]);
    let pool = Pool::new(&mut app.lp, "db", limits(1, 0)).unwrap();
    let held = occupy(&mut app.lp, &app.trace, &pool);
    for (jobs, millis) in [(740, 1500), (2, 1)] {
        (0..jobs).for_each(|_| pool.run(&mut app.lp, never, |_, _| {}));
        app.advance(millis);
    }
    pool.close(&mut app.lp, |_| {});
    drop(held);
    finish(&mut app.lp, &app.trace);
    let log = log();
    let lines = Vec::from_iter(log.lines().filter_map(|it| Some(it.split_once("refused ")?.1)));
    assert_eq!(lines, ["1 job", "739 jobs", "2 jobs"].map(|it| format!("{it}: pool db is full")));
}

#[test]
fn lent_data_comes_back_from_a_job_that_failed_panicked_or_was_refused() {
    let (mut lp, trace, pool) = start(1, 1);
    lp.on_fatal(|_, _| {});
    for data in ["fails", "panics", "refused"] {
        let trace = trace.clone();
        let job = |_: &mut (), data: &String| {
            assert_eq!(data, "fails");
            data.parse::<u8>()
        };
        pool.run_with(&mut lp, data.to_owned(), job, move |lp, result, data| {
            let kind = match result.unwrap_err() {
                JobError::Failed(_) => None,
                JobError::Pool(error) => Some(error.kind()),
            };
            let expected = match &*data {
                "fails" => None,
                "panics" => Some(PoolErrorKind::Panicked),
                _ => Some(PoolErrorKind::Full),
            };
            trace.note(lp, format!("{data}:{}", kind == expected));
        });
    }
    let notes = finish(&mut lp, &trace);
    let mut notes = Vec::from_iter(notes.split(' '));
    notes.sort();
    assert_eq!(notes, ["exit1@0", "fails:true@0", "panics:true@0", "refused:true@0"]);
}

#[cfg(feature = "fd")]
#[test]
fn a_throttled_stream_waits_for_room_in_the_smallest_queue() {
    use std::io::Write;

    for queue in [0, 1, 8, 256] {
        let ((mut lp, trace, pool), done) = (start(1, queue), Rc::new(Cell::new(0)));
        let (ours, mut theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        theirs.write_all(&b"1\n".repeat(1000)).unwrap();
        drop(theirs);
        let (input, counted) = (lastcall::fd::duplex(&mut lp, ours).unwrap().0, done.clone());
        input.on_line(move |lp, input, _| {
            let done = counted.clone();
            pool.run(lp, |_| 1, move |_, one| done.set(done.get() + one.unwrap()));
            pool.throttle(input);
        });
        assert_eq!((finish(&mut lp, &trace), done.get()), ("exit0@0".into(), 1000));
    }
}

#[test]
fn a_pool_whose_state_cannot_be_opened_is_not_made() {
    let (mut lp, trace) = traced_loop();
    let fails: fn() -> Result<(), &'static str> = || Err("wrong password");
    for (open, cause) in [(fails, "wrong password"), (|| panic!("a bug"), "panic: a bug")] {
        let error = Pool::with_state(&mut lp, "db", limits(1, 8), open).unwrap_err();
        assert_eq!(error.to_string(), format!("pool db cannot open: {cause}"));
    }
    assert_eq!(trace.run(&mut lp), "exit0@0");
}
