//! The end that `lastcall run` holds. Nothing here keeps the loop alive.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::rc::Rc;
use std::time::Duration;

use lastcall::mio::Interest;
use lastcall::{Loop, Server};

use super::names::{self, Name};
use super::{FAILURE, NEWS, Question, ROOT, SUCCESS, users};

const MOST_ASKERS: usize = 16;
/// How often an asker hears that we are still here. It has as long to put its question.
const PULSE: Duration = Duration::from_secs(5);

struct Shared {
    answer: Box<Answer>,
    /// Each connection has a clone, so this counts them.
    askers: Rc<()>,
}

type Answer = dyn Fn(&mut Loop, Question, Asker);

/// The server works without this, and SIGHUP still deploys, so a failure is only logged.
pub fn listen(
    lp: &mut Loop,
    servers: &[Server],
    answer: impl Fn(&mut Loop, Question, Asker) + 'static,
) {
    let shared = Rc::new(Shared { answer: Box::new(answer), askers: Rc::default() });
    for name in Name::ours(servers.iter().flat_map(|server| server.urls(lp))) {
        if let Err(error) = listen_as(lp, name, shared.clone()) {
            log::warn!("`lastcall deploy` cannot reach us: {error}");
        }
    }
}

struct Taken(Name);

impl Drop for Taken {
    fn drop(&mut self) {
        names::remove(&self.0);
    }
}

fn listen_as(lp: &mut Loop, name: Name, shared: Rc<Shared>) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&names::address_of(&name)?)?;
    let taken = Taken(name);
    let source = lp.watch(listener, Interest::READABLE, move |lp, source, listener, _| {
        let _until_the_loop_is_dropped = &taken;
        if let Ok((socket, _)) = listener.accept() {
            // One a turn, so that a flood of them cannot hold up the requests.
            lp.resume(source);
            _ = admit(lp, socket, &shared).inspect_err(|error| log::debug!("an asker: {error}"));
        }
    });
    source.map(|source| lp.unref(source))
}

fn admit(lp: &mut Loop, socket: UnixStream, shared: &Rc<Shared>) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let ((we, they), asker) = (users(&socket)?, Asker(Rc::new(socket)));
    if they != we && they != ROOT {
        asker.answer(Err(&format!("only the server's user (uid {we}) or root may ask")));
    } else if Rc::strong_count(&shared.askers) > MOST_ASKERS {
        asker.answer(Err(&format!("{MOST_ASKERS} others are asking already")));
    } else {
        converse(lp, asker, shared.clone())?;
    }
    Ok(())
}

/// The connection lasts until the asker closes it, or has been answered and sees our close.
fn converse(lp: &mut Loop, asker: Asker, shared: Rc<Shared>) -> io::Result<()> {
    let (has_asked, place) = (Rc::new(Cell::new(false)), shared.askers.clone());
    let (waiting, may_stay) = (asker.clone(), has_asked.clone());
    let pulse = lp.set_interval(PULSE, move |_, _| match may_stay.get() {
        true => waiting.show(""),
        false => waiting.close(),
    });
    lp.unref(pulse);
    let source = lp.watch(asker.0.clone(), Interest::READABLE, move |lp, source, socket, _| {
        let (mut byte, _counted) = ([0], &place);
        let question = match (&**socket).read(&mut byte) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Ok(1) if !has_asked.replace(true) => Question::from_byte(byte[0]),
            _ => None,
        };
        let Some(question) = question else {
            lp.clear_interval(pulse);
            asker.close();
            return lp.destroy(source);
        };
        lp.resume(source);
        (shared.answer)(lp, question, asker.clone());
    });
    source.map(|source| lp.unref(source)).inspect_err(|_| lp.clear_interval(pulse))
}

/// A `lastcall deploy` or `lastcall status` that waits. It may have gone, which changes nothing.
#[derive(Clone)]
pub struct Asker(Rc<UnixStream>);

impl Asker {
    pub fn show(&self, news: &str) {
        news.split('\n').for_each(|line| self.send(NEWS, line));
    }

    pub fn answer(self, answer: Result<&str, &str>) {
        match answer.inspect(|text| self.show(text)) {
            Ok(_) => self.send(SUCCESS, ""),
            Err(why) => self.send(FAILURE, &why.replace('\n', " ")),
        }
        self.close();
    }

    /// The socket's buffer is the only one. Whoever leaves that much unread is cut off.
    fn send(&self, kind: char, line: &str) {
        if (&*self.0).write_all(format!("{kind}{line}\n").as_bytes()).is_err() {
            self.close();
        }
    }

    fn close(&self) {
        // It fails only if the asker has closed first.
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
