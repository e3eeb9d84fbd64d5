//! What many routes, many connections and many timers cost.

use std::fs;

use anyhow::{Result, ensure};
use rustix::process::{Resource, getrlimit};

use super::throughput;
use crate::client::Client;
use crate::contender::Contender;
use crate::results::Table::{Applications, Footprint, Scale};
use crate::results::{Reading, Unit};
use crate::rig::Rig;
use crate::server::Running;
use crate::workload::{CONNECTIONS, Workload};
use crate::wrk;

pub const FEW: Size = Size { count: 900, name: "900" };
/// As many as fit a limit of 20,000 descriptors.
pub const MANY: Size = Size { count: 9_000, name: "9,000" };
const FEW_ROUTES: Size = Size { count: 200, name: "200" };
const MANY_ROUTES: Size = Size { count: 2_000, name: "2,000" };
/// A multiple of both sizes.
const SWEPT_REQUESTS: usize = 27_000;
/// Far longer than the measure takes.
const PENDING_MS: u64 = 600_000;
/// For the busy connections, and what else a process has open.
const SPARE_DESCRIPTORS: u64 = 200;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub count: usize,
    pub name: &'static str,
}

impl Size {
    /// Fails unless a process may have this many connections. lastcall keeps two descriptors for each.
    pub fn check_descriptors(self) -> Result<()> {
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let needed = 2 * self.count as u64 + SPARE_DESCRIPTORS;
        ensure!(limit >= needed, "`ulimit -Hn` is {limit}, and must be at least {needed}");
        Ok(())
    }
}

/// How the cost of one unit of work changes at ten times the size. 1 means that it does not.
pub fn growth(cost: &str, what: &str, few: f64, many: f64) -> Reading {
    Scale.reading(format!("{cost} at ten times the {what}"), many / few, Unit::Times)
}

pub fn routes(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let without = rig.launch(contender).with_routes(0).start()?.data_bytes()? as f64;
    let mut readings = Vec::new();
    let mut measure = |Size { count, name }| -> Result<(f64, f64)> {
        let server = rig.launch(contender).with_routes(count).start()?;
        let bytes = (server.data_bytes()? as f64 - without) / count as f64;
        let cost = wrk::time(rig, &server, &Workload::last_route(count))?;
        readings.extend(throughput::readings(Applications, &format!("{name} routes"), &cost));
        readings.push(Scale.reading(format!("Memory per route, at {name}"), bytes, Unit::Bytes));
        Ok((cost.cpu_micros, bytes))
    };
    let ((few_cpu, few_bytes), (many_cpu, many_bytes)) =
        (measure(FEW_ROUTES)?, measure(MANY_ROUTES)?);
    readings.push(growth("Cost", "routes", few_cpu, many_cpu));
    readings.push(growth("Memory each", "routes", few_bytes, many_bytes));
    Ok(readings)
}

pub fn memory(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut crowd = Crowd::around(rig.launch(contender).start()?);
    let (resident, idle) = (crowd.server.resident_bytes()? as f64, crowd.data_bytes()?);
    let mut per_connection = |size: Size| -> Result<f64> {
        crowd.grow_to(size)?;
        Ok((crowd.data_bytes()? - idle) / size.count as f64)
    };
    let (few, many) = (per_connection(FEW)?, per_connection(MANY)?);
    let label = |size: Size| format!("Memory per idle connection, at {}", size.name);
    Ok(vec![
        Footprint.reading("Idle RSS", resident / 1024.0, Unit::KiB),
        Footprint.reading(label(FEW), few, Unit::Bytes),
        Footprint.reading(label(MANY), many, Unit::Bytes),
        growth("Memory each", "connections", few, many),
    ])
}

pub fn static_binary(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let file = rig.built("static/lastcall");
    let size = fs::metadata(&file)?.len() as f64 / 1024.0;
    let mut crowd = Crowd::around(rig.launch(contender).start_file(&file)?);
    crowd.grow_to(MANY)?;
    let label = format!("Static: RSS at {} idle connections", MANY.name);
    let resident = crowd.server.resident_bytes()? as f64 / 1024.0;
    crowd.check_silence()?;
    Ok(vec![
        Footprint.reading("Static: size", size, Unit::KiB),
        Footprint.reading(label, resident, Unit::KiB),
    ])
}

/// The requests go round all the connections, with as many in flight at either size.
pub fn connections(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut crowd = Crowd::around(rig.launch(contender).start()?);
    at_both_sizes("connections", |size| {
        crowd.grow_to(size)?;
        let Crowd { server, clients } = &mut crowd;
        let sweeps = || (0..SWEPT_REQUESTS / size.count).try_for_each(|_| sweep(clients));
        let ((), cpu) = server.cpu_during(sweeps)?;
        Ok(cpu.as_secs_f64() * 1e6 / SWEPT_REQUESTS as f64)
    })
}

/// Each measured request sets a timer of its own, among those that stay pending.
pub fn timers(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let launch = rig.launch(contender).env("DEADLINE_MS", 2 * PENDING_MS);
    let mut crowd = Crowd::around(launch.start()?);
    let idle = crowd.data_bytes()?;
    let mut readings = at_both_sizes("pending timers", |size| {
        for client in crowd.grow_to(size)? {
            client.send(&Workload::slow(PENDING_MS))?;
        }
        Ok(wrk::time(rig, &crowd.server, &Workload::slow(1))?.cpu_micros)
    })?;
    let each = (crowd.data_bytes()? - idle) / MANY.count as f64;
    let label = format!("Memory per pending request, at {}", MANY.name);
    readings.push(Scale.reading(label, each, Unit::Bytes));
    Ok(readings)
}

fn at_both_sizes(
    what: &str,
    mut cpu_micros: impl FnMut(Size) -> Result<f64>,
) -> Result<Vec<Reading>> {
    let (few, many) = (cpu_micros(FEW)?, cpu_micros(MANY)?);
    let label = |size: Size| format!("CPU per request, at {} {what}", size.name);
    Ok(vec![
        Scale.reading(label(FEW), few, Unit::Micros),
        Scale.reading(label(MANY), many, Unit::Micros),
        growth("Cost", what, few, many),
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
pub struct Crowd {
    /// Dropped first. If the clients closed first, their ports would be tied up for a minute.
    pub server: Running,
    pub clients: Vec<Client>,
}

impl Crowd {
    pub fn around(server: Running) -> Crowd {
        Crowd { server, clients: Vec::new() }
    }

    /// Returns the connections that are new.
    fn grow_to(&mut self, size: Size) -> Result<&mut [Client]> {
        size.check_descriptors()?;
        let before = self.clients.len();
        for _ in before..size.count {
            self.clients.push(Client::established(self.server.address)?);
        }
        Ok(&mut self.clients[before..])
    }

    pub fn data_bytes(&self) -> Result<f64> {
        let bytes = self.server.data_bytes()?;
        self.check_silence()?;
        Ok(bytes as f64)
    }

    /// Fails if the server has saved memory by closing a connection or answering it early.
    fn check_silence(&self) -> Result<()> {
        for client in &self.clients {
            ensure!(client.is_silent()?, "the server closed or answered a waiting connection");
        }
        Ok(())
    }
}
