//! The right, and the duty, to answer one request.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::io::Read;
use std::rc::{Rc, Weak};

use super::pulled::{Pieces, PulledBody, SMALL_BODY_BYTES};
use super::response::{BodySource, Producer, Upgrade};
use super::response_slot::ResponseSlot;
use super::stream::Pushed;
use super::{Body, BodyReader, BodyWriter, HttpError};
use crate::event_loop::{AbortSignal, Domain, Loop};
use crate::proto::MediaType;
use crate::proto::syntax::find_header;
use crate::sockets::Upgraded;
use crate::stream::{Budget, Feed, LargeBody};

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
    slot: Rc<ResponseSlot>,
}

impl Responder {
    pub(super) fn new(slot: &Rc<ResponseSlot>) -> Responder {
        Responder { slot: slot.clone() }
    }

    pub(super) fn weak_slot(&self) -> Weak<ResponseSlot> {
        Rc::downgrade(&self.slot)
    }

    /// It is being passed to the next handler, so the headers that it has by now are middleware's.
    pub(super) fn passed_on(self) -> Responder {
        self.slot.response.borrow_mut().make_headers_stand();
        self
    }

    /// Sets the status, which is 200 otherwise. One outside 200 to 999 makes the response a 500.
    pub fn status(self, status: u16) -> Responder {
        self.slot.response.borrow_mut().set_status(status);
        self
    }

    /// Adds a header. A name that is not valid, or a value with CR, LF or another control
    /// character, makes the response a 500 and is logged.
    ///
    /// A handler's headers are for the answer that it means to give. If it fails instead, the error
    /// keeps only its `WWW-Authenticate`, `Retry-After`, `Allow` and `Vary`, and a `Cache-Control`
    /// with `no-store` or `no-cache`. Give others with [`HttpError::header`]. Those that middleware
    /// adds before it calls [`Next`](crate::Next) are on errors too.
    ///
    /// `Content-Type` replaces the type that the body implies, and `Connection: close` closes
    /// the connection afterwards. `Content-Length`, `Transfer-Encoding` and `Date` are the
    /// server's to write, and are ignored, but a 304, or an answer to HEAD that has no body, may give a
    /// length.
    ///
    /// An error never keeps a header that describes the unsent body, such as `Content-Type` or `ETag`.
    /// A 5xx also loses `Expires`, and any `Cache-Control` that would let a cache keep it.
    pub fn header(self, name: &str, value: impl AsRef<[u8]>) -> Responder {
        let value = value.as_ref();
        self.slot.response.borrow_mut().add_header(name, value);
        self
    }

    /// Says that the client asks for the rest by itself if the body is cut short, as the client of an
    /// event stream does. A drain then closes the connection, and counts nothing as lost, if that
    /// client reads nothing for a second. It counts only in an answer to GET, and a 206 always has it.
    pub fn resumable(self) -> Responder {
        self.slot.response.borrow_mut().is_marked_resumable = true;
        self
    }

    /// Whether a header called `name`, in any letter case, has been added. With this a handler can
    /// give a default that middleware overrules.
    pub fn has_header(&self, name: &str) -> bool {
        find_header(&self.slot.response.borrow().header_lines, name).is_some()
    }

    /// Sends no `Content-Type` but the one that [`header`](Self::header) gives, whatever the body implies.
    pub fn without_default_type(self) -> Responder {
        self.slot.response.borrow_mut().imply_no_type();
        self
    }

    /// The server's memory budget, for counting what you hold for this request.
    pub fn budget(&self) -> &Rc<Budget> {
        &self.slot.outbox.budget
    }

    /// Fires when the answer is no longer wanted: at the deadline, when the client hangs up, or
    /// when a shutdown is forced. A client that has closed only its sending side still gets an
    /// answer given after that.
    pub fn signal(&self) -> AbortSignal {
        self.slot.extras().abort.signal()
    }

    /// Like [`signal`](Self::signal), but it fires only once no answer can be delivered. A client that
    /// has closed its sending side may still be reading, so that alone does not fire it.
    pub fn close_signal(&self) -> AbortSignal {
        self.slot.closed().signal()
    }

    /// Keeps `value` until the handler has let go of this responder, however the request ended.
    /// That suits a permit or a lock that the work needs.
    pub fn holding(self, value: impl Any) -> Responder {
        self.slot.extras().held.borrow_mut().push(Box::new(value));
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
        if let Some(mut response) = self.slot.answer() {
            response.set_error(&error);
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
        // The server looks at the slot only after this callback, so the error is in time.
        let slot = self.slot.clone();
        if let Err(error) = answer(self) {
            slot.fail(&error, "a request");
        }
    }

    /// Makes a callback that goes on with this request, and can use `?` as a handler does. It fits
    /// wherever a callback gets a `Result`: an error is sent, and a value goes to `step`.
    ///
    /// ```
    /// # #[cfg(feature = "pool")] {
    /// use lastcall::{Router, pool::Pool};
    ///
    /// fn routes(disk: Pool) -> Router {
    ///     Router::new().get("/motd", move |lp, _, res| {
    ///         let read = |_: &mut ()| std::fs::read_to_string("/etc/motd");
    ///         disk.run(lp, read, res.and_then(|_lp, text, res| {
    ///             res.text(text);
    ///             Ok(())
    ///         }));
    ///     })
    /// }
    /// # }
    /// ```
    pub fn and_then<T, E, F>(self, step: F) -> impl FnOnce(&mut Loop, Result<T, E>) + use<T, E, F>
    where
        E: Into<HttpError>,
        F: FnOnce(&mut Loop, T, Responder) -> Result<(), HttpError>,
    {
        move |lp, result| self.answer_with(|res| step(lp, result.map_err(Into::into)?, res))
    }

    /// Like [`and_then`](Self::and_then), for a callback that gets no value, such as a timer's.
    pub fn then<F>(self, step: F) -> impl FnOnce(&mut Loop) + use<F>
    where
        F: FnOnce(&mut Loop, Responder) -> Result<(), HttpError>,
    {
        move |lp| self.answer_with(|res| step(lp, res))
    }

    /// Sends what `reader` gives, in chunks, reading only as fast as the client does.
    ///
    /// The reader runs on the loop and must not block. If it fails, the connection is closed in a
    /// way that shows the client that the body is incomplete.
    pub fn pipe(self, reader: impl Read + 'static) {
        self.send_from(reader, None);
    }

    /// Like [`pipe`](Self::pipe), with a `Content-Length`. It reads no more than `length` bytes,
    /// and a reader that ends sooner has failed.
    pub fn pipe_exact(self, length: u64, reader: impl Read + 'static) {
        self.send_from(reader, Some(length));
    }

    /// Like [`pipe_exact`](Self::pipe_exact), for a body that is in memory in pieces. They are
    /// taken one at a time, and large ones are sent without being copied.
    pub fn pipe_pieces(self, length: u64, pieces: impl Iterator<Item = Rc<Vec<u8>>> + 'static) {
        self.send_from(Pieces(pieces), Some(length));
    }

    /// Like [`bytes`](Self::bytes), but a large body is sent from where it lies, with no copy.
    pub fn static_bytes(self, body: &'static [u8]) {
        match body.len() > SMALL_BODY_BYTES {
            true => self.set_source(BodySource::Large(LargeBody::Static(body))),
            false => self.bytes(body),
        }
    }

    /// Sends the head now, and returns a writer for a body that comes over time, in chunks.
    ///
    /// Streams never take a server's last few connections. A GET that would gets 503 instead, and its
    /// writer is closed.
    pub fn stream(self) -> BodyWriter {
        self.push(Pushed::Streamed)
    }

    /// Like [`stream`](Self::stream), for a body that you [pipe](crate::stream::Readable::pipe) from a
    /// source with an end and timeouts of its own, such as a call. A `length` is sent as
    /// `Content-Length`, and the writer is held to it.
    ///
    /// The write timeout limits only how long the client may leave output untaken, and not how long
    /// the source may be silent. It is an ordinary response, which gets no 503 for want of a
    /// connection, unless [`on_server_close`](BodyWriter::on_server_close) shows it to be endless.
    pub fn relay(self, length: Option<u64>) -> BodyWriter {
        self.push(Pushed::Relayed(length))
    }

    fn push(self, kind: Pushed) -> BodyWriter {
        let ResponseSlot { outbox, connection, .. } = &*self.slot;
        let writer = BodyWriter::new(outbox, *connection, kind, self.signal());
        let (producer, length) = (Producer::Pushed(writer.body.clone()), kind.length());
        self.set_source(BodySource::Produced { producer, length, domain: self.domain() });
        match self.slot.is_abandoned() {
            true => writer.body.cut(),
            false => outbox.queue_flush(*connection),
        }
        writer.holding(self)
    }

    /// The request's body as it arrives. Unless the route's plan is
    /// [`Plan::stream`](crate::Plan::stream), it ends at once with an error.
    pub fn request_body(&self) -> BodyReader {
        let not_streamed = || {
            let (feed, body) = Feed::new(&self.slot.outbox.callbacks, || {});
            feed.end(Err(HttpError::internal("this route's plan is not Plan::stream")));
            body
        };
        self.slot.extras().incoming.get_or_init(not_streamed).clone()
    }

    /// Sends 101 with `Upgrade: protocol`, and then hands the socket to `on_upgraded`. Check first
    /// that the request asked for that protocol.
    ///
    /// `on_upgraded` is dropped uncalled if the connection fails first, or if the server is
    /// closing, which answers 503 instead.
    pub fn upgrade(self, protocol: &str, on_upgraded: impl FnOnce(&mut Loop, Upgraded) + 'static) {
        self.upgrade_with(protocol, Vec::new(), on_upgraded);
    }

    /// The same, with `headers` that are sent only if the upgrade goes ahead.
    pub(crate) fn upgrade_with(
        self,
        protocol: &str,
        headers: Vec<(Cow<'static, str>, String)>,
        on_upgraded: impl FnOnce(&mut Loop, Upgraded) + 'static,
    ) {
        let upgrade = Upgrade { headers, on_upgraded: Box::new(self.domain().bind(on_upgraded)) };
        self.header("Upgrade", protocol).set_source(BodySource::Upgrade(upgrade));
    }

    #[inline(always)]
    fn send(self, media_type: MediaType, body: Body) {
        if let Some(mut response) = self.slot.answer() {
            response.set_body(media_type, body);
        }
    }

    pub(crate) fn send_from(self, body: impl PulledBody + 'static, length: Option<u64>) {
        let producer = Producer::Pulled(Box::new(body));
        self.set_source(BodySource::Produced { producer, length, domain: self.domain() });
    }

    fn domain(&self) -> Domain {
        self.slot.outbox.callbacks.domain()
    }

    fn set_source(&self, source: BodySource) {
        if let Some(mut response) = self.slot.answer() {
            response.set_source(source);
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        self.slot.release();
    }
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").finish_non_exhaustive()
    }
}
