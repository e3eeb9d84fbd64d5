//! Twice the load that the server can serve, with load shedding off and on.
//!
//! wrk waits for an answer before it asks again, so it slows down with the server and cannot
//! overload it. Here each request leaves on time, on a thread and a connection of its own.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use crate::client::IO_TIMEOUT;
use crate::contender::Contender;
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;

const WORK: Duration = Duration::from_millis(4);
const REQUESTS: u32 = 1_000;
const SHED_DELAY_MS: u64 = 50;

pub fn at_twice_the_load(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for (setting, shedding) in [(0, "off"), (SHED_DELAY_MS, "on")] {
        let server = rig
            .launch(contender)
            .env("LASTCALL_FAULTS", 1)
            .env("SHED_DELAY_MS", setting)
            .start()?;
        let served = served_latencies(server.address)?;
        // They are too few for a p99.
        let slowest = *served.iter().max().context("no request was served")? as f64 / 1e3;
        let name = format!("Overload, shedding {shedding}");
        readings.push(Table::Latency.reading(
            format!("{name}: slowest served"),
            slowest,
            Unit::Millis,
        ));
        let count = served.len() as f64;
        readings.push(Table::Latency.reading(
            format!("{name}: served of 1,000"),
            count,
            Unit::Count,
        ));
    }
    Ok(readings)
}

/// In microseconds from when each request was due.
fn served_latencies(address: SocketAddr) -> Result<Vec<u64>> {
    let start = Instant::now();
    let ask_on_time = |number| {
        let due = start + WORK / 2 * number;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        thread::spawn(move || Ok(is_served(address)?.then(|| due.elapsed().as_micros() as u64)))
    };
    let clients: Vec<thread::JoinHandle<Result<_>>> = (0..REQUESTS).map(ask_on_time).collect();
    let mut served = Vec::new();
    for client in clients {
        served.extend(client.join().map_err(|_| anyhow!("a client panicked"))??);
    }
    Ok(served)
}

fn is_served(address: SocketAddr) -> Result<bool> {
    let mut stream = TcpStream::connect_timeout(&address, IO_TIMEOUT)?;
    stream.set_read_timeout(Some(IO_TIMEOUT))?;
    let ms = WORK.as_millis();
    let request = format!("GET /block?ms={ms} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    match response.split(' ').nth(1) {
        Some("200") => Ok(true),
        Some("503") => Ok(false),
        _ => bail!("expected 200 or 503, but got:\n{response}"),
    }
}
