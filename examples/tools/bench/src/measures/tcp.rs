//! Bytes sent over plain TCP, and echoed.

use std::io::{Read, Write};

use anyhow::{Result, ensure};

use super::scale::{Crowd, Size};
use super::throughput::readings;
use crate::client::Client;
use crate::contender::{Contender, Edition};
use crate::results::{Reading, Table, Unit};
use crate::rig::Rig;
use crate::workload::CONNECTIONS;

const MESSAGE: [u8; 64] = [b'x'; 64];
const CROWD: Size = Size { count: 5_000, name: "5,000" };

pub fn echo(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).edition(Edition::Echo).start_unprobed()?;
    let clients = (0..CONNECTIONS).map(|_| Client::connect(server.address));
    let mut clients: Vec<_> = clients.collect::<Result<_>>()?;
    clients.iter_mut().try_for_each(send)?;
    // Each echo is followed at once by the next message, as wrk follows an answer with a request.
    let cost = server.repeat(CONNECTIONS, || {
        clients.iter_mut().try_for_each(|client| receive(client).and_then(|()| send(client)))
    })?;
    Ok(readings(Table::Applications, "TCP echo", &cost))
}

/// Each connection has had one echo, so the server has accepted it and used its buffer.
pub fn memory(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    CROWD.check_descriptors()?;
    let mut crowd = Crowd::around(rig.launch(contender).edition(Edition::Echo).start_unprobed()?);
    let mut data_bytes_with_more = |count| {
        for _ in 0..count {
            let mut client = Client::connect(crowd.server.address)?;
            send(&mut client)?;
            receive(&mut client)?;
            crowd.clients.push(client);
        }
        crowd.data_bytes()
    };
    // The first pays for what all of them share.
    let (idle, crowded) = (data_bytes_with_more(1)?, data_bytes_with_more(CROWD.count)?);
    let label = format!("Memory per TCP connection, at {}", CROWD.name);
    Ok(vec![Table::Footprint.reading(label, (crowded - idle) / CROWD.count as f64, Unit::Bytes)])
}

fn send(client: &mut Client) -> Result<()> {
    Ok(client.stream.write_all(&MESSAGE)?)
}

fn receive(client: &mut Client) -> Result<()> {
    let mut echo = [0; MESSAGE.len()];
    client.stream.read_exact(&mut echo)?;
    ensure!(echo == MESSAGE, "the echo is wrong: {}", echo.escape_ascii());
    Ok(())
}
