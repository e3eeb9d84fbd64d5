//! An application under test: a loop, its lifecycle, and what both have said.

use std::cell::RefCell;
use std::time::Duration;

use lastcall::{Config, Lifecycle, Loop};

use super::{Trace, assert_has, ms, traced_loop};

pub struct App {
    pub lp: Loop,
    pub lifecycle: Lifecycle,
    pub trace: Trace,
}

impl App {
    /// Its loop has yet to run.
    pub fn new(settings: &[(&str, &str)]) -> App {
        let _ = log::set_logger(&ThreadLog);
        log::set_max_level(log::LevelFilter::Info);
        LOG.take();
        READER.take();
        let mut config = Config::default();
        for (name, value) in [("PORT", "0")].iter().chain(settings) {
            config.set(name, value).unwrap();
        }
        let (mut lp, trace) = traced_loop();
        App { lifecycle: Lifecycle::new(&mut lp, config).unwrap(), lp, trace }
    }

    /// Notes `label` when it is asked to close, and then takes `time` to.
    pub fn resource(&self, label: &'static str, time: Duration) {
        let asked = self.trace.noting(label);
        self.lifecycle.on_close(label, move |lp, closing| {
            asked(lp);
            lp.set_timeout(time, |_| closing.ok());
        });
    }

    pub fn job(&mut self, label: &'static str, time: Duration) {
        let guard = self.lp.guard(label);
        self.lp.set_timeout(time, |_| drop(guard));
    }

    pub fn note_steps(&self) {
        let trace = self.trace.clone();
        self.lifecycle.on_shutdown(move |lp, reason| trace.note(lp, format_args!("{reason:?}")));
        self.lifecycle.on_drain(self.trace.noting("drain"));
    }

    pub fn advance(&mut self, millis: u64) {
        self.lp.run_for(ms(millis)).unwrap();
    }

    /// Finishes starting, if it has not, and asks for the shutdown.
    pub fn begin(&mut self) {
        self.advance(0);
        self.lifecycle.shut_down(&mut self.lp);
    }

    pub fn run(&mut self) -> String {
        self.trace.run(&mut self.lp)
    }

    pub fn shut_down(&mut self) -> String {
        self.begin();
        self.run()
    }
}

type Reader = Box<dyn Fn(&str)>;

thread_local! {
    static LOG: RefCell<String> = RefCell::default();
    static READER: RefCell<Option<Reader>> = RefCell::default();
}

/// Shows `reader` each line before the loop goes on, as a quick enough process would see it.
pub fn follow_log(reader: impl Fn(&str) + 'static) {
    READER.set(Some(Box::new(reader)));
}

pub fn log() -> String {
    LOG.with_borrow(String::clone)
}

#[track_caller]
pub fn assert_logged(part: &str) {
    assert_has(&log(), part);
}

/// Each test has a thread, and so a log, of its own.
struct ThreadLog;

impl log::Log for ThreadLog {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let line = format!("{} {}\n", record.level(), record.args());
        LOG.with_borrow_mut(|log| *log += &line);
        READER.with_borrow(|reader| reader.iter().for_each(|read| read(&line)));
    }

    fn flush(&self) {}
}
