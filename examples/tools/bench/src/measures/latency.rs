//! Latency at a fixed rate, in an open loop.
//!
//! A client that waits for an answer before it asks again sends less while the server stalls, and
//! so records few of the slow requests that real users would have seen. Here every request has a
//! time at which it is due, and its clock starts then, even if no connection is free to send it.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::set_current_timer_slack;

use crate::client::{Client, IO_TIMEOUT};
use crate::contender::Contender;
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;
use crate::workload::{Reuse, Workload};
use crate::wrk::Background;

const CLIENTS: usize = 100;
/// The first requests do not count.
const WARM_UP: usize = 1_000;
const FLOOD_DEPTH: u64 = 1024;

const ALONE: Schedule = Schedule { interval: Duration::from_micros(50), samples: 30_000 };
/// Slower, so that the flood gets more of the load's core.
const FLOODED: Schedule = Schedule { interval: Duration::from_micros(100), samples: 10_000 };

struct Schedule {
    interval: Duration,
    samples: usize,
}

pub fn alone(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).start()?;
    Ok(vec![median("Latency", &sample(server.address, &ALONE)?)])
}

pub fn beside_a_flood(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).for_pipelining().start()?;
    let flood =
        Workload { connections: 1, reuse: Reuse::Pipelined(FLOOD_DEPTH), ..Workload::plain() };
    let flood = Background::start(rig, &server, &flood)?;
    let latency = median("Latency beside a flood", &sample(server.address, &FLOODED)?);
    let rate = Table::Latency.reading("The flood's requests", flood.finish()?, Unit::PerSecond);
    Ok(vec![latency, rate])
}

fn median(name: &str, sorted: &[u64]) -> Reading {
    let micros = sorted[sorted.len() / 2] as f64;
    Table::Latency.reading(format!("{name}: p50"), micros, Unit::Micros)
}

/// Latencies in microseconds, sorted.
fn sample(address: SocketAddr, schedule: &Schedule) -> Result<Vec<u64>> {
    let clients = (0..CLIENTS).map(|_| Client::established(address)).collect::<Result<_>>()?;
    // Linux would otherwise let each wait run 50 µs over, and that would count as latency.
    set_current_timer_slack(Some(NonZeroU64::MIN))?;
    let latencies = ask_on_time(clients, schedule.interval, WARM_UP + schedule.samples);
    set_current_timer_slack(None)?;
    let mut latencies = latencies?.split_off(WARM_UP);
    latencies.sort_unstable();
    Ok(latencies)
}

/// Latencies in microseconds, in the order of the answers.
fn ask_on_time(mut free: VecDeque<Client>, interval: Duration, count: usize) -> Result<Vec<u64>> {
    let (workload, start) = (Workload::plain(), Instant::now());
    let mut schedule = (0..count as u32).map(|number| start + interval * number).peekable();
    let (mut waiting, mut latencies) = (Vec::new(), Vec::with_capacity(count));
    while latencies.len() < count {
        while let Some(due) = schedule.next_if(|&due| due <= Instant::now() && !free.is_empty()) {
            let mut client = free.pop_front().context("no connection is free")?;
            client.send(&workload)?;
            waiting.push((client, due));
        }
        let next = schedule.peek().filter(|_| !free.is_empty());
        let patience = next.map_or(IO_TIMEOUT, |due| due.saturating_duration_since(Instant::now()));
        let answered = answered_within(patience, &waiting)?;
        ensure!(next.is_some() || !answered.is_empty(), "no answer within {IO_TIMEOUT:?}");
        for index in answered.into_iter().rev() {
            let (mut client, due) = waiting.swap_remove(index);
            client.receive(&workload)?;
            latencies.push(due.elapsed().as_micros() as u64);
            free.push_back(client);
        }
    }
    Ok(latencies)
}

/// Their indexes, in order. Not through mio, which rounds a wait up to a millisecond.
fn answered_within(patience: Duration, waiting: &[(Client, Instant)]) -> Result<Vec<usize>> {
    let sockets = waiting.iter().map(|(client, _)| PollFd::new(&client.stream, PollFlags::IN));
    let mut sockets = Vec::from_iter(sockets);
    poll(&mut sockets, Some(&patience.try_into()?))?;
    Ok((0..sockets.len()).filter(|&index| !sockets[index].revents().is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Write};
    use std::net::TcpListener;
    use std::thread;

    use process_rig::http::read_to_blank_line;

    use super::*;

    #[test]
    fn a_stall_counts_against_the_requests_that_were_due_during_it() {
        const STALL: Duration = Duration::from_millis(100);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Client::connect(listener.local_addr().unwrap()).unwrap();
        thread::spawn(move || {
            let (mut stream, mut stall) = (listener.accept().unwrap().0, STALL);
            while read_to_blank_line(&mut BufReader::new(&stream)).is_ok() {
                thread::sleep(std::mem::take(&mut stall));
                stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n").unwrap();
            }
        });
        // All ten are due in the stall's first tenth, and nine of them are answered at once.
        let latencies = ask_on_time([client].into(), STALL / 100, 10).unwrap();
        assert_eq!(latencies.len(), 10);
        assert!(latencies.iter().all(|&micros| micros >= 90_000), "{latencies:?}");
    }
}
