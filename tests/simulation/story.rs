//! What happened, in words: the simulation's notes and the server's log, in one sequence.

use std::cell::RefCell;
use std::fmt::Arguments;
use std::time::Duration;

use crate::heap;

enum Audience {
    Nobody,
    Terminal,
    Text(String),
}

thread_local! {
    static AUDIENCE: RefCell<Audience> = const { RefCell::new(Audience::Nobody) };
}

/// Prints each line as it happens, so that a loop that gets stuck has told how.
pub fn aloud() {
    listen(Audience::Terminal);
}

pub fn of<T>(work: impl FnOnce() -> T) -> (String, T) {
    listen(Audience::Text(String::new()));
    let result = work();
    let Audience::Text(text) = AUDIENCE.replace(Audience::Nobody) else { unreachable!() };
    (text, result)
}

pub fn tell(time: Duration, what: Arguments) {
    add(|| format!("{:>9.1} ms  {what}", time.as_secs_f64() * 1000.0));
}

fn listen(audience: Audience) {
    // It fails only if this logger is installed already.
    let _ = log::set_logger(&ServerLog);
    log::set_max_level(log::LevelFilter::Debug);
    AUDIENCE.set(audience);
}

fn add(line: impl FnOnce() -> String) {
    heap::uncounted(|| {
        AUDIENCE.with_borrow_mut(|audience| match audience {
            Audience::Nobody => {}
            Audience::Terminal => println!("{}", line()),
            Audience::Text(text) => *text += &(line() + "\n"),
        });
    });
}

struct ServerLog;

impl log::Log for ServerLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    /// With no time, as a logger cannot see the loop's clock.
    fn log(&self, record: &log::Record) {
        add(|| format!("{:>12}  {}", record.level(), record.args()));
    }

    fn flush(&self) {}
}
