//! The server's CPU time for each request, and requests per second.

use anyhow::Result;

use crate::contender::{Contender, Edition};
use crate::results::Table::{self, Applications, Requests};
use crate::results::{Reading, Unit};
use crate::rig::Rig;
use crate::server::{Cost, Running};
use crate::tls::Tls;
use crate::workload::{Reuse, Workload};
use crate::wrk;

const MIB: usize = 1 << 20;
const DOWNLOAD_BYTES: usize = 16 * MIB;
/// A few connections with large bodies keep a core busy.
pub const BULK_CONNECTIONS: u64 = 4;

pub fn keep_alive(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    load(rig, rig.launch(contender).start()?, Requests, "Keep-alive", &Workload::plain())
}

pub fn from_a_browser(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload::from_a_browser();
    load(rig, rig.launch(contender).start()?, Requests, "Browser's head", &workload)
}

pub fn pipelined(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload { reuse: Reuse::Pipelined(16), ..Workload::plain() };
    let server = rig.launch(contender).for_pipelining().start()?;
    load(rig, server, Requests, "Pipelined by 16", &workload)
}

pub fn one_per_connection(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload::one_per_connection();
    load(rig, rig.launch(contender).start()?, Requests, "One per connection", &workload)
}

pub fn json(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let workload = Workload::get("/users/42", r#"{"id":42,"name":"user 42"}"#);
    let server = rig.launch(contender).edition(Edition::App).start()?;
    load(rig, server, Applications, "Routed JSON", &workload)
}

pub fn waiting(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).start()?;
    load(rig, server, Applications, "Handler waits 5 ms", &Workload::slow(5))
}

pub fn echo(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    // The period is prime, so a block that comes back in the wrong place shows.
    let body: Vec<u8> = (0..251).cycle().take(MIB).collect();
    let answer = Workload::get("/echo", body.clone());
    let workload = Workload { body, connections: BULK_CONNECTIONS, ..answer };
    load(rig, rig.launch(contender).start()?, Applications, "1 MiB echo", &workload)
}

pub fn download(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let get = Workload::get(format!("/bytes?n={DOWNLOAD_BYTES}"), vec![b'x'; DOWNLOAD_BYTES]);
    let workload = Workload { connections: BULK_CONNECTIONS, ..get };
    load(rig, rig.launch(contender).start()?, Applications, "16 MiB download", &workload)
}

/// Not by wrk, which would resume its sessions.
pub fn tls_handshake(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let (tls, workload) = (Tls::create(rig)?, Workload::one_per_connection());
    let server = rig.launch(contender).start_with_tls(&tls)?;
    let cost = server.repeat(1, || tls.connect(server.address)?.exchange(&workload).map(drop))?;
    Ok(readings(Applications, "TLS handshake", &cost))
}

/// Not by wrk, whose handshakes would fall within the timed run.
pub fn tls_keep_alive(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let (tls, workload) = (Tls::create(rig)?, Workload::plain());
    let server = rig.launch(contender).start_with_tls(&tls)?;
    let clients = (0..workload.connections).map(|_| tls.connect(server.address));
    let mut clients = clients.collect::<Result<Vec<_>>>()?;
    clients.iter_mut().try_for_each(|client| client.send(&workload))?;
    let cost = server.repeat(workload.connections, || {
        clients.iter_mut().try_for_each(|it| it.receive(&workload).and_then(|_| it.send(&workload)))
    })?;
    Ok(readings(Applications, "TLS keep-alive", &cost))
}

pub fn two_cores(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).start_on_two_cores()?;
    let cost = wrk::time(rig, &server, &Workload::plain())?;
    let mut readings = readings(Applications, "Two cores", &cost);
    if let Some(share) = server.busiest_share()? {
        let label = "Two cores: the busier process's share";
        readings.push(Table::Scale.reading(label, 100.0 * share, Unit::Percent));
    }
    Ok(readings)
}

pub fn load(
    rig: &Rig,
    server: Running,
    table: Table,
    name: &str,
    workload: &Workload,
) -> Result<Vec<Reading>> {
    Ok(readings(table, name, &wrk::time(rig, &server, workload)?))
}

pub fn readings(table: Table, name: &str, cost: &Cost) -> Vec<Reading> {
    vec![
        table.reading(format!("{name}: CPU per request"), cost.cpu_micros, Unit::Micros),
        table.reading(format!("{name}: requests"), cost.per_second, Unit::PerSecond),
    ]
}
