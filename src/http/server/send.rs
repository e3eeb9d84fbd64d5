//! From the output buffer to the socket, and bodies that are produced as the client reads.

use std::io::{self, Read};
use std::rc::Rc;

use super::buffers::Output;
use super::connection::Download;
use super::visit::Visit;
use crate::http::reply::{FileBody, Producer, SMALL_BODY_BYTES};
use crate::http::socket::Socket;
use crate::http::stream::{Flow, Outflow};
use crate::proto::{BodyEncoding, CloseReason, LAST_CHUNK, Shutdown, State, frame_chunk};

/// A connection's share of one turn: so many writes, each of at most one piece of a body.
const WRITES_PER_TURN: usize = 4;
const BODY_PIECE_BYTES: u64 = 128 * 1024;
/// A piece that skips the output buffer costs no memory and one copy less, so it can be larger.
const DIRECT_PIECE_BYTES: u64 = 256 * 1024;

impl Download {
    /// How much is left, if the body goes to the socket without passing through the buffer.
    fn left_to_send_directly(&self, already: u64) -> Option<u64> {
        let BodyEncoding::Length(length) = self.encoding else { return None };
        let is_direct = matches!(
            self.producer,
            Producer::Static(_) | Producer::File(FileBody { is_direct: true, .. })
        );
        is_direct.then(|| length - already)
    }

    /// Writes the next piece of such a body. `None` means that the rest must be read instead.
    fn send_directly(&mut self, left: u64, socket: &mut Socket) -> Option<io::Result<usize>> {
        let most = left.min(DIRECT_PIECE_BYTES) as usize;
        match &mut self.producer {
            Producer::Static(rest) => {
                Some(socket.send(&rest[..most], &[]).inspect(|&count| *rest = &rest[count..]))
            }
            Producer::File(body) => send_file_piece(body, most, socket),
            _ => None,
        }
    }

    /// Adds the next piece of the body to `out`. Returns its size, and whether it is the last.
    fn produce(&mut self, already: u64, out: &mut Output) -> io::Result<(u64, bool)> {
        let left = match self.encoding {
            BodyEncoding::Length(length) => Some(length - already),
            _ => None,
        };
        let start = out.buffer.len();
        let most = left.unwrap_or(u64::MAX);
        let (size, has_ended) = match &mut self.producer {
            _ if most == 0 => (0, false),
            Producer::Reader(reader) => read_piece(reader, most, &mut out.buffer)?,
            Producer::File(body) => read_piece(body, most, &mut out.buffer)?,
            Producer::Static(rest) => read_piece(rest, most, &mut out.buffer)?,
            Producer::Pieces(pieces) => {
                pieces.next().map_or((0, true), |it| add_piece(it, most, out))
            }
            Producer::Pushed(outflow) => take_pushed(outflow, &mut out.buffer)?,
        };
        if has_ended && left.is_some() {
            return Err(io::Error::other("it ended before its Content-Length"));
        }
        if self.encoding == BodyEncoding::Chunked {
            frame_chunk(&mut out.buffer, start);
            out.buffer.extend_from_slice(if has_ended { LAST_CHUNK } else { &[] });
        }
        Ok((size, has_ended || left == Some(size)))
    }
}

fn send_file_piece(body: &mut FileBody, most: usize, to: &mut Socket) -> Option<io::Result<usize>> {
    match to.send_file(&body.file, body.offset, most) {
        Ok(count @ 1..) => {
            body.offset += count as u64;
            Some(Ok(count))
        }
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(Err(error)),
        // The system cannot do it, the file has shrunk, or the disk or the socket has failed.
        // A plain read and write either work, or tell which it was.
        _ => {
            body.is_direct = false;
            None
        }
    }
}

#[inline(never)]
fn read_piece(reader: &mut dyn Read, most: u64, out: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    let wanted = most.min(BODY_PIECE_BYTES);
    out.reserve(wanted as usize);
    let size = reader.take(wanted).read_to_end(out)? as u64;
    Ok((size, size < wanted))
}

fn take_pushed(outflow: &Outflow, out: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    let start = out.len();
    let flow = outflow.take(out);
    match out.len() - start {
        0 if flow == Flow::Cut => Err(io::Error::other("its writer gave up before the end")),
        size => Ok((size as u64, flow == Flow::Ended)),
    }
}

fn add_piece(piece: Rc<Vec<u8>>, most: u64, out: &mut Output) -> (u64, bool) {
    let size = most.min(piece.len() as u64) as usize;
    match size > SMALL_BODY_BYTES {
        true => out.end_with(piece, size),
        false => out.buffer.extend_from_slice(&piece[..size]),
    }
    (size as u64, false)
}

impl Visit<'_> {
    /// Writes until all is written, the socket is full, or this turn's share is used.
    #[inline(always)]
    pub fn send(&mut self) {
        for _ in 0..WRITES_PER_TURN {
            if !self.has_output_to_write() {
                return;
            }
            if self.work.download.is_some() && self.work.output.has_room(BODY_PIECE_BYTES as usize)
            {
                self.produce_body();
            }
            if self.state() == State::Closed {
                return;
            }
            if !self.work.output.is_empty() {
                self.write();
            }
            if self.work.output.is_empty() && self.work.download.is_none() {
                return self.all_written();
            }
        }
    }

    #[inline(always)]
    fn write(&mut self) {
        let result = self.work.output.write_to(&mut self.conn.socket);
        self.note_write(result);
    }

    #[inline(always)]
    fn note_write(&mut self, result: io::Result<usize>) {
        match result {
            Ok(count) => self.conn.protocol.wrote(count),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.conn.writable = false;
                let unacknowledged = self.conn.socket.unacknowledged();
                self.conn.protocol.write_blocked(unacknowledged, self.lp.moment());
            }
            Err(_) => self.close_now(CloseReason::SocketError),
        }
    }

    #[inline(never)]
    fn produce_body(&mut self) {
        self.collect_pushed_body();
        let state = self.state();
        let Some(download) = self.work.download.as_mut().filter(|_| state == State::Responding)
        else {
            return;
        };
        let (already, out) = (self.work.exchange.bytes, &mut self.work.output);
        if let Some(left) = download.left_to_send_directly(already) {
            return self.send_directly(left);
        }
        let (start, encoding) = (out.buffer.len(), download.encoding);
        match self.lp.protect(|_| download.produce(already, out)) {
            Some(Ok((size, is_last))) => {
                self.work.exchange.bytes += size;
                if is_last {
                    self.end_any_response(None);
                } else if matches!(&download.producer, Producer::Pushed(it) if !it.has_news()) {
                    self.conn.protocol.body_starved(self.lp.moment());
                }
            }
            failure => {
                out.buffer.truncate(start);
                self.body_failed(encoding, failure.and_then(Result::err));
            }
        }
    }

    fn send_directly(&mut self, left: u64) {
        // The head, and any earlier response, must go first.
        let download = self.work.download.as_mut().filter(|_| self.work.output.is_empty());
        let Some(result) = download.and_then(|it| it.send_directly(left, &mut self.conn.socket))
        else {
            return;
        };
        let sent = *result.as_ref().unwrap_or(&0) as u64;
        self.work.exchange.bytes += sent;
        self.note_write(result);
        if sent == left {
            self.end_any_response(None);
        }
    }

    fn body_failed(&mut self, encoding: BodyEncoding, error: Option<io::Error>) {
        if self.work.ticket.as_ref().is_some_and(|ticket| ticket.is_aborted()) {
            return self.cut_body(encoding, CloseReason::ClientLeft);
        }
        if let Some(error) = error {
            log::error!("{}: the response's body failed: {error}", self.work.exchange);
        }
        self.cut_body(encoding, CloseReason::BodyFailed);
    }

    /// Ends a body early, in a way that never looks complete.
    pub fn cut_body(&mut self, encoding: BodyEncoding, reason: CloseReason) {
        if encoding == BodyEncoding::UntilClose {
            self.conn.socket.reset_on_close();
            return self.close_now(reason);
        }
        // What came before is still sent. The missing bytes, or last chunk, then tell the story.
        self.conn.protocol.close_after(reason);
        self.end_any_response(Some(reason));
    }

    #[inline(always)]
    fn all_written(&mut self) {
        if self.state() == State::Responding {
            match self.work.upgrade {
                Some(_) => return self.finish_upgrade(),
                None => self.end_any_response(None),
            }
        }
        self.conn.protocol.all_written(self.lp.moment());
        if self.conn.protocol.is_done_reading() || self.conn.protocol.has_peer_finished() {
            self.close_if_done();
        } else if self.service.shutdown >= Shutdown::Draining {
            self.check_delivery();
        }
    }
}
