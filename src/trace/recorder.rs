//! Gives each event its time, its turn and phase, and the id of what it is about.

use std::fmt::Write;
use std::mem;

use super::event::{Change, Event, Members, Phase, VERSION};
use super::ring::{Record, Ring, Worth};
use crate::moment::Moment;
use crate::sys;

pub(super) struct Recorder {
    pub manual_time: Option<Moment>,
    began: Moment,
    ring: Ring,
    turn: u64,
    /// The phase that the loop is in, and since when.
    phase: Option<(Phase, u64)>,
    /// For each phase that has had work in this turn, how long it took.
    spent: [Option<u64>; Phase::NAMES.len()],
    /// By subject: the id of what is there now, or 0. Slots are reused, and ids are not.
    ids: Vec<u64>,
    last_id: u64,
    /// Emptied at the end of each visit to a connection, which has a budget of requests.
    unplaced_requests: Vec<Members>,
}

impl Recorder {
    pub fn new(manual_time: Option<Moment>) -> Recorder {
        Recorder {
            manual_time,
            began: read_clock(manual_time),
            ring: Ring::default(),
            turn: 0,
            phase: None,
            spent: Default::default(),
            ids: Vec::new(),
            last_id: 0,
            unplaced_requests: Vec::new(),
        }
    }

    pub fn record(&mut self, event: Event) {
        let now = self.now();
        let members = event.members(now);
        // Handles and connections number their slots apart, so they take turns as subjects.
        let (subject, is_last) = match event {
            Event::Handle { slot, change, .. } => (slot * 2, change == Change::Close),
            Event::Connection { slot, closed_by, .. } => (slot * 2 + 1, closed_by.is_some()),
            Event::Request { .. } => return self.unplaced_requests.push(members),
            Event::Signal(_) => return self.push(now, Worth::Signal, members, None),
            _ => return self.push(now, Worth::Milestone, members, None),
        };
        let id = Some(self.id_of(subject, is_last));
        if matches!(event, Event::Connection { .. }) {
            for request in mem::take(&mut self.unplaced_requests) {
                self.push(now, Worth::Traffic, request, id);
            }
        }
        self.push(now, Worth::State { subject, is_last }, members, id);
    }

    pub fn has_unplaced_requests(&self) -> bool {
        !self.unplaced_requests.is_empty()
    }

    pub fn enter(&mut self, next: Option<Phase>) {
        let now = self.now();
        let last = self.phase.take();
        if let Some((phase, since)) = last {
            *self.spent[phase as usize].get_or_insert(0) += now - since;
        }
        if last.is_some() && matches!(next, None | Some(Phase::Wait)) {
            self.end_turn(now);
        }
        self.turn += u64::from(next == Some(Phase::Wait));
        // A trace that a callback starts knows no phase until the next turn.
        self.phase = next.filter(|_| self.turn > 0).map(|phase| (phase, now));
    }

    pub fn to_lines(&self) -> String {
        let mut head = Members::default();
        head.number("version", VERSION).number("pid", std::process::id().into());
        head.number("until", self.now()).number("dropped", self.ring.dropped);
        head.number("whole_from", self.ring.whole_from);
        let mut lines = format!("{{\"format\":\"lastcall-trace\"{}}}\n", head.0);
        for Record { at, members, .. } in &self.ring.records {
            // Writing to a `String` cannot fail.
            let _ = writeln!(lines, "{{\"at\":{at}{members}}}");
        }
        lines
    }

    fn end_turn(&mut self, now: u64) {
        let mut members = Members::default();
        members.event("turn");
        for (name, spent) in Phase::NAMES.iter().zip(&mut self.spent) {
            if let Some(micros) = spent.take() {
                members.number(name, micros);
            }
        }
        self.push(now, Worth::Traffic, members, None);
    }

    #[inline(never)]
    fn push(&mut self, at: u64, worth: Worth, mut members: Members, id: Option<u64>) {
        if let Some(id) = id {
            members.number("id", id);
        }
        members.number("turn", self.turn);
        if let Some((phase, _)) = self.phase {
            members.text("phase", &Phase::NAMES[phase as usize]);
        }
        self.ring.push(Record { at, worth, members: members.0 });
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
        read_clock(self.manual_time).nanos_since(self.began) / 1000
    }
}

fn read_clock(manual_time: Option<Moment>) -> Moment {
    manual_time.unwrap_or_else(|| Moment::from_nanos(sys::monotonic_nanos()))
}
