//! A response header, as `--header` gives it.

/// The server decides these for each response, so one value for all would be ignored or wrong.
const SERVERS_OWN: [&str; 9] = [
    "Connection",
    "Content-Length",
    "Content-Range",
    "Content-Type",
    "Date",
    "ETag",
    "Last-Modified",
    "Transfer-Encoding",
    "Upgrade",
];

/// Reads `Name: value`. The error says what it would have accepted.
pub fn parse(line: &str) -> Result<(String, String), String> {
    let (name, value) = line.split_once(':').unwrap_or_default();
    let (name, value) = (name.trim(), value.trim());
    let is_in_name = |it: u8| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it);
    if name.is_empty() || !name.bytes().all(is_in_name) {
        return Err("a header such as 'X-Frame-Options: DENY'".into());
    }
    if value.bytes().any(|it| it.is_ascii_control() && it != b'\t') {
        return Err("a header with no control character in its value".into());
    }
    match SERVERS_OWN.iter().find(|own| own.eq_ignore_ascii_case(name)) {
        Some(own) => Err(format!("a header other than {own}, which the server sets itself")),
        None => Ok((name.into(), value.into())),
    }
}
