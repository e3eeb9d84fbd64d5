//! A client's side of the wire, written out so that the tests can also get it wrong.

use std::io::Read;

pub const MORE: u8 = 0x00;
pub const LAST: u8 = 0x80;
pub const FIRST_TEXT: u8 = 0x01;
pub const TEXT: u8 = 0x81;
pub const BINARY: u8 = 0x82;
pub const CLOSE: u8 = 0x88;
pub const PING: u8 = 0x89;
pub const PONG: u8 = 0x8a;

/// With the key of RFC 6455's example.
pub fn opening(target: &str) -> String {
    format!(
        "GET {target} HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
    )
}

pub fn frame(kind: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    const MASK: [u8; 4] = [1, 2, 3, 4];
    let payload = payload.as_ref();
    let mut bytes = match payload.len() {
        length @ ..126 => vec![kind, 0x80 | length as u8],
        length => [&[kind, 0xff][..], &(length as u64).to_be_bytes()].concat(),
    };
    bytes.extend(MASK);
    bytes.extend(payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

pub fn close(code: u16, reason: &str) -> Vec<u8> {
    frame(CLOSE, [&code.to_be_bytes(), reason.as_bytes()].concat())
}

pub fn read_frame(from: &mut impl Read) -> (u8, Vec<u8>) {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        from.read_exact(&mut bytes).expect("a whole frame");
        bytes
    };
    let number = |bytes: Vec<u8>| bytes.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
    let head = take(2);
    let length = match head[1] {
        126 => number(take(2)),
        127 => number(take(8)),
        length => length.into(),
    };
    (head[0], take(length))
}

#[track_caller]
pub fn expect_frame(from: &mut impl Read, kind: u8, payload: impl AsRef<[u8]>) {
    assert_eq!(read_frame(from), (kind, payload.as_ref().to_vec()));
}

/// Returns the reason.
#[track_caller]
pub fn expect_close(from: &mut impl Read, code: u16) -> String {
    let (kind, payload) = read_frame(from);
    assert_eq!((kind, &payload[..2]), (CLOSE, &code.to_be_bytes()[..]));
    String::from_utf8(payload[2..].to_vec()).expect("a reason in UTF-8")
}
