//! Bodies of any size in constant memory: an upload, a download, and both at once.
//!
//! ```sh
//! cargo run --example streams
//! head -c 1G /dev/zero | curl -T - localhost:3800/count
//! curl 'localhost:3800/download?n=1073741824' | wc -c
//! curl -T Cargo.lock localhost:3800/echo | cmp - Cargo.lock
//! ```

use std::cell::Cell;
use std::rc::Rc;

use lastcall::{
    BodyWriter, Exit, Handler, HttpError, Lifecycle, Loop, Plan, Request, Responder, Router,
    handler,
};

const MAX_UPLOAD_BYTES: u64 = 16 << 30;
static PIECE: [u8; 16 * 1024] = [b'x'; 16 * 1024];

fn main() -> Exit {
    let upload = Plan::stream().max_body_bytes(MAX_UPLOAD_BYTES);
    let routes = Router::new()
        .route("PUT", "/count", handler(count).with_plan(upload.clone()))
        .route("PUT", "/echo", handler(echo).with_plan(upload))
        .get("/download", download);
    Lifecycle::run(|lp, lifecycle| {
        let server = lifecycle.serve(lp, routes)?;
        println!("listening on http://{}", server.local_addr(lp)?);
        Ok(())
    })
}

fn count(_: &mut Loop, _: &Request, res: Responder) {
    let (body, total) = (res.request_body(), Rc::new(Cell::new(0)));
    let so_far = total.clone();
    body.on_data(move |_, _, data| so_far.set(so_far.get() + data.len() as u64));
    body.on_end(move |_, ended| match ended {
        Ok(()) => res.text(format!("{} bytes\n", total.get())),
        Err(error) => res.error(error),
    });
}

fn download(_: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
    let size = req.parse_query("n")?.ok_or_else(|| HttpError::new(400, "n is missing"))?;
    push(&res.stream(), size);
    Ok(())
}

/// Writes until the client's share of memory is full, and goes on when it has read some. The body
/// is finite, so it takes no notice of a shutdown, which waits for it.
fn push(body: &BodyWriter, mut left: u64) {
    while left > 0 {
        let size = left.min(PIECE.len() as u64);
        match body.write(&PIECE[..size as usize]) {
            Ok(()) => left -= size,
            Err(_) if body.is_closed() => return,
            Err(_) => return body.on_writable(move |_, body| push(body, left)),
        }
    }
    body.end();
}

/// A client that stops reading stops our reading, and so its own sending.
fn echo(_: &mut Loop, _: &Request, res: Responder) {
    let (input, output) = (res.request_body(), res.stream());
    let ending = output.clone();
    input.on_data(move |_, input, data| {
        // The pause comes as soon as the output is full, so only a closed one refuses a write.
        if output.write(data).is_ok() && !output.is_writable() {
            input.pause();
            let input = input.clone();
            output.on_writable(move |_, _| input.resume());
        }
    });
    input.on_end(move |_, ended| match ended {
        Ok(()) => ending.end(),
        Err(_) => ending.abort(),
    });
}
