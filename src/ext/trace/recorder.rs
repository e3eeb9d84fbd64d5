//! Gives each event its time, its turn and phase, and the id of what it is about.

use std::mem;
use std::time::{Instant, UNIX_EPOCH};

use super::format::Value::{Absent, Number, Text};
use super::format::{VERSION, add, members_of, micros, name_of, record};
use super::ring::{Kind, Record, Ring};
use crate::probe::{Change, Event, Phase, Queued};

/// The first line is padded to this, so that a file can have it replaced in place. It fits any
/// pid and four numbers of 20 digits.
const HEAD_BYTES: usize = 192;

pub(super) struct Recorder {
    pub manual_time: Option<Instant>,
    pub queued: Queued,
    pub ring: Ring,
    began: Instant,
    /// The same moment as Unix time, by which another process can place its own events in the trace.
    unix_time: u64,
    turn: u64,
    /// The phase that the loop is in, and since when.
    phase: Option<(Phase, u64)>,
    /// The record of this turn so far: how long each phase with work took.
    phases: String,
    /// By subject: the id of what is there now, or 0. Slots are reused, and ids are not.
    ids: Vec<u64>,
    last_id: u64,
    /// Its connection then gets a record, even if it is in the same state as before.
    has_request_ended: bool,
}

impl Recorder {
    pub fn new(manual_time: Option<Instant>) -> Recorder {
        Recorder {
            manual_time,
            queued: Queued::default(),
            began: manual_time.unwrap_or_else(Instant::now),
            unix_time: UNIX_EPOCH.elapsed().map_or(0, micros),
            ring: Ring::default(),
            turn: 0,
            phase: None,
            phases: String::new(),
            ids: Vec::new(),
            last_id: 0,
            has_request_ended: false,
        }
    }

    pub fn record(&mut self, event: &Event) {
        // Handles and connections number their slots apart, so they take turns as subjects.
        let state = |subject, is_last| (Kind::State { subject, is_last }, Some((subject, is_last)));
        let (kind, subject) = match *event {
            Event::Phase(phase) => return self.enter(Some(phase)),
            Event::RunStopped => return self.enter(None),
            Event::Handle { slot, change, .. } => state(slot * 2, change == Change::Close),
            Event::Connection { slot, has_moved, closed_by, .. } => {
                if !mem::take(&mut self.has_request_ended) && !has_moved {
                    return;
                }
                state(slot * 2 + 1, closed_by.is_some())
            }
            Event::RequestEnded { slot, .. } => {
                self.has_request_ended = true;
                (Kind::Traffic, Some((slot * 2 + 1, false)))
            }
            Event::HandlerCalled { .. } | Event::HandlerReturned => (Kind::Traffic, None),
            Event::Signal(_) => (Kind::Signal, None),
            _ => (Kind::Milestone, None),
        };
        let now = self.now();
        if let Some(members) = members_of(event, self.began, now) {
            let id = subject.map(|(subject, is_last)| self.id_of(subject, is_last));
            self.push(now, kind, members, id);
        }
    }

    fn enter(&mut self, next: Option<Phase>) {
        // A phase announces itself for each piece of its work. And a trace that a callback has
        // started knows no phase until the next turn.
        let last = self.phase.map(|(phase, _)| phase);
        if next == last || last.is_none() && next != Some(Phase::Wait) {
            return;
        }
        let now = self.now();
        if let Some((phase, since)) = self.phase.take() {
            if phase == Phase::Wait {
                self.phases = record("turn", &[]);
            }
            add(&mut self.phases, &[(name_of(phase), Number(now - since))]);
            if matches!(next, None | Some(Phase::Wait)) {
                let turn = mem::take(&mut self.phases);
                self.push(now, Kind::Traffic, turn, None);
            }
        }
        self.turn += u64::from(next == Some(Phase::Wait));
        self.phase = next.map(|phase| (phase, now));
        // The record of the last turn has said that the loop waits.
        if next.is_some_and(|phase| phase != Phase::Wait) {
            self.push(now, Kind::Traffic, record("phase", &[]), None);
        }
    }

    pub fn to_lines(&self) -> String {
        let mut lines = self.head(self.now());
        lines.extend(self.ring.records.iter().map(Record::to_line));
        lines
    }

    pub fn head(&self, until: u64) -> String {
        let mut head = String::from(r#"{"format":"lastcall-trace""#);
        let members = [
            ("version", Number(VERSION)),
            ("pid", Number(std::process::id().into())),
            ("until", Number(until)),
            ("dropped", Number(self.ring.dropped)),
            ("whole_from", Number(self.ring.whole_from)),
            ("unix_time", Number(self.unix_time)),
        ];
        add(&mut head, &members);
        format!("{:HEAD_BYTES$}\n", head + "}")
    }

    fn push(&mut self, at: u64, kind: Kind, mut members: String, id: Option<u64>) {
        let phase = self.phase.map(|(phase, _)| name_of(phase));
        // An empty queue is left out, as most are at most times.
        let queue = |length: usize| if length == 0 { Absent } else { Number(length as u64) };
        let context = [
            ("id", id.map_or(Absent, Number)),
            ("turn", Number(self.turn)),
            ("phase", phase.as_ref().map_or(Absent, |name| Text(name))),
            ("ready", queue(self.queued.ready)),
            ("callbacks", queue(self.queued.callbacks)),
            ("flushes", queue(self.queued.flushes)),
        ];
        add(&mut members, &context);
        self.ring.push(Record { at, kind, members });
    }

    fn id_of(&mut self, subject: u32, is_last: bool) -> u64 {
        let subject = subject as usize;
        if self.ids.len() <= subject {
            self.ids.resize(subject + 1, 0);
        }
        let id = &mut self.ids[subject];
        if *id == 0 {
            self.last_id += 1;
            *id = self.last_id;
        }
        if is_last { mem::take(id) } else { *id }
    }

    fn now(&self) -> u64 {
        micros(self.manual_time.unwrap_or_else(Instant::now) - self.began)
    }
}
