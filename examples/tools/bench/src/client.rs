//! A blocking client, for what wrk cannot do, such as holding connections open and idle.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use process_rig::http::{self, Response};

use crate::workload::{Reuse, Workload};

pub const IO_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub struct Client<Stream = TcpStream> {
    pub stream: Stream,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Client> {
        Ok(Client { stream: http::connect(address, IO_TIMEOUT)? })
    }

    /// Connects and makes one request, so that the server has accepted the connection and used it.
    pub fn established(address: SocketAddr) -> Result<Client> {
        let mut client = Client::connect(address)?;
        client.exchange(&Workload::plain())?;
        Ok(client)
    }

    /// Whether the server has neither sent anything nor closed the connection.
    pub fn is_silent(&self) -> Result<bool> {
        self.stream.set_nonblocking(true)?;
        let peeked = self.stream.peek(&mut [0]);
        self.stream.set_nonblocking(false)?;
        Ok(peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
    }
}

impl<Stream: Read + Write> Client<Stream> {
    /// Sends the request and checks its answer. Returns the response's size, head included.
    pub fn exchange(&mut self, workload: &Workload) -> Result<u64> {
        self.send(workload)?;
        self.receive(workload)
    }

    pub fn send(&mut self, workload: &Workload) -> Result<()> {
        Ok(self.stream.write_all(&workload.request())?)
    }

    pub fn receive(&mut self, workload: &Workload) -> Result<u64> {
        read_answer(BufReader::new(&mut self.stream), workload)
            .with_context(|| format!("{} {}", workload.method(), workload.path))
    }
}

fn read_answer(mut input: impl BufRead, workload: &Workload) -> Result<u64> {
    let response = Response::read_head(&mut input).context("the response has no whole head")?;
    let has =
        |name, value: &str| response.header(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
    let expected = &workload.answer;
    ensure!(
        response.status == 200 && has("content-length", &expected.len().to_string()),
        "expected 200 with {} bytes, but got:\n{}",
        expected.len(),
        String::from_utf8_lossy(&response.head)
    );
    // wrk goes by this header. Without it, it would go on using the connection.
    let closes = has("connection", "close");
    ensure!(closes == (workload.reuse == Reuse::Never), "the Connection header is wrong");
    let response = response.read_body(&mut input).context("the body is cut short")?;
    ensure!(response.body == *expected, "the body is wrong");
    Ok((response.head.len() + response.body.len()) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";

    #[test]
    fn the_right_answer_gives_its_size() {
        assert_eq!(read_answer(GOOD.as_bytes(), &Workload::plain()).unwrap(), GOOD.len() as u64);
    }

    #[test]
    fn any_other_answer_is_an_error() {
        for (from, to, cause) in [
            ("200", "503", "expected 200"),
            (": 3", ": 4", "with 3 bytes"),
            ("ok\n", "no\n", "wrong"),
            ("OK", "OK\r\nConnection: close", "Connection header"),
            ("ok\n", "o", "cut short"),
            ("\r\n\r\nok\n", "", "no whole head"),
        ] {
            let error =
                read_answer(GOOD.replace(from, to).as_bytes(), &Workload::plain()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
