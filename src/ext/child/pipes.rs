//! Our ends of a child's standard streams. It closes once it has exited and they are read to the end.

use std::os::fd::OwnedFd;
use std::time::Duration;
use std::{io, process};

use super::Child;
use crate::Loop;
use crate::fd::{Readable, Writable};
use crate::wait::Latch;

/// A process that the child has started may hold its pipes open for ever.
const WAIT_FOR_PIPES: Duration = Duration::from_secs(1);

pub(super) struct Pipes {
    pub stdin: Option<Writable>,
    pub stdout: Option<Readable>,
    pub stderr: Option<Readable>,
    /// Ends the outputs after what is in them, which is all that an exited child itself wrote.
    pub cut_off: Latch,
}

impl Pipes {
    /// They are unreferenced, as it is the child that keeps the loop alive, or does not.
    pub fn take(lp: &mut Loop, child: &mut process::Child) -> io::Result<Pipes> {
        let cut_off = Latch::new(lp.callback_queue());
        let stdin = child.stdin.take().map(|pipe| Writable::new(lp, pipe)).transpose()?;
        let mut read = |pipe: OwnedFd| Readable::until(lp, pipe, &cut_off).map(|(it, _)| it);
        let stdout = child.stdout.take().map(|pipe| read(pipe.into())).transpose()?;
        let stderr = child.stderr.take().map(|pipe| read(pipe.into())).transpose()?;
        let pipes = Pipes { stdin, stdout, stderr, cut_off };
        pipes.stdin.iter().for_each(|pipe| pipe.unref(lp));
        pipes.outputs().for_each(|pipe| pipe.unref(lp));
        Ok(pipes)
    }

    /// Those that have not ended.
    pub fn outputs(&self) -> impl Iterator<Item = &Readable> {
        self.stdout.iter().chain(&self.stderr).filter(|pipe| !pipe.has_ended())
    }
}

impl Child {
    /// After the exit.
    pub(super) fn finish_reading(&self, lp: &mut Loop) {
        let pipes = &self.0.pipes;
        pipes.stdin.iter().for_each(|stdin| stdin.destroy());
        for output in pipes.outputs() {
            output.discard_if_unheard();
            let child = self.clone();
            output.on_end(move |lp, _| child.close_if_done(lp));
        }
        let cut_off = pipes.cut_off.clone();
        let timer = lp.set_timeout(WAIT_FOR_PIPES, move |_| cut_off.open(()));
        lp.unref(timer);
        self.on_close(move |lp, _| lp.clear_timeout(timer));
        self.close_if_done(lp);
    }

    fn close_if_done(&self, lp: &mut Loop) {
        if let (Some(status), None) = (self.0.process.reap(), self.0.pipes.outputs().next()) {
            self.0.closed.open(status);
            self.unref(lp);
        }
    }
}
