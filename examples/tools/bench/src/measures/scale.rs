//! What many connections and many timers cost.

use std::fs;

use anyhow::{Result, ensure};
use rustix::process::{Resource, getrlimit};

use crate::client::Client;
use crate::programs;
use crate::results::{Reading, Target, Unit};
use crate::rig::Rig;
use crate::server::{Contender, Running};
use crate::workload::{CONNECTIONS, Workload};
use crate::wrk;

const FEW: Size = Size { count: 1_000, name: "1,000" };
const MANY: Size = Size { count: 10_000, name: "10,000" };
const MAX_GROWTH: Target = Target::AtMost(1.2);
const MAX_BYTES_PER_CONNECTION: Target = Target::AtMost(256.0);
const MAX_STATIC_KIB: Target = Target::AtMost(2048.0);
const MAX_STATIC_RESIDENT_KIB: Target = Target::AtMost(8192.0);
/// A multiple of both sizes.
const SWEPT_REQUESTS: usize = 30_000;
/// Far longer than the measure takes.
const PENDING_MS: u64 = 600_000;
/// For the busy connections, and what else a process has open.
const SPARE_DESCRIPTORS: u64 = 200;

struct Size {
    count: usize,
    name: &'static str,
}

pub fn memory(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut crowd = Crowd::around(rig.launch(contender).start()?);
    let idle = crowd.resident_bytes()?;
    let mut per_connection = |size: Size| -> Result<Reading> {
        crowd.grow_to(&size)?;
        let each = (crowd.resident_bytes()? - idle) / size.count as f64;
        Ok(Reading::new(format!("Memory per idle connection, at {}", size.name), each, Unit::Bytes))
    };
    Ok(vec![
        Reading::new("Idle RSS", idle / 1024.0, Unit::KiB).target(Target::OfHyper(1.0)),
        per_connection(FEW)?,
        per_connection(MANY)?.target(MAX_BYTES_PER_CONNECTION),
    ])
}

pub fn static_binary(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let file = programs::make_static(rig)?;
    let size = fs::metadata(&file)?.len() as f64 / 1024.0;
    let mut crowd = Crowd::around(rig.launch(contender).start_file(&file)?);
    crowd.grow_to(&MANY)?;
    let label = format!("Static: RSS at {} idle connections", MANY.name);
    let resident = crowd.resident_bytes()? / 1024.0;
    Ok(vec![
        Reading::new("Static: size", size, Unit::KiB).target(MAX_STATIC_KIB),
        Reading::new(label, resident, Unit::KiB).target(MAX_STATIC_RESIDENT_KIB),
    ])
}

/// The requests go round all the connections, with as many in flight at either size.
pub fn connections(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut crowd = Crowd::around(rig.launch(contender).start()?);
    growth("connections", |size| {
        crowd.grow_to(size)?;
        let Crowd { server, clients } = &mut crowd;
        let sweeps = || (0..SWEPT_REQUESTS / size.count).try_for_each(|_| sweep(clients));
        let ((), cpu) = server.cpu_during(sweeps)?;
        Ok(cpu.as_secs_f64() * 1e6 / SWEPT_REQUESTS as f64)
    })
}

/// Each measured request sets a timer of its own, among those that stay pending.
pub fn timers(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let slow = |ms| Workload::get(format!("/slow?ms={ms}"), "slow result\n");
    let launch = rig.launch(contender).env("DEADLINE_MS", 2 * PENDING_MS);
    let mut crowd = Crowd::around(launch.start()?);
    let idle = crowd.resident_bytes()?;
    let mut readings = growth("pending timers", |size| {
        for client in crowd.grow_to(size)? {
            client.send(&slow(PENDING_MS))?;
        }
        Ok(wrk::time(rig, &crowd.server, &slow(1))?.cpu_micros)
    })?;
    let each = (crowd.resident_bytes()? - idle) / MANY.count as f64;
    let label = format!("Memory per pending request, at {}", MANY.name);
    readings.push(Reading::new(label, each, Unit::Bytes));
    Ok(readings)
}

fn growth(what: &str, mut cpu_micros: impl FnMut(&Size) -> Result<f64>) -> Result<Vec<Reading>> {
    let (few, many) = (cpu_micros(&FEW)?, cpu_micros(&MANY)?);
    let label = |size: Size| format!("CPU per request, at {} {what}", size.name);
    Ok(vec![
        Reading::new(label(FEW), few, Unit::Micros),
        Reading::new(label(MANY), many, Unit::Micros),
        Reading::new(format!("Cost at ten times the {what}"), many / few, Unit::Times)
            .target(MAX_GROWTH),
    ])
}

/// Makes one request on every connection.
fn sweep(clients: &mut [Client]) -> Result<()> {
    let workload = Workload::plain();
    for busy in clients.chunks_mut(CONNECTIONS as usize) {
        busy.iter_mut().try_for_each(|client| client.send(&workload))?;
        busy.iter_mut().try_for_each(|client| client.receive(&workload).map(drop))?;
    }
    Ok(())
}

/// A server and the connections held open to it.
struct Crowd {
    /// Dropped first. If the clients closed first, their ports would be tied up for a minute.
    server: Running,
    clients: Vec<Client>,
}

impl Crowd {
    fn around(server: Running) -> Crowd {
        Crowd { server, clients: Vec::new() }
    }

    /// Returns the connections that are new.
    fn grow_to(&mut self, size: &Size) -> Result<&mut [Client]> {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let needed = size.count as u64 + SPARE_DESCRIPTORS;
        ensure!(limit >= needed, "`ulimit -Hn` is {limit}, and must be at least {needed}");
        let before = self.clients.len();
        for _ in before..size.count {
            self.clients.push(Client::established(self.server.address())?);
        }
        Ok(&mut self.clients[before..])
    }

    /// Fails if the server has saved memory by closing a connection or answering it early.
    fn resident_bytes(&self) -> Result<f64> {
        let bytes = self.server.resident_bytes()?;
        for client in &self.clients {
            ensure!(client.is_silent()?, "the server closed or answered a waiting connection");
        }
        Ok(bytes as f64)
    }
}
