//! The smallest server that shuts down well. Try `curl localhost:3800/hello/world`, then Ctrl-C.

use lastcall::{Config, Exit, Lifecycle, Loop, Router};

fn main() -> std::io::Result<Exit> {
    let mut lp = Loop::new()?;
    let lifecycle = Lifecycle::new(&mut lp, Config::from_env()?)?;
    let routes = Router::new().get("/", |_, _, res| res.text("hello\n")).get(
        "/hello/{name}",
        |_, req, res| {
            res.text(format!("hello, {}\n", req.param("name").unwrap_or_default()));
        },
    );
    let server = lifecycle.serve(&mut lp, routes)?;
    println!("listening on http://{}", server.local_addr(&lp)?);
    lp.run()
}
