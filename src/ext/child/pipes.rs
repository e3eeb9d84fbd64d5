//! Our ends of a child's standard streams.

use std::{io, process};

use crate::Loop;
use crate::fd::{Readable, Writable};
use crate::wait::Latch;

pub(super) struct Pipes {
    pub stdin: Option<Writable>,
    pub stdout: Option<Readable>,
    pub stderr: Option<Readable>,
    /// Ends the outputs after what is in them.
    pub cut_off: Latch,
}

impl Pipes {
    /// They are unreferenced, as it is the child that keeps the loop alive, or does not.
    pub fn take(lp: &mut Loop, child: &mut process::Child) -> io::Result<Pipes> {
        let cut_off = Latch::new(lp.callback_queue());
        let pipes = Pipes {
            stdin: child.stdin.take().map(|pipe| Writable::new(lp, pipe)).transpose()?,
            stdout: child
                .stdout
                .take()
                .map(|pipe| Readable::until(lp, pipe, &cut_off).map(|(stream, _)| stream))
                .transpose()?,
            stderr: child
                .stderr
                .take()
                .map(|pipe| Readable::until(lp, pipe, &cut_off).map(|(stream, _)| stream))
                .transpose()?,
            cut_off,
        };
        pipes.stdin.iter().for_each(|pipe| pipe.unref(lp));
        pipes.outputs().for_each(|pipe| pipe.unref(lp));
        Ok(pipes)
    }

    /// Those that have not ended.
    pub fn outputs(&self) -> impl Iterator<Item = &Readable> {
        self.stdout.iter().chain(&self.stderr).filter(|pipe| !pipe.has_ended())
    }
}
