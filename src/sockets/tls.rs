//! TLS between a transport and its socket, by rustls.

use std::io::{self, BufRead, ErrorKind, IoSlice, Read, Write};

use super::socket::Socket;
use super::tls_records::{LastWrites, RecordCounter};
use super::until_empty::UntilEmpty;

/// The most that one record carries. No more is encrypted until the socket has taken it.
const RECORD_BYTES: usize = 16 * 1024;

/// What a handshake counts for besides its messages: rustls's keys, hashes and read buffer.
const HANDSHAKE_STATE_BYTES: usize = 12 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    Open,
    /// What has been sent is not whole, so it must not end with `close_notify`.
    Cut,
    /// FIN follows the last record.
    Finishing,
    Finished,
}

/// Each method gives `WouldBlock` when it needs more from the socket.
pub(super) struct Tls {
    pub session: rustls::Connection,
    incoming: RecordCounter,
    /// Decrypted, and not yet read.
    unread: usize,
    /// Encrypted, and not yet taken by the socket.
    unsent: usize,
    last_writes: LastWrites,
    sending: Sending,
}

impl Tls {
    pub fn new(mut session: rustls::Connection) -> Tls {
        session.set_buffer_limit(Some(RECORD_BYTES));
        let (incoming, last_writes) = Default::default();
        Tls { session, incoming, unread: 0, unsent: 0, last_writes, sending: Sending::Open }
    }

    /// How much has come from the socket, ever.
    pub fn received(&self) -> u64 {
        self.incoming.total()
    }

    /// Input that has left the socket and has not been read. Part of a record cannot be, yet.
    pub fn unread(&self) -> usize {
        self.unread + self.incoming.unfinished()
    }

    pub fn unsent(&self) -> usize {
        self.unsent
    }

    pub fn held_bytes(&self) -> usize {
        match self.session.is_handshaking() {
            true => HANDSHAKE_STATE_BYTES + self.received() as usize + self.unsent,
            false => self.unread() + self.unsent,
        }
    }

    /// How many of the bytes that were written lie in the last `encrypted` that the socket took,
    /// or have not reached it. As in the kernel's count, a FIN is a byte, even one that is only due.
    pub fn undelivered(&self, encrypted: usize) -> usize {
        let sent_fin = usize::from(self.sending == Sending::Finished).min(encrypted);
        let fin = sent_fin + usize::from(self.sending == Sending::Finishing);
        self.last_writes.plain_bytes_in_last(encrypted - sent_fin + self.unsent) + fin
    }
}

/// Reading.
impl Tls {
    /// Takes the handshake as far as it will go. It fails once the peer has sent `most` bytes.
    pub fn shake_hands(&mut self, socket: &mut Socket, most: u64) -> io::Result<()> {
        loop {
            self.flush_for_now(socket)?;
            if !self.session.is_handshaking() {
                return Ok(());
            } else if self.received() >= most {
                return Err(io::Error::other(format!("the handshake is over {most} bytes")));
            } else if self.decrypt_more(socket)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// One read of `from`, which is the socket or what was read from it before TLS began.
    pub fn decrypt_more(&mut self, from: &mut dyn Read) -> io::Result<usize> {
        let count = self.session.read_tls(&mut self.incoming.counting(from))?;
        self.process().map(|()| count)
    }

    fn process(&mut self) -> io::Result<()> {
        let state = self.session.process_new_packets();
        let state = state.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        (self.unread, self.unsent) = (state.plaintext_bytes_to_read(), state.tls_bytes_to_write());
        Ok(())
    }

    /// Gives `take` the next bytes, at most `most`, and returns how many. Zero is the end.
    ///
    /// `rustls::Stream` would not do: it reads nothing while a write is blocked, and a server may
    /// refuse an upload without reading it.
    pub fn read(
        &mut self,
        from: &mut UntilEmpty,
        most: usize,
        take: impl FnOnce(&[u8]),
    ) -> io::Result<usize> {
        // A request says where it ends, and many clients just hang up. But a response may end with
        // its connection, and anyone on the path could have forged an end with no `close_notify`.
        let may_hang_up = matches!(self.session, rustls::Connection::Server(_));
        loop {
            let mut reader = self.session.reader();
            match reader.fill_buf() {
                Ok(bytes) => {
                    let count = bytes.len().min(most);
                    take(&bytes[..count]);
                    if count > 0 {
                        reader.consume(count);
                        self.unread = self.unread.saturating_sub(count);
                    }
                    return Ok(count);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) if may_hang_up => return Ok(0),
                Err(error) => return Err(error),
            }
            // Gives an earlier error again, if its caller had bytes to return first.
            self.process()?;
            match self.decrypt_more(from) {
                // The alert that says why. At worst the peer does not learn it.
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    let _ = self.flush(from.socket);
                    return Err(error);
                }
                result => _ = result?,
            }
        }
    }
}

/// Writing.
impl Tls {
    /// Takes one record's worth, but only once the socket has all that came before.
    pub fn write(&mut self, socket: &mut Socket, pieces: &[IoSlice]) -> io::Result<usize> {
        if matches!(self.sending, Sending::Finishing | Sending::Finished) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        self.flush(socket)?;
        let count = self.session.writer().write_vectored(pieces)?;
        self.process()?;
        self.last_writes.push(count, self.unsent);
        // The bytes are taken whatever this says, and the next flush will say it again.
        let _ = self.flush(socket);
        Ok(count)
    }

    pub fn flush(&mut self, socket: &mut Socket) -> io::Result<()> {
        while self.session.wants_write() {
            self.unsent = self.unsent.saturating_sub(self.session.write_tls(socket)?);
        }
        if self.sending == Sending::Finishing {
            self.sending = Sending::Finished;
            socket.send_fin()?;
        }
        Ok(())
    }

    fn flush_for_now(&mut self, socket: &mut Socket) -> io::Result<()> {
        match self.flush(socket) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            result => result,
        }
    }

    pub fn mark_cut(&mut self) {
        self.sending = Sending::Cut;
    }

    /// Sends `close_notify` and then FIN. If the socket is full, a later flush does.
    pub fn finish(&mut self, socket: &mut Socket) -> io::Result<()> {
        if self.sending == Sending::Open && !self.session.is_handshaking() {
            let before = self.unsent;
            self.session.send_close_notify();
            self.process()?;
            self.last_writes.push(0, self.unsent.saturating_sub(before));
        }
        if self.sending != Sending::Finished {
            self.sending = Sending::Finishing;
        }
        self.flush_for_now(socket)
    }
}

/// What a TLS handshake has settled. It is in [`Request::connection`](crate::Request::connection)
/// for every request that came over TLS, and for no other.
#[derive(Clone, Debug)]
pub struct Session {
    pub(crate) client_certificate: Option<rustls::pki_types::CertificateDer<'static>>,
}

impl Session {
    pub(super) fn of(connection: &rustls::Connection) -> Session {
        let chain = connection.peer_certificates().unwrap_or_default();
        Session { client_certificate: chain.first().cloned() }
    }
}
