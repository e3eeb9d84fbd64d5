//! The forms that a request's body takes on its way to the handler.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::recent_bodies::{Loan, RecentBodies};
use crate::event_loop::Loop;
use crate::http::pulled::SMALL_BODY_BYTES;
use crate::http::{Body, BodyReader, HttpError, Plan};
use crate::proto::{self, BodyDecoder, Framing, Limits, Pace, Refusal};
use crate::sockets::{InputBuffer, Transport};
use crate::stream::Feed;
use crate::stream::budget::{Budget, Charge, SMALLEST_SHARE_BYTES};
use crate::util::Moment;

/// A connection's share of one turn, when it reads straight into a body.
const BODY_READ_BYTES: usize = 512 * 1024;

/// What a head says of the body that follows it.
#[derive(Clone, Copy)]
pub(super) struct Announced {
    pub framing: Framing,
    pub expects_continue: bool,
}

/// A request that its handler can be called for. Its head is in the record.
pub(super) struct Routed {
    pub plan: Plan,
    pub body: Arrived,
}

/// Where a request's body is when its handler is called.
pub(super) enum Arrived {
    /// So many bytes at the start of the input.
    WithHead(usize),
    Small(Vec<u8>),
    Large(Rc<Vec<u8>>),
    /// Still on its way, or waiting for a 100.
    Streamed {
        body: Box<StreamedUpload>,
        expects_continue: bool,
    },
    /// It is not waited for, as the request is turned away.
    Unread,
}

impl Arrived {
    pub fn bytes<'a>(&'a self, input: &'a [u8]) -> Body<'a> {
        match self {
            Arrived::WithHead(size) => input[..*size].into(),
            Arrived::Small(bytes) => bytes.into(),
            Arrived::Large(bytes) => bytes.clone().into(),
            Arrived::Streamed { .. } | Arrived::Unread => Body::UNREAD,
        }
    }

    pub fn incoming(&self) -> Option<&BodyReader> {
        if let Arrived::Streamed { body, .. } = self { Some(&body.reader) } else { None }
    }
}

/// A body that is on its way, within its limit and at its pace.
pub(super) struct Arriving {
    pub decoder: BodyDecoder,
    size: u64,
    limit: u64,
    over_limit: Refusal,
    pace: Option<Pace>,
}

impl Arriving {
    pub fn new(framing: Framing, plan: &Plan, limits: &Limits) -> Result<Arriving, Refusal> {
        let (decoder, limit) = (BodyDecoder::new(framing), plan.body_limit(limits));
        let over_limit = match limit < plan.max_body_bytes_or(limits) {
            true => Refusal::BodyNeverFits(limit),
            false => Refusal::BodyTooLarge(limit),
        };
        let arriving = Arriving { decoder, size: 0, limit, over_limit, pace: plan.pace(limits) };
        arriving.check_size(0).map(|()| arriving)
    }

    /// With `more` bytes that are not yet counted, and those that the client has promised.
    fn check_size(&self, more: usize) -> Result<(), Refusal> {
        let promised = (self.size + more as u64).saturating_add(self.decoder.data_ahead());
        if promised <= self.limit { Ok(()) } else { Err(self.over_limit) }
    }

    /// Counts `bytes` of data, which the decoder has passed.
    fn count(&mut self, bytes: usize, protocol: &mut proto::Connection, now: Moment) {
        self.size += bytes as u64;
        protocol.keep_pace(self.pace, bytes, now);
    }

    fn decode<'a>(&mut self, input: &mut &'a [u8]) -> Result<&'a [u8], Refusal> {
        let data = self.decoder.decode(input)?;
        self.check_size(data.len()).map(|()| data)
    }
}

/// A body that is buffered until it is whole.
pub(super) struct Upload {
    pub arriving: Arriving,
    pub plan: Plan,
    pub body: Vec<u8>,
    /// The most that the body can come to.
    most: u64,
    pub charge: Charge,
    _loan: Option<Loan>,
}

impl Upload {
    pub fn new(
        plan: Plan,
        arriving: Arriving,
        budget: &Rc<Budget>,
        recent: &mut RecentBodies,
    ) -> Result<Upload, Refusal> {
        // A chunked body has promised nothing yet.
        let length = arriving.decoder.data_ahead();
        let most = if length > 0 { length } else { arriving.limit };
        check_room(budget, 0, length)?;
        // Its whole size is charged at once, which is fair only while there is plenty.
        let (body, _loan) = recent.buffer_for(length as usize, budget.room_for_uploads() / 2);
        let charge = Charge::new(budget);
        charge.set_upload(_loan.as_ref().map_or(0, |_| body.capacity()) as u64);
        Ok(Upload { arriving, plan, body, most, charge, _loan })
    }

    /// A long run of body data skips the shared buffer, and so a copy. But first the client must
    /// have sent enough to earn the room. `None` if it cannot be read that way.
    pub fn read_directly(
        &mut self,
        transport: &mut Transport,
        protocol: &mut proto::Connection,
        now: Moment,
    ) -> Option<io::Result<Option<usize>>> {
        let is_worth_it = self.arriving.decoder.data_ahead() > SMALL_BODY_BYTES as u64
            && self.body.capacity() > SMALL_BODY_BYTES
            && self.charge.budget.room_for_uploads() > SMALL_BODY_BYTES as u64;
        if !is_worth_it || self.make_room(SMALL_BODY_BYTES).is_err() {
            return None;
        }
        let spare = (self.body.capacity() - self.body.len()).min(BODY_READ_BYTES);
        let most = self.arriving.decoder.data_ahead().min(spare as u64) as usize;
        Some(transport.receive(&mut self.body, most).inspect(|count| {
            self.arriving.decoder.skip_data(count.unwrap_or(0));
            self.arriving.count(count.unwrap_or(0), protocol, now);
        }))
    }

    pub fn take(
        &mut self,
        input: &mut InputBuffer,
        protocol: &mut proto::Connection,
        now: Moment,
    ) -> Result<(), Refusal> {
        let mut rest = input.unread();
        while !rest.is_empty() && !self.arriving.decoder.is_done() {
            let data = self.arriving.decode(&mut rest)?;
            self.make_room(data.len())?;
            self.body.extend_from_slice(data);
            self.arriving.count(data.len(), protocol, now);
        }
        input.consume(input.unread().len() - rest.len());
        Ok(())
    }

    /// Grows the body's buffer to take `more` bytes.
    ///
    /// Room is made for what has arrived and as much again, not for what a head promises. Otherwise
    /// a few silent clients could claim the whole budget.
    fn make_room(&mut self, more: usize) -> Result<(), Refusal> {
        let (size, needed) = (self.body.len() as u64, (self.body.len() + more) as u64);
        let (budget, held) = (&self.charge.budget, self.charge.bytes());
        if needed > held {
            check_room(budget, held, needed)?;
            let wanted =
                (2 * size).min(self.most).min(held + budget.room_for_uploads()).max(needed);
            // The system may have less memory than the budget allows.
            self.body
                .try_reserve_exact((wanted - size) as usize)
                .map_err(|_| Refusal::BuffersFull)?;
            self.charge.set_upload(wanted);
        }
        Ok(())
    }
}

/// A small body always has room, just as it would have had if it had come with its head.
fn check_room(budget: &Budget, held: u64, needed: u64) -> Result<(), Refusal> {
    if needed > SMALLEST_SHARE_BYTES as u64 && needed - held > budget.room_for_uploads() {
        budget.note_refusal(needed - held);
        return Err(Refusal::BuffersFull);
    }
    Ok(())
}

/// A body that the handler takes as it arrives.
pub(super) struct StreamedUpload {
    pub arriving: Arriving,
    pub incoming: Feed<HttpError>,
    pub reader: BodyReader,
    /// While the handler is not reading: what the client had left under its pace.
    pub time_kept: Option<Duration>,
    pub deadline: Option<Duration>,
}

impl StreamedUpload {
    /// Gives the handler what has arrived, unless it has paused. Says whether the body has ended.
    pub fn deliver(
        &mut self,
        lp: &mut Loop,
        input: &mut InputBuffer,
        protocol: &mut proto::Connection,
    ) -> Result<bool, Refusal> {
        self.follow_back_pressure(protocol, lp.clock.cached());
        let mut rest = input.unread();
        while !rest.is_empty() && !self.arriving.decoder.is_done() && self.incoming.is_flowing() {
            let most = self.incoming.room(rest.len());
            let mut piece = &rest[..most];
            let data = self.arriving.decode(&mut piece)?;
            rest = &rest[most - piece.len()..];
            self.arriving.count(data.len(), protocol, lp.clock.cached());
            if !data.is_empty() && !self.incoming.push(lp, data) {
                return Err(Refusal::ReaderPanicked);
            }
            protocol.body_moved(lp.clock.cached());
        }
        input.consume(input.unread().len() - rest.len());
        if self.arriving.decoder.is_done() {
            protocol.close_body(lp.clock.cached().after_timeout(self.deadline));
            self.incoming.end(Ok(()));
        }
        Ok(self.arriving.decoder.is_done())
    }

    pub fn abandon(&self, protocol: &mut proto::Connection, why: HttpError) {
        protocol.abandon_body();
        self.incoming.end(Err(why));
    }

    /// Stops the clock of a minimum rate while the handler is not reading, and starts it again after.
    pub fn follow_back_pressure(&mut self, protocol: &mut proto::Connection, now: Moment) {
        if self.arriving.pace.is_some() && !self.incoming.is_flowing() {
            self.time_kept.get_or_insert_with(|| protocol.stop_pace(now));
        } else if let Some(time_left) = self.time_kept.take() {
            protocol.resume_pace(time_left, now);
        }
    }
}
