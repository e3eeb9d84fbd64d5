//! One stretch of work on one connection, and what is left scheduled after it.

use super::connection::{Connection, Workspace};
use super::service::Service;
use crate::Loop;
use crate::proto::State;
use crate::slab::Key;

/// Everything that it takes to work on a connection, borrowed together.
pub(super) struct Visit<'a> {
    pub lp: &'a mut Loop,
    pub service: &'a mut Service,
    pub key: Key,
    pub conn: &'a mut Connection,
    pub work: &'a mut Workspace,
}

impl Visit<'_> {
    #[inline]
    pub fn state(&self) -> State {
        self.conn.protocol.state()
    }

    /// Ends every visit: whatever the connection waits for next, something will wake it.
    #[inline(always)]
    pub fn schedule_next(&mut self) {
        self.work.input.give_back(&mut self.service.read_buffer);
        if self.state() == State::Closed {
            return;
        }
        if self.has_input_to_work_on() && !self.conn.is_resume_queued {
            self.conn.is_resume_queued = true;
            self.lp.resume_next_turn(self.conn.watch);
        }
        if self.has_output_to_write() && !self.conn.is_flush_queued {
            self.conn.is_flush_queued = true;
            self.service.outbox.queue_flush(self.key);
        }
        // A flush is another visit, which will see to the deadline.
        if !self.conn.is_flush_queued {
            let Service { limits, shutdown, .. } = &*self.service;
            let deadline = self.conn.protocol.deadline(limits, *shutdown, self.lp.moment());
            self.lp.wake_by(self.conn.watch, deadline);
        }
    }

    #[inline]
    fn has_input_to_work_on(&self) -> bool {
        self.conn.readable && self.wants_input()
            || self.can_begin_request()
            || self.can_stream_body()
    }

    #[inline]
    pub fn has_output_to_write(&self) -> bool {
        let is_responding = matches!(self.state(), State::Responding | State::Sending);
        self.conn.writable && (is_responding || !self.work.output.is_empty())
    }
}
