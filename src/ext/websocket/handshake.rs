//! The opening handshake (RFC 6455, section 4.2).

use tungstenite::handshake::derive_accept_key;

use crate::proto::syntax::{ByteSet, list, list_has};
use crate::{HttpError, Request};

static BASE_64: ByteSet = ByteSet::alphanumeric_and(b"+/");

/// The value of `Sec-WebSocket-Accept`, or why the request gets none.
pub(super) fn accept_key(req: &Request) -> Result<String, HttpError> {
    let has = |name, member| values(req, name).any(|value| list_has(value, member));
    if req.method() != "GET" {
        return Err(HttpError::new(405, "a WebSocket opens with GET").header("Allow", "GET"));
    }
    if !has("upgrade", "websocket") {
        return Err(upgrade_required("this is a WebSocket, and needs Upgrade: websocket"));
    }
    if !has("connection", "upgrade") {
        return Err(HttpError::new(400, "a WebSocket needs Connection: Upgrade"));
    }
    if !has("sec-websocket-version", "13") {
        return Err(upgrade_required("Sec-WebSocket-Version must be 13"));
    }
    let mut keys = values(req, "sec-websocket-key");
    match (keys.next(), keys.next()) {
        (Some(key), None) if is_key(key) => Ok(derive_accept_key(key)),
        _ => Err(HttpError::new(
            400,
            "a WebSocket needs one Sec-WebSocket-Key, of 16 bytes in base64",
        )),
    }
}

/// Letter case counts here, as browsers refuse a name that they did not send.
pub(super) fn offers(req: &Request, protocol: &str) -> bool {
    values(req, "sec-websocket-protocol").flat_map(list).any(|name| name == protocol.as_bytes())
}

/// A list may be spread over several lines.
pub(super) fn values<'a>(req: &'a Request, name: &'static str) -> impl Iterator<Item = &'a [u8]> {
    req.headers().filter(move |(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn is_key(key: &[u8]) -> bool {
    key.strip_suffix(b"==").is_some_and(|digits| digits.len() == 22 && BASE_64.has_all(digits))
}

fn upgrade_required(why: &'static str) -> HttpError {
    HttpError::new(426, why).header("Upgrade", "websocket").header("Sec-WebSocket-Version", "13")
}
