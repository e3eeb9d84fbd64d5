//! One client. It lives on the server's loop, so that the seed alone decides who goes first.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use lastcall::mio::unix::SourceFd;
use lastcall::mio::{Interest, Registry, Token, event};
use lastcall::{Loop, Ready};

use crate::heap;
use crate::record::{World, outside};
use crate::scenario::{ClientPlan, Form, Leaving, Reading};
use crate::script::{Script, Step};
use crate::wire::{self, End};

/// The kernel frees a Unix socket's memory in blocks a little smaller than this.
const NOTICEABLE_BYTES: usize = 40_000;

pub type Shared = Rc<RefCell<Client>>;

pub struct Client {
    world: Rc<World>,
    index: usize,
    plan: ClientPlan,
    script: Script,
    socket: Option<UnixStream>,
    sent: usize,
    last_sent_at: Duration,
    is_waiting: bool,
    /// How much more it is willing to read for now.
    appetite: usize,
    behind_since: Option<Duration>,
    has_read_eof: bool,
}

/// Has the client connect when its time comes.
pub fn start(lp: &mut Loop, world: &Rc<World>, index: usize, path: &Path) -> Shared {
    let plan = world.scenario.clients[index].clone();
    let connects_at = plan.connects_at;
    let client = Rc::new(RefCell::new(Client {
        world: world.clone(),
        index,
        script: Script::new(&world.scenario, &plan),
        socket: None,
        sent: 0,
        last_sent_at: Duration::ZERO,
        is_waiting: false,
        appetite: if plan.reading == Reading::AtOnce { usize::MAX } else { 0 },
        behind_since: None,
        has_read_eof: false,
        plan,
    }));
    let (shared, path) = (client.clone(), path.to_owned());
    outside(lp, connects_at, move |lp| connect(lp, &shared, &path));
    client
}

fn connect(lp: &mut Loop, shared: &Shared, path: &Path) {
    let client = &mut *shared.borrow_mut();
    let Ok(socket) = UnixStream::connect(path) else {
        client.world.client(client.index).refused_at = Some(client.tell(lp, "is refused"));
        return;
    };
    client.world.client(client.index).connected_at = Some(client.tell(lp, "connects"));
    socket.set_nonblocking(true).unwrap();
    watch(lp, shared, socket.as_raw_fd());
    client.socket = Some(socket);
    match client.plan.reading {
        Reading::AtOnce => {}
        Reading::Slowly { bytes, every } => nibble(lp, shared, bytes, every),
        Reading::NotBefore(time) => later(lp, shared, time, |it, _| it.appetite = usize::MAX),
    }
    if let Leaving::HangsUp(time) = client.plan.leaving {
        later(lp, shared, time, |client, lp| client.hang_up(lp));
    }
    client.go_on(lp, shared);
}

fn watch(lp: &mut Loop, shared: &Shared, descriptor: RawFd) {
    let (shared, interest) = (shared.clone(), Interest::READABLE | Interest::WRITABLE);
    let source = lp.register(Descriptor(descriptor), interest, move |lp, _, _, ready| {
        let client = &mut *shared.borrow_mut();
        client.notice(lp, ready);
        client.go_on(lp, &shared);
    });
    lp.unref(source.unwrap());
}

fn later(
    lp: &mut Loop,
    shared: &Shared,
    delay: Duration,
    change: impl FnOnce(&mut Client, &mut Loop) + 'static,
) {
    let shared = shared.clone();
    outside(lp, delay, move |lp| {
        let client = &mut *shared.borrow_mut();
        change(client, lp);
        client.go_on(lp, &shared);
    });
}

fn nibble(lp: &mut Loop, shared: &Shared, bytes: usize, every: Duration) {
    let again = shared.clone();
    later(lp, shared, every, move |client, lp| {
        client.appetite = bytes;
        if client.socket.is_some() && !client.has_read_eof {
            nibble(lp, &again, bytes, every);
        }
    });
}

impl Client {
    /// The process has ended. What it left in the kernel can still be read.
    pub fn finish(&mut self, now: Duration) {
        if self.socket.is_some() {
            self.world.client(self.index).closed_at.get_or_insert(now);
            self.appetite = usize::MAX;
            self.read(now);
        }
        self.parse(true);
    }

    fn notice(&mut self, lp: &Loop, ready: Ready) {
        if ready.readable {
            self.behind_since.get_or_insert(self.world.now(lp));
        }
        if ready.hung_up && self.world.client(self.index).closed_at.is_none() {
            self.world.client(self.index).closed_at = Some(self.tell(lp, "is sent FIN"));
        }
    }

    fn go_on(&mut self, lp: &mut Loop, shared: &Shared) {
        self.read(self.world.now(lp));
        while self.socket.is_some() && !self.is_waiting && self.take_step(lp, shared) {
            self.script.steps.pop_front();
        }
        if self.has_read_eof && self.plan.leaving != Leaving::Never {
            self.socket = None;
        }
    }

    /// Says whether the next step is done.
    fn take_step(&mut self, lp: &mut Loop, shared: &Shared) -> bool {
        match self.script.steps.front().copied() {
            None => return false,
            Some(Step::SendUpTo(end)) => return self.send(lp, end),
            Some(Step::AwaitResponses(count)) => {
                return self.world.client(self.index).responses.len() >= count;
            }
            Some(Step::Wait(time)) => {
                self.is_waiting = true;
                later(lp, shared, time, |client, _| client.is_waiting = false);
            }
            Some(Step::HalfClose) => {
                // It fails if the server has closed, which reading will show.
                let _ = self.socket.as_ref().unwrap().shutdown(Shutdown::Write);
                self.world.client(self.index).half_closed_at = Some(self.tell(lp, "half-closes"));
            }
            Some(Step::Close) => self.hang_up(lp),
        }
        true
    }

    fn send(&mut self, lp: &Loop, end: usize) -> bool {
        while self.sent < end {
            match self.socket.as_ref().unwrap().write(&self.script.bytes[self.sent..end]) {
                Ok(count) => self.note_sent(lp, count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => {
                    let now = self.tell(lp, "can send no more");
                    self.world.client(self.index).reset = Some((now, now - self.last_sent_at));
                    self.script.steps = VecDeque::new();
                    return false;
                }
            }
        }
        true
    }

    fn note_sent(&mut self, lp: &Loop, count: usize) {
        let now = self.world.now(lp);
        let (before, after) = (self.sent, self.sent + count);
        let passes = |mark: usize| (before < mark && mark <= after).then_some(now);
        for (id, place) in self.plan.requests.clone().zip(&self.script.places) {
            if before < place.end && place.start < after {
                let (sent, size) = (after.min(place.end) - place.start, place.end - place.start);
                self.tell(lp, format_args!("has sent {sent} of the {size} bytes of request {id}"));
            }
            let mut request = self.world.request(id);
            request.begun_at = request.begun_at.or(passes(place.first_letter + 1));
            request.head_sent_at = request.head_sent_at.or(passes(place.end_of_head));
            request.sent_at = request.sent_at.or(passes(place.end));
        }
        (self.sent, self.last_sent_at) = (after, now);
        self.world.client(self.index).last_active_at = now;
    }

    fn hang_up(&mut self, lp: &Loop) {
        if self.socket.take().is_some() {
            self.world.client(self.index).hung_up_at = Some(self.tell(lp, "hangs up"));
        }
    }

    fn read(&mut self, now: Duration) {
        let Some(socket) = self.socket.as_ref().filter(|_| !self.has_read_eof) else { return };
        let mut record = self.world.client(self.index);
        let before = record.received.len();
        let mut limited = socket.take(self.appetite as u64);
        let result = heap::uncounted(|| limited.read_to_end(&mut record.received));
        let count = record.received.len() - before;
        self.appetite -= count;
        record.longest_lag = record.longest_lag.max(now - self.behind_since.unwrap_or(now));
        if count >= NOTICEABLE_BYTES {
            self.behind_since = Some(now);
        }
        if self.appetite > 0 {
            self.behind_since = None;
            self.has_read_eof = !result.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        }
        if self.has_read_eof {
            record.closed_at.get_or_insert(now);
        }
        if count > 0 {
            record.last_active_at = now;
            drop(record);
            crate::story::tell(now, format_args!("client {} reads {count} bytes", self.index));
            heap::uncounted(|| self.parse(false));
        }
    }

    /// Notes each response that is whole, and at the end also one that is not.
    fn parse(&self, is_the_end: bool) {
        let record = &mut *self.world.record();
        let client = &mut record.clients[self.index];
        loop {
            let start = client.responses.last().map_or(0, |response| response.next);
            let id = self.plan.requests.clone().nth(client.responses.len());
            let is_to_head =
                id.is_some_and(|id| self.world.scenario.requests[id].form == Form::Head);
            match wire::parse(&client.received, start, is_to_head) {
                Ok(Some(it)) if it.end == End::Reached || is_the_end => client.responses.push(it),
                Err(why) if is_the_end => {
                    return record.faults.push(format!("client {}: {why}", self.index));
                }
                _ => return,
            }
        }
    }

    fn tell(&self, lp: &Loop, what: impl std::fmt::Display) -> Duration {
        self.world.tell(lp, format_args!("client {} {what}", self.index))
    }
}

/// Lets the loop watch a socket without owning it, so that the client can close it at any instant.
struct Descriptor(RawFd);

impl event::Source for Descriptor {
    fn register(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0).register(poll, token, interest)
    }

    fn reregister(&mut self, poll: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0).reregister(poll, token, interest)
    }

    /// Closing the socket has done that, and its number may be another's by now.
    fn deregister(&mut self, _: &Registry) -> io::Result<()> {
        Ok(())
    }
}
