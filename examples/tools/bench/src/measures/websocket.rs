//! WebSocket messages, sent and echoed.

use std::net::TcpStream;

use anyhow::{Result, ensure};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{Message, WebSocket};

use super::throughput::readings;
use crate::client::Client;
use crate::contender::{Contender, Edition};
use crate::results::{Reading, Table};
use crate::rig::Rig;
use crate::server::Running;
use crate::workload::CONNECTIONS;

const MESSAGE_BYTES: usize = 64;
/// tungstenite clears its whole buffer for each read, so its default would slow the client down.
const READ_BUFFER_BYTES: usize = 1024;

pub fn echo(rig: &Rig, contender: Contender) -> Result<Vec<Reading>> {
    let server = rig.launch(contender).edition(Edition::Extended).start()?;
    let mut sockets: Vec<_> = (0..CONNECTIONS).map(|_| connect(&server)).collect::<Result<_>>()?;
    let message = Message::text("x".repeat(MESSAGE_BYTES));
    sockets.iter_mut().try_for_each(|socket| socket.send(message.clone()))?;
    // Each echo is followed at once by the next message, as wrk follows an answer with a request.
    let cost = server.repeat(CONNECTIONS, || {
        sockets.iter_mut().try_for_each(|socket| {
            let echo = socket.read()?;
            ensure!(echo == message, "the echo is wrong: {echo:?}");
            Ok(socket.send(echo)?)
        })
    })?;
    Ok(readings(Table::Applications, "WebSocket echo", &cost))
}

fn connect(server: &Running) -> Result<WebSocket<TcpStream>> {
    let url = format!("ws://{}/ws", server.address);
    let stream = Client::connect(server.address)?.stream;
    let config = WebSocketConfig::default().read_buffer_size(READ_BUFFER_BYTES);
    Ok(tungstenite::client::client_with_config(url, stream, Some(config))?.0)
}
