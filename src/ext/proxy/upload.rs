//! A request's body on its way to the upstream, no faster than the upstream takes it.

use std::rc::Rc;

use crate::client::Call;
use crate::http::budget::Charge;
use crate::{BodyReader, Responder};

/// With this much waiting for the upstream, the client is held back. A server that is short of
/// memory lowers it.
const MAX_UNSENT_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(super) struct Upload {
    body: BodyReader,
    charge: Rc<Charge>,
}

impl Upload {
    pub fn new(res: &Responder) -> Upload {
        Upload { body: res.request_body(), charge: Rc::new(res.charge()) }
    }

    pub fn pipe_to(&self, call: Call) {
        let (charge, writer) = (self.charge.clone(), call.clone());
        self.body.on_data(move |_, body, data| {
            // It fails only once the call has ended, and then the response is on its way.
            let _ = writer.write(data);
            charge.set(writer.unsent_bytes() as u64);
            if writer.unsent_bytes() >= charge.budget.share(MAX_UNSENT_BYTES) {
                body.pause();
            }
        });
        // An abort sends no last chunk, so the upstream never takes a part for the whole.
        self.body.on_end(move |_, ended| if ended.is_ok() { call.end() } else { call.abort() });
    }

    /// Nothing is waiting for the upstream any more.
    pub fn go_on(&self) {
        self.charge.set(0);
        self.body.resume();
    }
}
