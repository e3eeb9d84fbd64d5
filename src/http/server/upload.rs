//! Receiving a body that does not come with its head: buffered, or given to the handler in pieces.

use super::answer::Answer;
use super::call::Call;
use super::request_body::{Announced, Arrived, Arriving, Routed, StreamedUpload, Upload};
use super::state::{ActiveConnection, Shared, Workspace};
use crate::http::pulled::SMALL_BODY_BYTES;
use crate::http::{HttpError, Plan};
use crate::proto::{self, CONTINUE, Refusal};
use crate::stream::budget::SharedCharge;
use crate::stream::{Feed, StreamError};

impl ActiveConnection<'_> {
    /// Returns the request as soon as its handler can be called, as `take_body` does.
    #[cold]
    pub fn begin_upload(
        &mut self,
        plan: Plan,
        Announced { framing, expects_continue }: Announced,
    ) -> Result<Option<Routed>, Refusal> {
        if plan.refusal().is_some() || self.shared.is_forced() {
            return Ok(Some(Routed { plan, body: Arrived::Unread }));
        }
        self.work.record.keep_headers_of_plan(&plan);
        let Shared { limits, budget, recent_bodies, outbox, .. } = self.shared;
        let arriving = Arriving::new(framing, &plan, limits)?;
        self.conn.protocol.await_body(plan.time_for_request(limits));
        if plan.is_streamed() {
            let (outbox, key) = (outbox.clone(), self.key);
            let (incoming, reader) =
                Feed::new(self.lp.callback_queue(), move || outbox.queue_flush(key));
            incoming.read_to_end();
            reader.charge_to(budget);
            let (deadline, time_kept) = (plan.deadline_or(limits), None);
            let body = Box::new(StreamedUpload { arriving, incoming, reader, time_kept, deadline });
            return Ok(Some(Routed { plan, body: Arrived::Streamed { body, expects_continue } }));
        }
        self.work.upload = Some(Upload::new(plan, arriving, budget, recent_bodies)?);
        self.work.invite_body(expects_continue);
        self.take_body()
    }

    /// Adds the input to the body that is arriving, if one is. Returns the request if that makes a
    /// buffered body whole.
    pub fn take_body(&mut self) -> Result<Option<Routed>, Refusal> {
        let (now, protocol, work) = (self.now(), &mut self.conn.protocol, &mut *self.work);
        if let Some(body) = &mut work.streamed {
            if body.deliver(self.lp, &mut work.input, protocol)? {
                work.streamed = None;
            }
        }
        let Some(upload) = &mut work.upload else { return Ok(None) };
        upload.take(&mut work.input, protocol, now)?;
        // Its charge and its loan end here, or the buffer would count twice from now on.
        let whole =
            work.upload.take_if(|it| it.arriving.decoder.is_done()).map(|it| (it.plan, it.body));
        let Some((plan, body)) = whole else { return Ok(None) };
        if body.len() <= SMALL_BODY_BYTES {
            return Ok(Some(Routed { plan, body: Arrived::Small(body) }));
        }
        let body = self.shared.recent_bodies.share(body);
        work.record.body_charge = Some(SharedCharge::new(&self.shared.budget, &body));
        Ok(Some(Routed { plan, body: Arrived::Large(body) }))
    }

    /// For a handler that has been called on the head alone.
    pub fn open_body(
        &mut self,
        body: Box<StreamedUpload>,
        expects_continue: bool,
        call: Call,
    ) -> Option<Answer> {
        self.conn.protocol.open_body();
        self.work.streamed = Some(body);
        if !call.has_succeeded() {
            return self.answer_of(call);
        }
        self.work.invite_body(expects_continue && !call.slot.is_released());
        self.work.wait_for(call.slot);
        // First, since a body that is all here need not cost an early answer its keep-alive.
        match self.take_body() {
            Ok(_) => self.late_answer(),
            Err(refusal) => self.answer_to_refusal(refusal),
        }
    }
}

impl Workspace {
    fn invite_body(&mut self, expects_continue: bool) {
        if expects_continue && self.input.is_empty() {
            self.output.buffer.extend_from_slice(CONTINUE);
        }
    }

    /// Whose fault it is that the time for the body has run out.
    pub fn why_body_is_late(&self) -> Refusal {
        match self.streamed.as_ref().and_then(|body| body.time_kept) {
            Some(_) => Refusal::BodyNotRead,
            None => Refusal::BodyTooSlow,
        }
    }

    /// Whether a handler is ready for input that has already been read.
    pub fn can_stream_body(&self) -> bool {
        self.streamed.as_ref().is_some_and(|it| it.incoming.is_flowing() && !self.input.is_empty())
    }

    /// The rest of a streamed body will not be read, so the request is the connection's last.
    pub fn abandon_streamed_body(
        &mut self,
        protocol: &mut proto::Connection,
        why: impl FnOnce() -> HttpError,
    ) {
        if let Some(body) = self.streamed.take() {
            body.abandon(protocol, why());
        }
    }

    pub fn abandon_body_of_answered_request(&mut self, protocol: &mut proto::Connection) {
        self.abandon_streamed_body(protocol, HttpError::cut_short);
    }
}
