//! Plays a scenario: one life of a process, from its start to its exit code.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, mem, process};

use lastcall::{Lifecycle, Loop, Server};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level::raise;

use crate::app::{self, App, ON_PURPOSE};
use crate::record::{Record, World, outside};
use crate::scenario::{FOR_EVER, Scenario, Trigger};
use crate::{client, heap, resources};

pub fn run(scenario: &Scenario, trace_file: Option<&Path>) -> Record {
    let mut lp = Loop::with_manual_clock().unwrap();
    let world = World::new(&lp, scenario);
    let path = socket_path();
    let mut config = scenario.config.clone();
    config.listen = format!("unix:{}", path.display());
    trace_file.inspect(|path| config.set("TRACE_FILE", &path.to_string_lossy()).unwrap());
    let lifecycle = Lifecycle::new(&mut lp, config).unwrap();

    let app = App { world: world.clone(), hoard: Rc::default() };
    let hoard = app.hoard.clone();
    let server = lifecycle.serve(&mut lp, app).unwrap();
    observe(&mut lp, &lifecycle, server, &world);
    resources::open_all(&lp, &lifecycle, &world);
    plan_events(&mut lp, &lifecycle, &world);
    let start = |index| client::start(&mut lp, &world, index, &path);
    let clients: Vec<_> = (0..scenario.clients.len()).map(start).collect();

    heap::start_from_zero();
    let exit_code = lp.run().unwrap().code();
    let most_allocated = heap::peak();
    let ended_at = world.tell(&lp, format_args!("the process exits with {exit_code}"));
    // Now, since dropping the loop ends whatever work was abandoned.
    let work = world.record().work.clone();
    drop((lp, lifecycle));
    drop(hoard.take());
    clients.iter().for_each(|client| client.borrow_mut().finish(ended_at));
    let record = mem::take(&mut *world.record());
    Record {
        work,
        most_buffered: world.most_buffered.get(),
        most_allocated,
        ended_at,
        exit_code,
        ..record
    }
}

/// A Unix socket, because what is written to one has arrived when the call returns. TCP has timers
/// of its own, which no seed controls.
fn socket_path() -> PathBuf {
    env::temp_dir().join(format!("lastcall-simulation-{}.sock", process::id()))
}

fn observe(lp: &mut Loop, lifecycle: &Lifecycle, server: Server, shared: &Rc<World>) {
    shared.server.set(Some(server));
    let world = shared.clone();
    server.on_complete(lp, move |lp, done| {
        let (target, status, ending) = (done.target, done.status, done.ending);
        let now =
            world.tell(lp, format_args!("the server completes {target:?}: {status:?}, {ending}"));
        if ending == lastcall::Ending::Cut(lastcall::CloseReason::BodyFailed) {
            world.record().body_failed_at = Some(now);
        }
        app::id_in(target).inspect(|&id| world.request(id).endings.push(ending));
    });
    let world = shared.clone();
    lp.on_fatal(move |_, fatal| {
        if !fatal.to_string().contains(ON_PURPOSE) {
            world.fault(format!("a fatal error that nobody planned: {fatal}"));
        }
    });
    let world = shared.clone();
    lifecycle.on_shutdown(move |lp, _| {
        world.record().shutdown_heard_at = Some(world.tell(lp, format_args!("on_shutdown")));
    });
    let world = shared.clone();
    lifecycle.on_drain(move |lp| {
        world.record().drain_heard_at = Some(world.tell(lp, format_args!("on_drain")));
    });
}

fn plan_events(lp: &mut Loop, lifecycle: &Lifecycle, world: &Rc<World>) {
    for &(at, trigger) in &world.scenario.triggers {
        let (lifecycle, world) = (lifecycle.clone(), world.clone());
        match at.is_zero() {
            // During start-up, before the loop's first turn.
            true => pull(lp, &lifecycle, &world, trigger),
            false => outside(lp, at, move |lp| pull(lp, &lifecycle, &world, trigger)),
        }
    }
    for &(at, length) in &world.scenario.jobs {
        let (lifecycle, world) = (lifecycle.clone(), world.clone());
        outside(lp, at, move |lp| {
            // As a queue's worker does, it claims nothing once the shutdown has begun.
            if lifecycle.shutdown_reason().is_none() {
                app::start_job(lp, &world, length);
            }
        });
    }
    if world.scenario.has_leftover {
        lp.set_timeout(FOR_EVER, |_| {});
    }
    // So that a shutdown that never ends is judged, and not waited for.
    outside(lp, FOR_EVER, Loop::stop);
}

fn pull(lp: &mut Loop, lifecycle: &Lifecycle, world: &World, trigger: Trigger) {
    let now = world.tell(lp, format_args!("{trigger:?}"));
    match trigger {
        Trigger::Sigterm => raise(SIGTERM).unwrap(),
        Trigger::Sigint => raise(SIGINT).unwrap(),
        Trigger::Call => lifecycle.shut_down(lp),
        Trigger::Fatal => lp.fatal(ON_PURPOSE),
    }
    world.record().triggers.push((now, trigger));
}
