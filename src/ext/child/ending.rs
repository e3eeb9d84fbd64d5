//! How a child ends: it exits, its output is read to the end, and it closes.
//!
//! SIGCHLD does not say reliably which child has exited, as several can arrive as one. So each child
//! has a listener, which asks about that child alone.

use std::cell::OnceCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::Child;
use crate::{Loop, Signal};

/// A process that the child has started may hold its pipes open for ever.
const WAIT_FOR_PIPES: Duration = Duration::from_secs(1);

/// The loop's hold on a child, which it drops at the child's exit or with itself.
#[derive(Default)]
struct Watcher(OnceCell<Child>);

impl Drop for Watcher {
    fn drop(&mut self) {
        match self.0.get() {
            Some(child) if child.has_ref() => child.0.process.kill_and_reap(),
            Some(child) => _ = child.0.process.reap(),
            None => {}
        }
    }
}

/// Listens before it calls `start`, or a quick child's SIGCHLD would be missed.
pub(super) fn watch(
    lp: &mut Loop,
    start: impl FnOnce(&mut Loop) -> io::Result<Child>,
) -> io::Result<Child> {
    let watcher = Rc::new(Watcher::default());
    let heard = watcher.clone();
    let listener = lp.on_signal(Signal::CHLD, move |lp| {
        heard.0.get().inspect(|child| child.check_for_exit(lp));
    })?;
    let child = start(lp).inspect_err(|_| lp.destroy(listener))?;
    watcher.0.get_or_init(|| child.clone());
    let planner = child.clone();
    let deadline = lp.on_deadline_change(move |lp, left| planner.plan_within(lp, Some(left)));
    child.on_exit(move |lp, _| lp.destroy(listener));
    child.on_close(move |lp, _| lp.remove_deadline_listener(deadline));
    Ok(child)
}

impl Child {
    fn check_for_exit(&self, lp: &mut Loop) {
        if let (None, Some(status)) = (self.0.exited.value(), self.0.process.reap()) {
            self.0.exited.open(status);
            // Behind the listeners, which may yet ask for the output.
            lp.callback_queue().defer(self.callback(Child::finish_reading));
        }
    }

    fn finish_reading(&self, lp: &mut Loop) {
        let pipes = &self.0.pipes;
        pipes.stdin.iter().for_each(|stdin| stdin.destroy());
        for output in pipes.outputs() {
            output.discard_if_unheard();
            let close_if_done = self.callback(Child::close_if_done);
            output.on_end(move |lp, _| close_if_done(lp));
        }
        let timer = lp.set_timeout(WAIT_FOR_PIPES, self.callback(Child::stop_waiting_for_pipes));
        lp.unref(timer);
        self.on_close(move |lp, _| lp.clear_timeout(timer));
        self.close_if_done(lp);
    }

    /// All that the child itself wrote is in the pipes already, and is still delivered.
    pub(super) fn stop_waiting_for_pipes(&self, _: &mut Loop) {
        self.0.pipes.cut_off.open(());
    }

    fn close_if_done(&self, lp: &mut Loop) {
        if let (Some(&status), None) = (self.0.exited.value(), self.0.pipes.outputs().next()) {
            self.0.closed.open(status);
            self.unref(lp);
        }
    }
}
