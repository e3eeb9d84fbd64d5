//! The shutdown, made of the loop's and the server's primitives. Its steps are in `sequence`.
//!
//! It does not know what starts it, or who else has a part in it. Those join through
//! [`Shutdown::add_hook`].

mod overtime;
mod progress;
mod readiness;
mod reason;
mod resources;
mod sequence;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

pub use overtime::TooLate;
pub use readiness::ReadinessHold;
pub use reason::ShutdownReason;
pub use resources::Closing;
pub(crate) use resources::{Flush, Resource};

use crate::event_loop::wait::Latch;
use crate::event_loop::{AbortController, AbortSignal, Loop, Timer};
use crate::http::Server;
use crate::probe::Event;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Starting,
    Serving,
    /// Still accepting, while balancers notice.
    NotReady,
    Draining,
    /// The drain ran out of time, and its last answers are leaving.
    Forcing,
    ClosingResources,
    RunningEmpty,
}

/// What a hook hears of. Unlike a listener it is called there and then, before the next step.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    /// It has begun, and has yet to touch any server.
    Begun,
    Failed {
        what: &'a str,
        time_left: Duration,
    },
    /// The work has finished or been given up on, and the resources are next.
    DrainEnded,
    ResourcesClosed,
}

type Hook = Rc<dyn Fn(&mut Loop, Step)>;

/// When a shutdown must have ended.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    /// The time that it was given, of which some may have passed before the loop heard of it.
    pub budget: Duration,
    pub at: Instant,
}

/// Clones are the same shutdown.
#[derive(Clone)]
pub(crate) struct Shutdown(Rc<Shared>);

/// No cell is borrowed while application code runs.
struct Shared {
    drain_delay: Duration,
    stage: Cell<Stage>,
    reason: Cell<Option<ShutdownReason>>,
    /// The time that it was given. When that ends is the loop's to keep.
    budget: Cell<Duration>,
    usual_share_of_resources: Duration,
    /// After a fatal error or a forced exit, leftover handles are not waited for.
    leaves_at_once: Cell<bool>,
    is_forced: Cell<bool>,
    hooks: RefCell<Vec<Hook>>,
    /// Opens when the process is first ready.
    ready: Latch,
    readiness_holds: RefCell<Vec<Cow<'static, str>>>,
    servers: RefCell<Vec<Server>>,
    servers_draining: Cell<usize>,
    resources: resources::Resources,
    /// Ends the drain delay.
    delay_timer: Cell<Option<Timer>>,
    /// Bounds the present stage.
    bound_timer: Cell<Option<Timer>>,
    begun: AbortController,
    draining: AbortController,
}

impl Shutdown {
    /// `usual_budget` is what it expects to be given.
    pub fn new(lp: &Loop, drain_delay: Duration, usual_budget: Duration) -> Shutdown {
        Shutdown(Rc::new(Shared {
            drain_delay,
            stage: Cell::new(Stage::Starting),
            reason: Cell::new(None),
            budget: Cell::new(usual_budget),
            usual_share_of_resources: sequence::share_of_resources(usual_budget),
            leaves_at_once: Cell::new(false),
            is_forced: Cell::new(false),
            hooks: RefCell::default(),
            ready: Latch::new(lp.callback_queue()),
            readiness_holds: RefCell::default(),
            servers: RefCell::default(),
            servers_draining: Cell::new(0),
            resources: Default::default(),
            delay_timer: Cell::new(None),
            bound_timer: Cell::new(None),
            begun: AbortController::new(lp),
            draining: AbortController::new(lp),
        }))
    }

    /// Hooks are called last added first, as resources are closed.
    pub fn add_hook(&self, hook: impl Fn(&mut Loop, Step) + 'static) {
        self.0.hooks.borrow_mut().push(Rc::new(hook));
    }

    /// Start-up is over.
    pub fn start_serving(&self, lp: &Loop) {
        self.set_stage(lp, Stage::Serving);
        self.note_readiness();
        self.servers().into_iter().for_each(|server| progress::log_listening(lp, server));
    }

    /// If the shutdown has begun, `server` catches up with it.
    pub fn manage(&self, lp: &mut Loop, server: Server) {
        self.0.servers.borrow_mut().push(server);
        match self.stage() {
            Stage::Starting => {}
            Stage::Serving => progress::log_listening(lp, server),
            Stage::NotReady => server.disable_keep_alive(lp),
            Stage::Draining => self.close_server(lp, server),
            Stage::Forcing | Stage::ClosingResources | Stage::RunningEmpty => lp.destroy(server),
        }
    }

    pub fn stage(&self) -> Stage {
        self.0.stage.get()
    }

    pub fn reason(&self) -> Option<ShutdownReason> {
        self.0.reason.get()
    }

    pub fn time_left(&self, lp: &Loop) -> Duration {
        lp.shutdown_time_left().unwrap_or_default()
    }

    pub fn begun_signal(&self) -> AbortSignal {
        self.0.begun.signal()
    }

    pub fn drain_signal(&self) -> AbortSignal {
        self.0.draining.signal()
    }

    fn set_stage(&self, lp: &Loop, stage: Stage) {
        if self.0.stage.replace(stage) != stage {
            lp.emit(Event::Stage(&stage));
        }
    }

    fn call_hooks(&self, lp: &mut Loop, step: Step) {
        let hooks = self.0.hooks.borrow().clone();
        hooks.iter().rev().for_each(|hook| hook(lp, step));
    }

    pub fn servers(&self) -> Vec<Server> {
        self.0.servers.borrow().clone()
    }

    /// One of our methods as a callback.
    fn callback(&self, method: fn(&Shutdown, &mut Loop)) -> impl Fn(&mut Loop) + use<> {
        let shutdown = self.clone();
        move |lp| method(&shutdown, lp)
    }
}
