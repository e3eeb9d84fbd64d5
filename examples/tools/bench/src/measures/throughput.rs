//! Requests per second, and the server's CPU time for each.

use anyhow::Result;

use crate::results::{Reading, Target, Unit};
use crate::rig::Rig;
use crate::server::{Contender, Launch};
use crate::workload::{Reuse, Workload};
use crate::wrk::{self, Cost};

const MIB: usize = 1 << 20;
const DOWNLOAD_BYTES: usize = 16 * MIB;
/// A few connections with large bodies keep a core busy.
pub const BULK_CONNECTIONS: u64 = 4;

pub fn keep_alive(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    load(rig.launch(contender), "Keep-alive", &Workload::plain(), Some(Target::NoWorse))
}

pub fn pipelined(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload { reuse: Reuse::Pipelined(16), ..Workload::plain() };
    let launch = rig.launch(contender).for_pipelining();
    load(launch, "Pipelined by 16", &workload, Some(Target::OfHyper(0.7)))
}

pub fn one_per_connection(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload { reuse: Reuse::Never, ..Workload::plain() };
    load(rig.launch(contender), "One per connection", &workload, Some(Target::OfHyper(0.9)))
}

pub fn json(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload::get("/users/42", r#"{"id":42,"name":"user 42"}"#);
    load(rig.launch(contender).with_users_route(), "Routed JSON", &workload, None)
}

pub fn echo(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    // The period is prime, so a block that comes back in the wrong place shows.
    let body: Vec<u8> = (0..251).cycle().take(MIB).collect();
    let answer = Workload::get("/echo", body.clone());
    let workload = Workload { body, connections: BULK_CONNECTIONS, ..answer };
    load(rig.launch(contender), "1 MiB echo", &workload, Some(Target::NoWorse))
}

pub fn download(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let get = Workload::get(format!("/bytes?n={DOWNLOAD_BYTES}"), vec![b'x'; DOWNLOAD_BYTES]);
    let workload = Workload { connections: BULK_CONNECTIONS, ..get };
    load(rig.launch(contender), "16 MiB download", &workload, Some(Target::NoWorse))
}

fn load(
    launch: Launch,
    name: &str,
    workload: &Workload,
    target: Option<Target>,
) -> Result<Vec<Reading>> {
    let cost = wrk::time(launch.rig(), &launch.start()?, workload)?;
    Ok(readings(name, &cost, target))
}

/// The target is for the CPU time.
pub fn readings(name: &str, cost: &Cost, target: Option<Target>) -> Vec<Reading> {
    vec![
        Reading::new(format!("{name}: requests"), cost.per_second, Unit::PerSecond),
        Reading::new(format!("{name}: CPU per request"), cost.cpu_micros, Unit::Micros)
            .target(target),
    ]
}
