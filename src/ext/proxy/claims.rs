//! Request headers that an application believes because they come from its proxy.
//!
//! To the application every request comes from us, often over loopback, which many servers trust by
//! default. So a header that it would ignore from a stranger must not pass from one.

/// The proxy writes these itself, or says the same in another header.
const OURS: [&str; 5] =
    ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

/// A server that took another spelling for one of these would find a second request in the body.
const FRAMING: [&str; 2] = ["content-length", "transfer-encoding"];

/// Besides `X-Forwarded-*`. They give the path, user, address, host or scheme of a request.
const PROXIES_WORD: [&str; 13] = [
    "script-name",
    "path-info",
    "x-script-name",
    "remote-user",
    "x-remote-user",
    "remote-addr",
    "client-ip",
    "x-client-ip",
    "x-host",
    "x-scheme",
    "x-url-scheme",
    "x-https",
    "front-end-https",
];

/// Whose header of some name is passed on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PassesFrom {
    Anyone,
    TrustedProxy,
    Nobody,
}

pub(super) fn passes_from(name: &[u8]) -> PassesFrom {
    let is_among = |names: &[&str]| names.iter().any(|it| is_spelling_of(name, it));
    let start = name.get(.."x-forwarded-".len()).unwrap_or_default();
    if is_among(&OURS) || is_among(&FRAMING) {
        PassesFrom::Nobody
    } else if !is_among(&PROXIES_WORD) && !is_spelling_of(start, "x-forwarded-") {
        PassesFrom::Anyone
    } else if name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        PassesFrom::TrustedProxy
    } else {
        // A proxy that replaces its client's `Remote-User` lets `Remote_User` through.
        PassesFrom::Nobody
    }
}

/// CGI and WSGI cannot tell `_` from `-`, and PHP cannot tell `.` from either.
fn is_spelling_of(name: &[u8], usual: &str) -> bool {
    let plain =
        |byte: &u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'-' };
    name.len() == usual.len() && name.iter().map(plain).eq(usual.bytes())
}
