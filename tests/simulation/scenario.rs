//! All that a seed decides, before anything runs.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use lastcall::Config;

use crate::random::Random;

/// More than any scenario could fill.
const ROOMY_BYTES: u64 = 1 << 30;
const ROOMY_CONNECTIONS: usize = 200;

/// Longer than any scenario should last.
pub const FOR_EVER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Scenario {
    pub config: Config,
    pub clients: Vec<ClientPlan>,
    /// A request's id is its index here.
    pub requests: Vec<RequestPlan>,
    pub triggers: Vec<(Duration, Trigger)>,
    pub resources: Vec<ResourcePlan>,
    /// When each takes its guard, and for how long.
    pub jobs: Vec<(Duration, Duration)>,
    /// A referenced timer that the application forgets to clear.
    pub has_leftover: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    Sigterm,
    Sigint,
    Call,
    Fatal,
}

#[derive(Clone, Copy, Debug)]
pub struct ResourcePlan {
    /// `None` at start-up, or else this long into the shutdown.
    pub opens_late: Option<Duration>,
    pub takes: Duration,
    pub closes: Closes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Closes {
    Well,
    WithError,
    WithoutSaying,
    Never,
}

#[derive(Clone, Debug)]
pub struct ClientPlan {
    pub connects_at: Duration,
    pub requests: Range<usize>,
    pub pipelines: bool,
    pub reading: Reading,
    pub leaving: Leaving,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    AtOnce,
    Slowly { bytes: usize, every: Duration },
    NotBefore(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaving {
    WhenAnswered,
    AtEof,
    Never,
    /// Once it has sent all that it will.
    HalfCloses,
    /// This long after connecting, whatever is going on.
    HangsUp(Duration),
}

#[derive(Clone, Debug)]
pub struct RequestPlan {
    pub after: Duration,
    /// Where it stops sending, in thousandths of its length, and for how long. `None` is for good.
    pub stalls: Vec<(usize, Option<Duration>)>,
    pub form: Form,
    pub upload: Option<Upload>,
    pub timing: Timing,
    pub answer: Answer,
    /// Of the response's body.
    pub size: usize,
    /// Guarded work that the handler starts as its last act.
    pub starts_job: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    Head,
    AsksToClose,
    Http10,
    AfterBlankLine,
    Malformed,
    HugeHead,
}

#[derive(Clone, Copy, Debug)]
pub struct Upload {
    pub size: usize,
    pub is_chunked: bool,
    pub expects_continue: bool,
    pub intake: Intake,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intake {
    Buffered,
    Streamed,
    /// Streamed, by a handler that pauses after the first piece.
    Paused(Duration),
    /// Streamed, by a handler that answers without waiting for the end.
    Overtaken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    AtOnce,
    After(Duration),
    /// It lets go of its responder when it is aborted.
    UntilAborted,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Owned,
    Static,
    Piped,
    /// A 206, which a client can resume.
    Part,
    Stream {
        pieces: usize,
        gap: Duration,
        gives_up: bool,
    },
    /// An event stream, which ends only when the server closes.
    Events {
        gap: Duration,
    },
    Upgrade {
        winds_up_in: Duration,
    },
    Error,
    Dropped,
    Panic,
}

impl Scenario {
    pub fn new(seed: u64) -> Scenario {
        let random = &mut Random(seed);
        let (mut clients, mut requests) = (Vec::new(), Vec::new());
        // One hard case would spoil most large crowds, and exit code 0 would hardly be tested.
        let rarity = random.pick(&[1, 2, 8]);
        for _ in 0..random.pick(&[0, 1, 1, 2, 3, 4, 6, 12]) {
            clients.push(client(random, rarity, &mut requests));
        }
        let mut config = config(random);
        if random.one_in(25) {
            config.limits.max_buffered_bytes = random.pick(&[1000, 100_000, 400_000]);
            (0..30).for_each(|_| clients.push(hog(random, &mut requests)));
        }
        Scenario {
            config,
            clients,
            requests,
            triggers: triggers(random),
            resources: (0..random.below(4)).map(|_| resource(random)).collect(),
            jobs: (0..random.below(5) / 3).map(|_| (random.moment(), random.moment())).collect(),
            has_leftover: random.one_in(20),
        }
    }

    pub fn is_short_of_memory(&self) -> bool {
        self.config.limits.max_buffered_bytes < ROOMY_BYTES
    }

    pub fn is_short_of_places(&self) -> bool {
        self.config.limits.max_connections < ROOMY_CONNECTIONS
    }
}

impl ResourcePlan {
    pub fn time_needed(&self) -> Duration {
        if self.closes == Closes::Never { FOR_EVER } else { self.takes }
    }
}

impl RequestPlan {
    /// Of each write to a stream.
    pub fn piece_size(&self) -> usize {
        match self.answer {
            Answer::Stream { pieces, .. } => self.size / pieces,
            _ => self.size / 4,
        }
    }

    pub fn intake(&self) -> Intake {
        self.upload.map_or(Intake::Buffered, |upload| upload.intake)
    }
}

fn config(random: &mut Random) -> Config {
    let mut config = Config::default();
    config.shutdown_timeout = random.millis(&[500, 1000, 2500, 5000, 12_000]);
    config.fatal_timeout = random.millis(&[250, 1000, 3000]);
    config.drain_delay = random.millis(&[0, 0, 50, 250]);
    let limits = &mut config.limits;
    let mut timeout = |choices| (!random.one_in(8)).then(|| random.millis(choices));
    limits.headers_timeout = timeout(&[100, 500, 2000]);
    limits.request_timeout = timeout(&[250, 1000, 3000]);
    limits.deadline = timeout(&[100, 500, 2000]);
    limits.write_timeout = timeout(&[250, 1000, 3000]);
    limits.keep_alive_timeout = timeout(&[100, 500, 5000]);
    limits.idle_grace = random.millis(&[10, 50, 250]);
    limits.max_connections = random.pick(&[1, 3, 8, ROOMY_CONNECTIONS, ROOMY_CONNECTIONS]);
    limits.max_head_bytes = random.pick(&[512, 4096]);
    limits.max_body_bytes = random.pick(&[50_000, 1 << 20, 1 << 20]);
    limits.max_buffered_bytes = random.pick(&[1000, 100_000, 400_000, ROOMY_BYTES, ROOMY_BYTES]);
    config
}

fn triggers(random: &mut Random) -> Vec<(Duration, Trigger)> {
    use Trigger::{Call, Fatal, Sigint, Sigterm};
    let mut at = if random.one_in(50) { Duration::ZERO } else { random.moment() + random.moment() };
    let mut triggers = vec![(at, random.pick(&[Sigterm, Sigterm, Sigint, Sigint, Call, Fatal]))];
    while random.one_in(3) {
        // Never at the same instant, where two signals would arrive as one.
        at += random.millis(&[1, 50, 500, 501, 1000]);
        triggers.push((at, random.pick(&[Sigterm, Sigint, Sigint, Call, Fatal])));
    }
    triggers
}

fn resource(random: &mut Random) -> ResourcePlan {
    let badly = [Closes::WithError, Closes::WithoutSaying, Closes::Never];
    ResourcePlan {
        opens_late: random.one_in(8).then(|| random.pause()),
        takes: random.millis(&[0, 0, 0, 7, 7, 33, 333]),
        closes: if random.one_in(8) { random.pick(&badly) } else { Closes::Well },
    }
}

/// The greater the `rarity`, the fewer the hard cases.
fn client(random: &mut Random, rarity: usize, requests: &mut Vec<RequestPlan>) -> ClientPlan {
    let first = requests.len();
    let pipelines = random.one_in(3);
    // 40 is more than a connection's share of one turn.
    let count = if pipelines && random.one_in(20) { 40 } else { random.pick(&[0, 1, 1, 2, 3, 5]) };
    for _ in 0..count {
        let mut request = request(random, if count == 40 { 40 } else { rarity });
        if pipelines && (count == 40 || !random.one_in(4)) {
            request.after = Duration::ZERO;
        }
        let is_last = matches!(request.answer, Answer::Upgrade { .. })
            || request.stalls.iter().any(|(_, length)| length.is_none());
        requests.push(request);
        if is_last {
            break;
        }
    }
    ClientPlan {
        connects_at: random.moment(),
        requests: first..requests.len(),
        pipelines,
        reading: reading(random),
        leaving: leaving(random),
    }
}

/// A client that would take all the memory that it could get.
fn hog(random: &mut Random, requests: &mut Vec<RequestPlan>) -> ClientPlan {
    let first = requests.len();
    let (mut plan, mut count) = (request(random, 100), 1);
    (plan.after, plan.timing) = (Duration::ZERO, Timing::AtOnce);
    (plan.form, plan.upload, plan.stalls) = (Form::Plain, None, Vec::new());
    match random.below(5) {
        0 => (plan.answer, plan.size) = (Answer::Piped, 600_000),
        1 => (plan.answer, plan.size) = (Answer::Part, 600_000),
        2 => {
            (plan.answer, plan.size) =
                (Answer::Stream { pieces: 60, gap: Duration::ZERO, gives_up: false }, 600_000)
        }
        3 => (plan.answer, plan.size, count) = (Answer::Owned, 15_000, 30),
        _ => {
            plan.upload = Some(Upload { size: random.pick(&[20_000, 90_000]), ..upload(random) });
            (plan.answer, plan.size, plan.stalls) =
                (Answer::Owned, 10, vec![(random.pick(&[5, 990]), None)]);
        }
    }
    requests.resize(first + count, plan);
    ClientPlan {
        connects_at: random.pause(),
        requests: first..requests.len(),
        pipelines: true,
        reading: Reading::NotBefore(random.millis(&[1500, 3000, 60_000])),
        leaving: Leaving::AtEof,
    }
}

fn reading(random: &mut Random) -> Reading {
    match random.below(6) {
        0 => Reading::Slowly {
            bytes: random.pick(&[5000, 60_000]),
            every: random.millis(&[20, 100, 500]),
        },
        1 => Reading::NotBefore(random.millis(&[500, 1500, 3000, 60_000])),
        _ => Reading::AtOnce,
    }
}

fn leaving(random: &mut Random) -> Leaving {
    use Leaving::{AtEof, HalfCloses, HangsUp, Never, WhenAnswered};
    let hangs_up = HangsUp(random.moment());
    random.pick(&[WhenAnswered, AtEof, AtEof, AtEof, Never, Never, HalfCloses, hangs_up])
}

fn request(random: &mut Random, rarity: usize) -> RequestPlan {
    use Form::{AfterBlankLine, AsksToClose, Head, Http10, HugeHead, Malformed, Plain};
    let forms = [Head, AsksToClose, AsksToClose, Http10, AfterBlankLine, Malformed, HugeHead];
    let answer = if random.one_in(rarity.min(2)) { answer(random, rarity) } else { Answer::Owned };
    let is_upgrade = matches!(answer, Answer::Upgrade { .. });
    let form = if !is_upgrade && random.one_in(4 * rarity) { random.pick(&forms) } else { Plain };
    let may_upload = !is_upgrade && matches!(form, Plain | AsksToClose);
    let large = [20_000, 70_000, 300_000, 600_000];
    RequestPlan {
        after: random.pause(),
        stalls: stalls(random, rarity),
        form,
        upload: (may_upload && random.one_in(2 + rarity)).then(|| upload(random)),
        timing: timing(random, rarity),
        answer,
        size: match !is_upgrade && random.one_in(if answer == Answer::Owned { 12 } else { 2 }) {
            true => random.pick(&large),
            false => random.pick(&[0, 10, 900]),
        },
        starts_job: random.one_in(10 * rarity).then(|| random.moment()),
    }
}

fn stalls(random: &mut Random, rarity: usize) -> Vec<(usize, Option<Duration>)> {
    let mut stalls = Vec::new();
    while random.one_in(2 + rarity) {
        stalls.push((random.below(1000), (!random.one_in(6 * rarity)).then(|| random.pause())));
    }
    stalls.sort();
    stalls
}

fn upload(random: &mut Random) -> Upload {
    use Intake::{Buffered, Overtaken, Paused, Streamed};
    let paused = Paused(random.pause());
    Upload {
        size: random.pick(&[1, 100, 900, 20_000, 90_000, 350_000]),
        is_chunked: random.one_in(3),
        expects_continue: random.one_in(6),
        intake: random.pick(&[Buffered, Buffered, Buffered, Streamed, paused, Overtaken]),
    }
}

fn timing(random: &mut Random, rarity: usize) -> Timing {
    match random.below(20 * rarity) {
        0 => Timing::Never,
        1 | 2 => Timing::UntilAborted,
        _ if random.one_in(2) => Timing::AtOnce,
        _ => Timing::After(random.pause()),
    }
}

fn answer(random: &mut Random, rarity: usize) -> Answer {
    let gap = random.millis(&[0, 10, 100, 250, 500]);
    match random.below(14) {
        0 | 1 => Answer::Static,
        2 | 3 => Answer::Piped,
        4 => Answer::Part,
        5 | 6 => {
            Answer::Stream { pieces: random.pick(&[1, 3, 10]), gap, gives_up: random.one_in(5) }
        }
        7 => Answer::Events { gap: random.millis(&[100, 250, 500]) },
        8 => Answer::Upgrade { winds_up_in: random.moment() },
        9 => Answer::Error,
        10 => Answer::Dropped,
        11 if random.one_in(2 * rarity) => Answer::Panic,
        _ => Answer::Owned,
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { limits, drain_delay, shutdown_timeout, fatal_timeout, .. } = &self.config;
        writeln!(f, "{limits:?}")?;
        writeln!(
            f,
            "delay {drain_delay:?}, timeout {shutdown_timeout:?}, fatal {fatal_timeout:?}"
        )?;
        writeln!(f, "triggers {:?}", self.triggers)?;
        writeln!(f, "jobs {:?}, leftover timer: {}", self.jobs, self.has_leftover)?;
        for (index, resource) in self.resources.iter().enumerate() {
            writeln!(f, "resource {index}: {resource:?}")?;
        }
        for (index, client) in self.clients.iter().enumerate() {
            writeln!(f, "client {index}: {client:?}")?;
            for id in client.requests.clone() {
                writeln!(f, "  request {id}: {:?}", self.requests[id])?;
            }
        }
        Ok(())
    }
}
