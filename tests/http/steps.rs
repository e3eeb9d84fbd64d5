//! A request that goes on in callbacks, each of which can use `?`.

use lastcall::pool::{Pool, PoolLimits};
use lastcall::testing::TestClient;
use lastcall::{HttpError, Loop, Router};

use crate::support::ms;

/// Parses the query on a pool, halves it there, and answers from a timer.
fn three_steps(pool: Pool) -> Router {
    Router::new().get("/", move |lp, req, res| {
        let (text, second) = (req.query("n").unwrap().into_owned(), pool.clone());
        let halve = res.header("X-Early", "1").and_then(move |lp, number: u32, res| {
            let answer = res.and_then(move |lp, half: u32, res| {
                let step = res.then(move |_, res| {
                    res.text(half.checked_sub(1).ok_or(HttpError::new(422, "zero"))?.to_string());
                    Ok(())
                });
                lp.set_timeout(ms(1), step);
                Ok(())
            });
            second.run(
                lp,
                move |_| if number % 2 == 0 { number / 2 } else { panic!("odd") },
                answer,
            );
            Ok(())
        });
        pool.run(lp, move |_| text.parse::<u32>(), halve);
    })
}

#[test]
fn an_error_at_any_step_becomes_the_response() {
    let mut lp = Loop::new().unwrap();
    lp.on_fatal(|_, _| {});
    let pool = Pool::new(&mut lp, "sums", PoolLimits::default()).unwrap();
    let client = TestClient::new(&mut lp, three_steps(pool)).unwrap();
    for (n, status, text) in [
        ("8", 200, "3"),
        ("x", 500, "internal server error\n"),
        ("0", 422, "zero\n"),
        ("1", 500, "a job in pool sums failed\n"),
    ] {
        let response = client.get(&mut lp, &format!("/?n={n}")).unwrap();
        assert_eq!((response.status(), &*response.text()), (status, text));
        assert_eq!(response.header("x-early"), (status == 200).then_some("1"));
    }
}
