//! A response's body that is not copied whole into the output, but follows as the client reads.

use std::cell::RefCell;
use std::io::{self, Read};
use std::rc::Rc;

use super::state::{ActiveConnection, Download};
use crate::event_loop::AbortReason;
use crate::http::Ending;
use crate::http::response::{BodySource, Producer, Response, SMALL_BODY_BYTES};
use crate::http::stream::{Flow, OutgoingBody};
use crate::net::{LargeBody, OutputQueue};
use crate::proto::{
    BodyEncoding, CloseReason, DrainStage, LAST_CHUNK, Method, State, frame_chunk, push_chunk_size,
};

/// The most that is produced for one write. It shrinks when the server is short of memory.
const BODY_PIECE_BYTES: usize = 128 * 1024;
/// A piece that skips the output buffer costs no memory and one copy less, so it can be larger.
const DIRECT_PIECE_BYTES: u64 = 1024 * 1024;

impl ActiveConnection<'_> {
    /// Encodes the head of a response whose body is to come from `source`.
    #[cold]
    pub fn respond_from(
        &mut self,
        source: BodySource,
        response: &RefCell<Response>,
        ending: Ending,
    ) {
        if let BodySource::Upgrade(upgrade) = source {
            return self.begin_upgrade(response, upgrade);
        }
        if self.lacks_place_for(&source) {
            return self.refuse_stream(response);
        }
        // An earlier response that is still in the output could not be resumed with it.
        let is_resumable = self.work.record.head.method == Method::Get
            && !self.has_unsent()
            && response.borrow().is_resumable();
        self.conn.protocol.set_resumable(is_resumable);
        let encoding = self.encode(&response.borrow(), Some(&source), ending);
        if encoding == BodyEncoding::Omitted {
            // First, so that a writer hears that it is closed before the request ends.
            drop(source);
            return self.end_response(None);
        }
        self.begin_download(source, encoding);
    }

    fn begin_download(&mut self, source: BodySource, encoding: BodyEncoding) {
        match source {
            BodySource::Large(body) => {
                self.work.record.bytes = body.bytes().len() as u64;
                self.work.output.end_with(body);
            }
            BodySource::Produced { producer, domain, .. } => {
                let is_pushed = matches!(producer, Producer::Pushed(_));
                let _place = is_pushed.then(|| self.shared.stream_places.clone());
                self.work.download = Some(Download { producer, encoding, domain, _place });
                self.tell_stream_of_drain();
            }
            BodySource::Upgrade(_) => self.end_response(None),
        }
    }

    /// Adds the next piece of the body to the output, if that has room.
    #[cold]
    pub fn produce_body(&mut self) {
        let piece = self.shared.budget.share(BODY_PIECE_BYTES);
        // Behind a head, but not behind the last piece: that would only grow the buffer.
        let waiting_allowed = if self.work.record.bytes == 0 { piece } else { 1 };
        if !self.work.output.has_room(waiting_allowed) {
            return;
        }
        self.collect_pushed_body();
        if self.state() != State::Responding || self.send_file_directly() {
            return;
        }
        let Some(download) = &mut self.work.download else { return };
        let (already, out) = (self.work.record.bytes, &mut self.work.output);
        let (start, encoding) = (out.buffer.len(), download.encoding);
        let produced = self.lp.protect(|lp| {
            download.domain.enter(lp);
            download.produce(already, piece as u64, out)
        });
        match produced {
            Some(Ok((size, is_last))) => {
                self.work.record.bytes += size;
                if is_last {
                    self.end_response(None);
                } else if matches!(&download.producer, Producer::Pushed(it) if !it.has_news()) {
                    self.conn.protocol.body_starved(self.lp.clock.cached());
                }
            }
            failure => {
                out.buffer.truncate(start);
                self.body_failed(encoding, failure.and_then(Result::err));
            }
        }
    }

    /// Has the kernel send the next piece, and says whether this is a body that can go that way.
    fn send_file_directly(&mut self) -> bool {
        let has_unsent = self.has_unsent();
        let Some(Download { producer: Producer::File(body), .. }) = &mut self.work.download else {
            return false;
        };
        // The end is always copied, as that is where the file's version is checked. So a small file
        // goes in one write with its head.
        let most = body.len().saturating_sub(SMALL_BODY_BYTES as u64).min(DIRECT_PIECE_BYTES);
        if !body.uses_sendfile || most == 0 {
            return false;
        }
        // The head, and any earlier response, must go first.
        if has_unsent {
            return true;
        }
        match self.conn.transport.send_file(&body.file, body.left.start, most as usize) {
            // The system cannot do it, the file has shrunk, or the disk or the socket has failed.
            // A plain read and write either work, or tell which it was.
            Ok(Some(0)) | Err(_) => body.uses_sendfile = false,
            Ok(count) => {
                body.left.start += count.unwrap_or(0) as u64;
                self.work.record.bytes += count.unwrap_or(0) as u64;
                self.note_write(Ok(count));
            }
        }
        true
    }

    fn body_failed(&mut self, encoding: BodyEncoding, error: Option<io::Error>) {
        if self.work.slot.as_ref().is_some_and(|slot| slot.is_aborted()) {
            return self.cut_body(encoding, CloseReason::ClientLeft);
        }
        if self.work.pushed_body().is_some_and(|body| body.flow() == Flow::Interrupted) {
            log::info!("ending {}: its client can resume", self.work.record);
            return self.cut_body(encoding, CloseReason::Shutdown);
        }
        let cause = error.map_or("its source panicked".into(), |error| error.to_string());
        let what = format!("{}: the response's body failed: {cause}", self.work.record);
        match self.shared.shutdown {
            DrainStage::NotBegun => log::error!("{what}"),
            _ => self.shared.outbox.report_cut(self.lp, what),
        }
        self.cut_body(encoding, CloseReason::BodyFailed);
    }

    /// Ends a body early, in a way that never looks complete.
    pub fn cut_body(&mut self, encoding: BodyEncoding, reason: CloseReason) {
        self.conn.transport.mark_cut();
        if encoding == BodyEncoding::UntilClose {
            self.conn.transport.socket.reset_on_close();
            return self.close_now(reason);
        }
        // What came before is still sent. The missing bytes, or last chunk, then tell the story.
        self.conn.protocol.close_after(reason);
        self.end_response(Some(reason));
    }

    /// Goes on with a pushed body if its writer has written or ended.
    pub fn collect_pushed_body(&mut self) {
        if self.work.slot.as_ref().is_some_and(|slot| slot.has_panicked()) {
            self.work.pushed_body().inspect(|body| body.cut());
        }
        if self.state() == State::Streaming
            && self.work.pushed_body().is_some_and(|it| it.has_news())
        {
            self.conn.protocol.body_supplied();
        }
    }

    pub fn tell_stream_of_drain(&mut self) {
        if self.shared.is_draining() {
            self.work.pushed_body().inspect(|pushed_body| pushed_body.tell_of_drain());
        }
    }

    /// The response is over, one way or another. So is whatever the handler had open.
    #[inline(always)]
    pub fn end_streams(&mut self, reason: AbortReason) {
        self.work.download = None;
        self.abandon_body_of_answered_request();
        if let Some(slot) = self.work.slot.take() {
            self.stop_waiting_for(&slot, reason);
        }
    }

    /// A streamed request has gone wrong after its response began, when it is too late to refuse.
    pub fn cut_response(&mut self, reason: CloseReason) {
        if let Some(Download { encoding, .. }) = self.work.download {
            self.cut_body(encoding, reason);
        }
    }
}

impl Download {
    /// Adds the next piece of the body to `out`. Returns its size, and whether it is the last.
    fn produce(
        &mut self,
        already: u64,
        piece: u64,
        out: &mut OutputQueue,
    ) -> io::Result<(u64, bool)> {
        let left = match self.encoding {
            BodyEncoding::Length(length) => Some(length - already),
            _ => None,
        };
        let start = out.buffer.len();
        let most = left.unwrap_or(u64::MAX);
        let (size, has_ended) = match &mut self.producer {
            _ if most == 0 => (0, false),
            Producer::Reader(reader) => read_piece(reader, most.min(piece), &mut out.buffer)?,
            Producer::File(body) => (body.read_piece(piece, &mut out.buffer)?, false),
            Producer::Pieces(pieces) => {
                pieces.next().map_or((0, true), |it| add_piece(it, most, piece, out))
            }
            Producer::Pushed(body) => return take_pushed(body, self.encoding, out),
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

fn read_piece(reader: &mut dyn Read, most: u64, out: &mut Vec<u8>) -> io::Result<(u64, bool)> {
    // With a chunk's framing, so that the buffer does not double for a few bytes.
    const FRAMING_BYTES: usize = 32;
    out.reserve_exact(most as usize + FRAMING_BYTES);
    let size = reader.take(most).read_to_end(out)? as u64;
    Ok((size, size < most))
}

fn take_pushed(
    body: &OutgoingBody,
    encoding: BodyEncoding,
    out: &mut OutputQueue,
) -> io::Result<(u64, bool)> {
    let (start, is_chunked) = (out.buffer.len(), encoding == BodyEncoding::Chunked);
    body.take_copied(&mut out.buffer);
    let size = out.buffer.len() - start;
    if is_chunked {
        frame_chunk(&mut out.buffer, start);
    }
    if let Some(shared) = body.take_shared() {
        let shared_size = shared.bytes().len();
        if is_chunked {
            push_chunk_size(&mut out.buffer, shared_size);
            out.set_suffix(b"\r\n");
        }
        out.end_with(shared);
        return Ok(((size + shared_size) as u64, false));
    }
    match body.flow() {
        Flow::Cut | Flow::Interrupted if size == 0 => {
            return Err(io::Error::other("its writer gave up before the end"));
        }
        Flow::Ended if is_chunked => out.buffer.extend_from_slice(LAST_CHUNK),
        _ => {}
    }
    Ok((size as u64, body.flow() == Flow::Ended))
}

/// `piece` is copied if it is small, and there is `room`.
fn add_piece(piece: Rc<Vec<u8>>, most: u64, room: u64, out: &mut OutputQueue) -> (u64, bool) {
    let size = most.min(piece.len() as u64) as usize;
    match size > SMALL_BODY_BYTES.min(room as usize) {
        true => out.end_with(LargeBody::Shared(piece, size)),
        false => out.buffer.extend_from_slice(&piece[..size]),
    }
    (size as u64, false)
}
