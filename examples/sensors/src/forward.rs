//! Sending what is stored to the upstream: every second, and a last time at the exit.

use std::fmt::Display;
use std::rc::Rc;
use std::time::Duration;

use lastcall::client::Client;
use lastcall::{Closing, Lifecycle, Loop};

use crate::Db;
use crate::readings::{self, Batch};

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Upstream {
    pub db: Db,
    pub client: Client,
    pub url: String,
    pub lifecycle: Lifecycle,
}

impl Upstream {
    pub fn flush_soon(self: Rc<Self>, lp: &mut Loop) {
        let timer = lp.set_timeout(INTERVAL, |lp| {
            if self.lifecycle.shutdown_reason().is_none() {
                self.flush(lp, None);
            }
        });
        lp.unref(timer);
    }

    /// Sends batches until one is not full. The `last` flush is one that a shutdown waits for.
    pub fn flush(self: Rc<Self>, lp: &mut Loop, last: Option<Closing>) {
        self.db.clone().run(lp, readings::next_batch, |lp, batch| match batch {
            Ok(Some(batch)) => self.send(lp, batch, last),
            nothing => self.end(lp, nothing.map(drop), last),
        });
    }

    fn send(self: Rc<Self>, lp: &mut Loop, batch: Batch, last: Option<Closing>) {
        let mark = move |db: &mut _| readings::mark_forwarded(db, batch.last_id);
        let request = self.client.post(&self.url).body(batch.text);
        request.send(lp, move |lp, sent| match sent.map(|response| response.status()) {
            Ok(200..300) => self.db.clone().run(lp, mark, move |lp, marked| match marked {
                Ok(()) if batch.is_full => self.flush(lp, last),
                marked => self.end(lp, marked, last),
            }),
            Ok(status) => self.end(lp, Err(format!("the upstream answered {status}")), last),
            Err(error) => self.end(lp, Err(error), last),
        });
    }

    fn end(self: Rc<Self>, lp: &mut Loop, result: Result<(), impl Display>, last: Option<Closing>) {
        if let Some(closing) = last {
            return closing.finish(result);
        }
        _ = result.inspect_err(|error| log::warn!("cannot forward yet: {error}"));
        self.flush_soon(lp);
    }
}
