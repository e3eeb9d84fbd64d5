//! The application: a handler that does whatever each request's plan says.

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, Read, Write};
use std::panic;
use std::rc::Rc;
use std::time::Duration;

use lastcall::mio::Interest;
use lastcall::{BodyWriter, Handler, HttpError, Loop, Plan, Request, Responder, Upgraded};

use crate::record::{World, outside};
use crate::scenario::{Answer, Intake, RequestPlan, Timing, Trigger};
use crate::wire::{LONGEST_BODY, content};

/// Tells the simulation's own fatal errors from the server's.
pub const ON_PURPOSE: &str = "on purpose";

pub const ERROR_STATUS: u16 = 418;

pub struct App {
    pub world: Rc<World>,
    /// The responders of handlers that never let go.
    pub hoard: Rc<RefCell<Vec<Responder>>>,
}

pub fn id_in(target: &str) -> Option<usize> {
    target.strip_prefix('/')?.parse().ok()
}

impl Handler for App {
    fn plan(&mut self, _: &mut Loop, head: &Request) -> Plan {
        let id = id_in(head.target()).unwrap();
        let plan = match self.world.scenario.requests[id].intake() {
            Intake::Buffered => Plan::buffer(),
            _ => Plan::stream(),
        };
        // In the plan, so that errors have it too.
        plan.header("X-Id", id.to_string())
    }

    fn call(&mut self, lp: &mut Loop, req: &Request, res: Responder) -> Result<(), HttpError> {
        let id = id_in(req.target()).unwrap();
        let call = Call { world: self.world.clone(), hoard: self.hoard.clone(), id };
        call.tell(lp, "runs");
        self.world.request(id).runs += 1;
        let res = res.holding(self.world.begin_work());
        if call.plan().intake() != Intake::Buffered {
            call.read_stream(lp, res);
            return Ok(());
        }
        call.check_piece(0, req.body());
        call.has_whole_body(lp, req.body().len());
        if (call.plan().timing, call.plan().answer) == (Timing::AtOnce, Answer::Error) {
            call.note_answer(lp);
            return Err(error());
        }
        call.work(lp, res);
        Ok(())
    }
}

/// One run of the handler.
#[derive(Clone)]
struct Call {
    world: Rc<World>,
    hoard: Rc<RefCell<Vec<Responder>>>,
    id: usize,
}

/// Taking the request.
impl Call {
    fn plan(&self) -> &RequestPlan {
        &self.world.scenario.requests[self.id]
    }

    fn tell(&self, lp: &Loop, what: &str) -> Duration {
        self.world.tell(lp, format_args!("handler {} {what}", self.id))
    }

    fn check_piece(&self, offset: usize, piece: &[u8]) {
        if !content(self.id)[offset..].starts_with(piece) {
            self.world.fault(format!("handler {} got bytes that were not sent", self.id));
        }
    }

    fn has_whole_body(&self, lp: &Loop, size: usize) {
        self.world.request(self.id).whole_at = Some(self.world.now(lp));
        if size != self.plan().upload.map_or(0, |upload| upload.size) {
            self.world.fault(format!("handler {} took {size} bytes for its whole body", self.id));
        }
    }

    fn read_stream(self, lp: &mut Loop, res: Responder) {
        let (body, size) = (res.request_body(), Rc::new(Cell::new(0)));
        let (call, so_far) = (self.clone(), size.clone());
        body.on_data(move |lp, body, piece| {
            let offset = so_far.replace(so_far.get() + piece.len());
            call.check_piece(offset, piece);
            if let (0, Intake::Paused(time)) = (offset, call.plan().intake()) {
                body.pause();
                let body = body.clone();
                outside(lp, time, move |_| body.resume());
            }
        });
        let (call, mut res) = (self.clone(), Some(res));
        let overtaking = res.take_if(|_| self.plan().intake() == Intake::Overtaken);
        body.on_end(move |lp, result| {
            call.tell(lp, if result.is_ok() { "has its body" } else { "has lost its body" });
            if result.is_ok() {
                call.has_whole_body(lp, size.get());
                res.into_iter().for_each(|res| call.clone().work(lp, res));
            }
        });
        overtaking.into_iter().for_each(|res| self.clone().work(lp, res));
    }

    /// Its timers are unreferenced, so that it is up to the shutdown to wait for the handler.
    fn work(self, lp: &mut Loop, res: Responder) {
        match self.plan().timing {
            Timing::AtOnce => self.answer(lp, res),
            Timing::After(time) => outside(lp, time, move |lp| self.answer(lp, res)),
            Timing::Never => self.hoard.borrow_mut().push(res),
            Timing::UntilAborted => {
                res.signal().on_abort(move |lp, _| {
                    self.tell(lp, "is aborted, and lets go");
                    self.world.request(self.id).was_aborted = true;
                    drop(res);
                });
            }
        }
    }
}

/// Answering it.
impl Call {
    fn note_answer(&self, lp: &mut Loop) {
        self.world.request(self.id).answered_at = Some(self.tell(lp, "answers"));
        if let Some(length) = self.plan().starts_job {
            start_job(lp, &self.world, length);
        }
    }

    fn answer(self, lp: &mut Loop, res: Responder) {
        self.note_answer(lp);
        self.world.request(self.id).was_aborted = res.signal().is_aborted();
        let body = &content(self.id)[..self.plan().size];
        match self.plan().answer {
            Answer::Owned => res.bytes(body.to_vec()),
            Answer::Static => res.static_bytes(body),
            Answer::Piped => res.pipe(body),
            Answer::Part => res.status(206).pipe_exact(body.len() as u64, body),
            Answer::Stream { .. } => return self.write(lp, res.stream(), 0),
            Answer::Events { .. } => return self.open_events(lp, res),
            Answer::Upgrade { winds_up_in } => {
                return res.upgrade("noise", move |lp, socket| self.talk(lp, socket, winds_up_in));
            }
            Answer::Error => res.error(error()),
            Answer::Dropped => drop(res),
            Answer::Panic => self.panic(lp),
        }
        let mut request = self.world.request(self.id);
        (request.written, request.is_all_written) = (body.len(), true);
    }

    fn panic(&self, lp: &Loop) -> ! {
        let now = self.tell(lp, "panics");
        self.world.record().triggers.push((now, Trigger::Fatal));
        // Unlike `panic!`, this prints nothing.
        panic::resume_unwind(Box::new(ON_PURPOSE))
    }

    fn open_events(self, lp: &mut Loop, res: Responder) {
        let (call, writer) =
            (self.clone(), res.header("Content-Type", "text/event-stream").resumable().stream());
        writer.on_server_close(move |lp, writer| call.end(lp, writer));
        let world = self.world.clone();
        // The server lets go for this writer when its client is gone, and the record needs the time.
        writer.signal().on_abort(move |lp, _| _ = world.now(lp));
        self.write(lp, writer, 0);
    }

    /// Writes the piece after the `done` ones, as soon as there is room.
    fn write(self, lp: &mut Loop, writer: BodyWriter, done: usize) {
        let written = self.world.request(self.id).written;
        let (size, gap) = match self.plan().answer {
            _ if writer.is_closed() => {
                self.tell(lp, "finds its stream closed");
                return;
            }
            Answer::Stream { pieces, gives_up: true, .. } if done == pieces => {
                self.tell(lp, "gives up on its stream");
                return;
            }
            Answer::Stream { pieces, .. } if done == pieces => return self.end(lp, &writer),
            Answer::Stream { gap, .. } => (self.plan().piece_size(), gap),
            Answer::Events { gap } => (self.plan().piece_size().min(LONGEST_BODY - written), gap),
            _ => unreachable!("only those two have a writer"),
        };
        if writer.write(&content(self.id)[written..][..size]).is_err() {
            return writer.on_writable(move |lp, writer| self.write(lp, writer.clone(), done));
        }
        self.world.tell(lp, format_args!("handler {} writes {size} bytes", self.id));
        self.world.request(self.id).written += size;
        outside(lp, gap, move |lp| self.write(lp, writer, done + 1));
    }

    fn end(&self, lp: &Loop, writer: &BodyWriter) {
        self.tell(lp, "ends its stream");
        self.world.request(self.id).is_all_written = true;
        writer.end();
    }

    /// Greets the client, and keeps the socket until the client leaves or the server closes.
    fn talk(self, lp: &mut Loop, mut socket: Upgraded, winds_up_in: Duration) {
        self.tell(lp, "has the socket");
        let written = socket.write(&content(self.id)[..self.plan().size]).unwrap_or(0);
        self.world.request(self.id).written = written;
        self.world.request(self.id).is_all_written = true;
        let (draining, forcing) = (socket.drain_signal(), socket.force_signal());
        let (world, work) = (self.world.clone(), self.world.begin_work());
        let source = lp.register(socket, Interest::READABLE, move |lp, source, socket, _| {
            let _lasts_as_long_as_the_socket = &work;
            if !socket.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                world.now(lp);
                lp.destroy(source);
            }
        });
        let source = source.unwrap();
        lp.unref(source);
        let let_go = move |lp: &mut Loop| {
            self.tell(lp, "lets go of the socket");
            lp.destroy(source);
        };
        let at_once = let_go.clone();
        draining.on_abort(move |lp, _| outside(lp, winds_up_in, let_go));
        forcing.on_abort(move |lp, _| at_once(lp));
    }
}

pub fn start_job(lp: &mut Loop, world: &Rc<World>, length: Duration) {
    world.tell(lp, format_args!("a job takes a guard"));
    let (world, held) = (world.clone(), (lp.guard("a job"), world.begin_work()));
    outside(lp, length, move |lp| {
        world.tell(lp, format_args!("a job drops its guard"));
        drop(held);
    });
}

fn error() -> HttpError {
    HttpError::new(ERROR_STATUS, ON_PURPOSE)
}
