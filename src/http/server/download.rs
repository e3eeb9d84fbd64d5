//! A response's body that is not copied whole into the output, but follows as the client reads.

use std::io;

use super::state::{ActiveConnection, Download, Shared, Workspace};
use crate::http::response::{BodySource, Producer};
use crate::http::stream::OutgoingBody;
use crate::proto::{
    self, BodyEncoding, CloseReason, DrainStage, LAST_CHUNK, State, frame_chunk, push_chunk_size,
};
use crate::stream::Flow;
use crate::stream::OutputQueue;

/// The most that is produced for one write. It shrinks when the server is short of memory.
const BODY_PIECE_BYTES: usize = 128 * 1024;

impl Workspace {
    pub fn begin_download(&mut self, source: BodySource, encoding: BodyEncoding, shared: &Shared) {
        if let BodySource::Large(body) = source {
            self.record.bytes = body.bytes().len() as u64;
            self.output.end_with(body);
        } else if let BodySource::Produced { producer, domain, .. } = source {
            let _place = producer.may_last().then(|| shared.stream_places.clone());
            self.download = Some(Download { producer, encoding, domain, _place });
            self.pushed_body().filter(|_| shared.is_draining()).inspect(|it| it.tell_of_drain());
        }
    }

    /// Goes on with a pushed body if its writer has written or ended.
    pub fn collect_pushed_body(&self, protocol: &mut proto::Connection) {
        let Some(body) = self.pushed_body() else { return };
        if self.slot.as_ref().is_some_and(|slot| slot.has_panicked()) {
            body.cut();
        }
        if protocol.state() == State::Streaming && body.has_news() {
            protocol.body_supplied();
        }
    }
}

impl ActiveConnection<'_> {
    /// Adds the next piece of the body to the output, if that has room.
    #[cold]
    pub fn produce_body(&mut self) {
        let piece = self.shared.budget.share(BODY_PIECE_BYTES);
        // A piece may follow a head. Any later one waits until the output is empty, which is to say
        // under 1 byte, as it would only grow the buffer.
        let waiting_allowed = if self.work.record.bytes == 0 { piece } else { 1 };
        if !self.work.output.has_room(waiting_allowed) {
            return;
        }
        self.work.collect_pushed_body(&mut self.conn.protocol);
        let (state, has_unsent) = (self.state(), self.conn.has_unsent(self.work));
        let (State::Responding, Some(download)) = (state, &mut self.work.download) else { return };
        match &mut download.producer {
            // The head, and any earlier response, must go first.
            Producer::Pulled(body) if body.skips_output() && has_unsent => return,
            Producer::Pulled(body) if body.skips_output() => {
                let Ok(count) = body.send(&mut self.conn.transport) else { return };
                self.work.record.bytes += count.unwrap_or(0) as u64;
                return self.conn.note_write(count, self.lp.clock.cached());
            }
            _ => {}
        }
        let (already, out) = (self.work.record.bytes, &mut self.work.output);
        let start = out.buffer.len();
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
                self.body_failed(failure.and_then(Result::err));
            }
        }
    }

    fn body_failed(&mut self, error: Option<io::Error>) {
        if self.work.slot.as_ref().is_some_and(|slot| slot.is_aborted()) {
            return self.cut_body(CloseReason::ClientLeft);
        }
        if self.work.pushed_body().is_some_and(|body| body.is_interrupted.get()) {
            log::info!("ending {}: its client can resume", self.work.record);
            return self.cut_body(CloseReason::Shutdown);
        }
        let cause = error.map_or("its source panicked".into(), |error| error.to_string());
        let what = format!("{}: the response's body failed: {cause}", self.work.record);
        match self.shared.shutdown {
            DrainStage::NotBegun => log::error!("{what}"),
            _ => self.shared.outbox.report_cut(self.lp, what),
        }
        self.cut_body(CloseReason::BodyFailed);
    }

    /// Ends a body early, in a way that never looks complete.
    pub fn cut_body(&mut self, reason: CloseReason) {
        let Some(Download { encoding, .. }) = self.work.download else { return };
        self.conn.transport.mark_cut();
        if encoding == BodyEncoding::UntilClose {
            self.conn.transport.socket.reset_on_close();
            return self.close_now(reason);
        }
        // What came before is still sent. The missing bytes, or last chunk, then tell the story.
        self.conn.protocol.close_after(reason);
        self.end_response(Some(reason));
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
            Producer::Pulled(body) => body.pull(most, piece, out)?,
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

fn take_pushed(
    body: &OutgoingBody,
    encoding: BodyEncoding,
    out: &mut OutputQueue,
) -> io::Result<(u64, bool)> {
    let (start, is_chunked) = (out.buffer.len(), encoding == BodyEncoding::Chunked);
    let shared = body.take(&mut out.buffer);
    let size = out.buffer.len() - start;
    if is_chunked {
        frame_chunk(&mut out.buffer, start);
    }
    if let Some(shared) = shared {
        let shared_size = shared.bytes().len();
        if is_chunked {
            push_chunk_size(&mut out.buffer, shared_size);
            out.set_suffix(b"\r\n");
        }
        out.end_with(shared);
        return Ok(((size + shared_size) as u64, false));
    }
    match body.flow() {
        Flow::Aborted | Flow::Dropped if size == 0 => {
            return Err(io::Error::other("its writer gave up before the end"));
        }
        Flow::Ended if is_chunked => out.buffer.extend_from_slice(LAST_CHUNK),
        _ => {}
    }
    Ok((size as u64, body.flow() == Flow::Ended))
}
