//! The application's resources, which close well, badly or never.

use std::rc::Rc;

use lastcall::{Closing, Lifecycle, Loop};

use crate::app::ON_PURPOSE;
use crate::record::{World, outside};
use crate::scenario::Closes;

pub fn open_all(lp: &Loop, lifecycle: &Lifecycle, world: &Rc<World>) {
    for (index, plan) in world.scenario.resources.iter().enumerate() {
        let (same_lifecycle, world) = (lifecycle.clone(), world.clone());
        match plan.opens_late {
            None => open(lp, lifecycle, world, index),
            Some(delay) => lifecycle.on_shutdown(move |lp, _| {
                outside(lp, delay, move |lp| open(lp, &same_lifecycle, world, index));
            }),
        }
    }
}

fn open(lp: &Loop, lifecycle: &Lifecycle, world: Rc<World>, index: usize) {
    let now = world.tell(lp, format_args!("resource {index} opens"));
    world.record().resources[index].opened_at = Some(now);
    let on_close = move |lp: &mut Loop, closing| close(lp, &world, index, closing);
    lifecycle.on_close(format!("resource {index}"), on_close);
}

fn close(lp: &mut Loop, world: &World, index: usize, closing: Closing) {
    let now = world.tell(lp, format_args!("resource {index} is asked to close"));
    world.record().resources[index].asked_at = Some(now);
    world.record().closing_order.push(index);
    let plan = world.scenario.resources[index];
    let finish = move |_: &mut Loop| match plan.closes {
        Closes::Well if index == 0 => closing.ok(),
        Closes::Well => closing.finish(Ok::<(), &str>(())),
        Closes::WithError => closing.fail(ON_PURPOSE),
        Closes::WithoutSaying | Closes::Never => drop(closing),
    };
    match plan.time_needed() {
        time if time.is_zero() => finish(lp),
        time => outside(lp, time, finish),
    }
}
