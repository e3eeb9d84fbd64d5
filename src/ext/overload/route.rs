//! A bulkhead in front of a handler.

use super::{Bulkhead, BulkheadErrorKind};
use crate::{Handler, HttpError, Loop, Next, Plan, Request, Responder};

impl Bulkhead {
    /// Has each request to `handler` take a permit, and answers 503 with `Retry-After` to those
    /// that get none. When there is no room, that is decided from the head alone, so outer
    /// [middleware](Handler::wrap) does not see the 503.
    ///
    /// The permit is held until the handler lets go of its [`Responder`], so work that goes on
    /// after its 504 still counts.
    ///
    /// ```
    /// use lastcall::overload::Bulkhead;
    /// use lastcall::{Loop, Router, handler};
    ///
    /// let lp = Loop::new()?;
    /// let report = handler(|_, _, res| res.text("done\n"));
    /// let reports = Bulkhead::new(&lp, "reports", 5);
    /// let routes = Router::new().route("GET", "/report", reports.around(report));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn around<H: Handler>(&self, handler: H) -> impl Handler + use<H> {
        let (for_call, for_head) = (self.clone(), self.clone());
        handler
            .wrap(move |lp, req, res, next| for_call.admit(lp, req, res, next))
            .on_head(move |_, _| for_head.plan())
    }

    /// It takes no permit yet, or slow uploads could hold them all.
    fn plan(&self) -> Plan {
        match self.has_room() {
            true => Plan::buffer(),
            false => Plan::refuse(self.refuse(BulkheadErrorKind::Full).to_http()),
        }
    }

    fn admit(
        &self,
        lp: &mut Loop,
        req: &Request,
        res: Responder,
        next: &Next,
    ) -> Result<(), HttpError> {
        if let Some(permit) = self.free_permit() {
            return next.call(lp, req, res.holding(permit));
        }
        let (req, next) = (req.to_owned(), next.clone());
        self.acquire(lp, &res.signal(), move |lp, permit| match permit {
            Ok(permit) => res.holding(permit).answer_with(|res| next.call(lp, &req, res)),
            Err(error) => res.error(error.to_http()),
        });
        Ok(())
    }
}
