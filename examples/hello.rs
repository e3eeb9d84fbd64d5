//! The smallest server that shuts down well. Try `curl localhost:3800/hello/world`, then Ctrl-C.

use lastcall::{Exit, Lifecycle, Router};

fn main() -> Exit {
    let routes = Router::new().get("/", |_, _, res| res.text("hello\n")).get(
        "/hello/{name}",
        |_, req, res| {
            res.text(format!("hello, {}\n", req.param("name").unwrap_or_default()));
        },
    );
    Lifecycle::run(|lp, lifecycle| {
        let server = lifecycle.serve(lp, routes)?;
        println!("listening on http://{}", server.local_addr(lp)?);
        Ok(())
    })
}
