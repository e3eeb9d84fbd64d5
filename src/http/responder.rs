//! The right, and the duty, to answer one request.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::rc::Rc;

use super::reply::{FileBody, Producer, SMALL_BODY_BYTES, Source};
use super::ticket::Ticket;
use super::{Body, BodyReader, BodyWriter, HttpError, Upgraded};
use crate::AbortSignal;
use crate::Loop;
use crate::proto::MediaType;

/// Answers one request, at once or from a later callback.
///
/// [`status`](Self::status) and [`header`](Self::header) build the head, and each of the methods
/// that take a body sends the response and uses the responder up.
///
/// - Dropping it unanswered sends 500. Once its [`signal`](Self::signal) has fired, dropping it
///   is the right way to give up, and sends nothing.
/// - An answer that comes after the deadline's 504 is discarded.
/// - A shutdown waits for it even if its client has left, as it stands for work in progress.
///
/// ```
/// use std::time::Duration;
/// use lastcall::Router;
///
/// let routes = Router::new().get("/report", |lp, _, res| {
///     let signal = res.signal();
///     let timer = lp.set_timeout(Duration::from_secs(1), |_| res.text("done\n"));
///     signal.on_abort(move |lp, _| lp.clear_timeout(timer));
/// });
/// ```
#[must_use = "a responder that is dropped unanswered sends 500"]
pub struct Responder {
    ticket: Rc<Ticket>,
}

impl Responder {
    pub(super) fn new(ticket: &Rc<Ticket>) -> Responder {
        Responder { ticket: ticket.clone() }
    }

    /// Sets the status, which is 200 otherwise. One outside 200 to 599 makes the response a 500.
    pub fn status(self, status: u16) -> Responder {
        self.ticket.reply.borrow_mut().set_status(status);
        self
    }

    /// Adds a header. A name that is not valid, or a value with CR, LF or another control
    /// character, makes the response a 500 and is logged.
    ///
    /// `Content-Type` replaces the type that the body implies, and `Connection: close` closes
    /// the connection afterwards. `Content-Length`, `Transfer-Encoding` and `Date` are the
    /// server's to write, and are ignored.
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Responder {
        let value = value.as_ref();
        self.ticket.reply.borrow_mut().add_header(name, value);
        self
    }

    /// Fires when the answer is no longer wanted: at the deadline, when the client hangs up, or
    /// when a shutdown is forced. A client that has closed only its sending side still gets an
    /// answer given after that.
    pub fn signal(&self) -> AbortSignal {
        self.ticket.signal()
    }

    /// Keeps `value` until the handler has let go of this responder, however the request ended.
    pub(crate) fn holding(self, value: impl std::any::Any) -> Responder {
        self.ticket.hold(Box::new(value));
        self
    }

    /// Sends `body` as `text/plain`.
    pub fn text<'a>(self, body: impl Into<Body<'a>>) {
        self.send(MediaType::Text, body.into());
    }

    /// Sends `body` as `text/html`. It is not escaped.
    pub fn html<'a>(self, body: impl Into<Body<'a>>) {
        self.send(MediaType::Html, body.into());
    }

    /// Sends `body`, which is already serialised, as `application/json`.
    pub fn json<'a>(self, body: impl Into<Body<'a>>) {
        self.send(MediaType::Json, body.into());
    }

    /// Sends `body` as `application/octet-stream`.
    pub fn bytes<'a>(self, body: impl Into<Body<'a>>) {
        self.send(MediaType::Bytes, body.into());
    }

    /// Sends the response with no body.
    pub fn end(self) {
        self.send(MediaType::Unstated, Body::default());
    }

    /// Sends `error`, as returning it from the handler would.
    pub fn error(self, error: impl Into<HttpError>) {
        let error = error.into();
        if let Some(mut reply) = self.ticket.answer() {
            reply.set_error(&error);
        }
    }

    /// Calls `answer` with this responder, and sends its error if it returns one. This is how a
    /// callback uses `?`.
    ///
    /// ```
    /// let routes = lastcall::Router::new().get("/double/{n}", |lp, req, res| {
    ///     let req = req.to_owned();
    ///     lp.set_immediate(move |_| res.answer_with(|res| {
    ///         let n: u32 = req.parse_param("n")?;
    ///         res.text(format!("{}\n", u64::from(n) * 2));
    ///         Ok(())
    ///     }));
    /// });
    /// ```
    pub fn answer_with(self, answer: impl FnOnce(Responder) -> Result<(), HttpError>) {
        // The server looks at the ticket only after this callback, so the error is in time.
        let ticket = self.ticket.clone();
        if let Err(error) = answer(self) {
            if ticket.is_answered() {
                log::warn!("a request was answered, and then failed: {error}");
            }
            if let Some(mut reply) = ticket.answer() {
                reply.set_error(&error);
            }
        }
    }

    /// Sends what `reader` gives, in chunks, reading only as fast as the client does.
    ///
    /// The reader runs on the loop and must not block. If it fails, the connection is closed in a
    /// way that shows the client that the body is incomplete.
    pub fn pipe(self, reader: impl Read + 'static) {
        self.send_from(Producer::Reader(Box::new(reader)), None);
    }

    /// Like [`pipe`](Self::pipe), with a `Content-Length`. It reads no more than `length` bytes,
    /// and a reader that ends sooner has failed.
    pub fn pipe_exact(self, length: u64, reader: impl Read + 'static) {
        self.send_from(Producer::Reader(Box::new(reader)), Some(length));
    }

    /// Like [`pipe_exact`](Self::pipe_exact), for a body that is in memory in pieces. They are
    /// taken one at a time, and large ones are sent without being copied.
    pub fn pipe_pieces(self, length: u64, pieces: impl Iterator<Item = Rc<Vec<u8>>> + 'static) {
        self.send_from(Producer::Pieces(Box::new(pieces)), Some(length));
    }

    /// Sends `part` of a regular file. A small one is read, to go in one write with the head.
    pub(crate) fn file(self, file: File, part: Range<u64>) {
        let length = part.end - part.start;
        let body =
            FileBody { file, offset: part.start, is_direct: length > SMALL_BODY_BYTES as u64 };
        self.send_from(Producer::File(body), Some(length));
    }

    /// Like [`bytes`](Self::bytes), but a large body is not copied.
    pub(crate) fn in_place(self, body: &'static [u8]) {
        match body.len() > SMALL_BODY_BYTES {
            true => self.send_from(Producer::Static(body), Some(body.len() as u64)),
            false => self.bytes(body),
        }
    }

    /// Sends the head now, and returns a writer for a body that comes over time, in chunks.
    pub fn stream(self) -> BodyWriter {
        let outflow = self.ticket.new_outflow();
        self.set_source(Source::Produced {
            producer: Producer::Pushed(outflow.clone()),
            length: None,
        });
        self.wake_connection();
        BodyWriter::new(self, outflow)
    }

    /// The request's body as it arrives. Unless the route's plan is
    /// [`Plan::stream`](crate::Plan::stream), it ends at once with an error.
    pub fn request_body(&self) -> BodyReader {
        BodyReader(self.ticket.inflow())
    }

    /// Sends 101 with `Upgrade: protocol`, and then hands the socket to `on_upgraded`. Check first
    /// that the request asked for that protocol.
    ///
    /// `on_upgraded` is dropped uncalled if the connection fails first, or if the server is
    /// closing, which answers 503 instead.
    pub fn upgrade(self, protocol: &str, on_upgraded: impl FnOnce(&mut Loop, Upgraded) + 'static) {
        self.header("Upgrade", protocol).set_source(Source::Upgrade(Box::new(on_upgraded)));
    }

    pub(super) fn wake_connection(&self) {
        self.ticket.wake_connection();
    }

    /// Whether the server has stopped waiting for this answer.
    pub(super) fn is_given_up_on(&self) -> bool {
        self.ticket.is_orphaned()
    }

    #[inline(always)]
    fn send(self, media_type: MediaType, body: Body) {
        if let Some(mut reply) = self.ticket.answer() {
            reply.set_body(media_type, body);
        }
    }

    fn send_from(self, producer: Producer, length: Option<u64>) {
        self.set_source(Source::Produced { producer, length });
    }

    fn set_source(&self, source: Source) {
        if let Some(mut reply) = self.ticket.answer() {
            reply.set_source(source);
        }
    }
}

impl Drop for Responder {
    #[inline(always)]
    fn drop(&mut self) {
        self.ticket.release();
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
