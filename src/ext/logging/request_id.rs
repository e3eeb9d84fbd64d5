//! An id for each request, to find all the lines about it by.

use std::hash::{BuildHasher, RandomState};

use crate::{Loop, Plan, Request};

const HEADER: &str = "X-Request-Id";

/// Room for a UUID with a prefix, or a W3C `traceparent`.
const MAX_ID_BYTES: usize = 128;

/// Gives each request an [id](Request::id). Give it to [`Handler::on_head`](crate::Handler::on_head).
///
/// The server's log lines about the request carry the id, and the response has it as `X-Request-Id`.
/// If the request came with that header, as from a proxy, and the value is a plain word, that is its
/// id. So an id is only a label: a client can choose it.
///
/// ```
/// use lastcall::{Handler, Router, logging};
///
/// let routes = Router::new()
///     .get("/", |_, req, res| {
///         log::info!("[{}] home page", req.id().unwrap_or_default());
///         res.text("ok\n");
///     })
///     .on_head(logging::request_id);
/// ```
pub fn request_id(_: &mut Loop, head: &Request) -> Plan {
    let given = head.header(HEADER).filter(|id| is_plain(id));
    let id =
        given.map_or_else(|| format!("{:016x}", RandomState::new().hash_one(())), String::from);
    head.set_id(&id);
    Plan::buffer().header(HEADER, id)
}

fn is_plain(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/+=".contains(&byte))
}
