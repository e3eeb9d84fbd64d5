//! The twins' JSON route on lastcall, whose own binary has none.

use lastcall::{Exit, HttpError, Lifecycle, Loop, Request, Responder, Router};

fn main() -> Exit {
    let routes = Router::new().get("/", |_, _, res| res.text("ok\n")).get("/users/{id}", user);
    Lifecycle::run(|lp, lifecycle| {
        lifecycle.serve(lp, routes)?;
        Ok(())
    })
}

fn user(_: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let id: u64 = req.parse_param("id")?;
    res.json(format!(r#"{{"id":{id},"name":"user {id}"}}"#));
    Ok(())
}
