//! The network settings, as typed JSON. They are kept only in memory: a real device would apply them.

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::Rc;

use lastcall::{Router, with_state};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Network {
    hostname: String,
    address: Ipv4Addr,
}

pub fn routes() -> Router {
    let network = Network { hostname: "gateway".into(), address: Ipv4Addr::new(192, 168, 1, 1) };
    let network = Rc::new(RefCell::new(network));
    Router::new()
        .get("/", with_state(&network, |network, _, _, res| res.send_json(&*network.borrow())))
        .put(
            "/",
            with_state(&network, |network, _, req, res| {
                network.replace(req.json()?);
                res.status(204).end();
                Ok(())
            }),
        )
}
