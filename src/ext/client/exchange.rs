//! One request and its response on one connection.

use std::fmt::Display;
use std::io::Read;

use super::ClientErrorKind::{Closed, Malformed, TooLarge, Truncated};
use super::{ClientError, ClientLimits, Response};
use crate::Loop;
use crate::event_loop::Watch;
use crate::net::{OutputQueue, Transport, unless_blocked};
use crate::proto::{BadResponse, OutboundRequest, ResponseReader};
use crate::util::Moment;

const READ_BYTES: usize = 16 * 1024;
/// Then a fast upstream lets the loop's other sockets have their turn.
const READS_PER_TURN: usize = 16;

pub(super) struct Exchange {
    transport: Transport,
    output: OutputQueue,
    reader: ResponseReader,
    head_due: Moment,
}

impl Exchange {
    pub fn new(
        lp: &Loop,
        transport: Transport,
        request: &OutboundRequest,
        limits: &ClientLimits,
    ) -> Exchange {
        let &ClientLimits { max_head_bytes, max_body_bytes, response_timeout, .. } = limits;
        Exchange {
            transport,
            output: OutputQueue::of(request.encode()),
            reader: ResponseReader::new(request.method(), max_head_bytes, max_body_bytes),
            head_due: lp.clock.read().after(response_timeout),
        }
    }

    /// When the response timeout ends, if it still runs.
    pub fn deadline(&self) -> Moment {
        if self.reader.has_head() { Moment::NEVER } else { self.head_due }
    }

    /// Writes and reads what it can. `None` until the response is whole.
    pub fn advance(
        &mut self,
        lp: &mut Loop,
        watch: Watch,
        limits: &ClientLimits,
    ) -> Result<Option<Response>, ClientError> {
        // A failed write decides nothing: the server may have refused the request and closed. The
        // read finds either its answer or the end of the connection.
        let _ = self.output.write_all_to(&mut self.transport);
        let mut buffer = [0; READ_BYTES];
        for _ in 0..READS_PER_TURN {
            let read = unless_blocked(self.transport.read(&mut buffer));
            let Some(count) = read.map_err(|error| self.ended(&error))? else { return Ok(None) };
            if count == 0 && !self.reader.may_end() {
                return Err(self.ended(&"the connection ended"));
            }
            self.reader.feed(&buffer[..count]).map_err(|fault| explain(fault, limits))?;
            if count == 0 || self.reader.is_done() {
                return Ok(Some(Response(self.reader.take_response())));
            }
        }
        lp.poller.resume(watch);
        Ok(None)
    }

    /// The connection, if both messages are over and the server will take another.
    pub fn into_reusable(self) -> Option<Transport> {
        (!self.transport.has_unsent(&self.output) && self.reader.keeps_alive())
            .then_some(self.transport)
    }

    fn ended(&self, cause: &dyn Display) -> ClientError {
        if self.reader.has_begun() { Truncated } else { Closed }.because(cause)
    }
}

fn explain(fault: BadResponse, limits: &ClientLimits) -> ClientError {
    let over = |part, limit| TooLarge.because(format!("its {part} is over {limit} bytes"));
    match fault {
        BadResponse::Malformed(cause) => Malformed.because(cause),
        BadResponse::HeadTooLarge => over("head", limits.max_head_bytes),
        BadResponse::BodyTooLarge => over("body", limits.max_body_bytes),
    }
}
