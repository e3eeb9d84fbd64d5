//! `application/x-www-form-urlencoded`: a query string in a body.

use std::str;

use super::fields::{Form, not_utf8, too_many};
use crate::HttpError;
use crate::proto::url::unescape;

pub(super) fn parse(body: &[u8], max_fields: usize) -> Result<Form, HttpError> {
    let mut form = Form::default();
    let pairs = body.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty());
    for (count, pair) in pairs.enumerate() {
        if count == max_fields {
            return Err(too_many(max_fields));
        }
        let pair =
            str::from_utf8(pair).map_err(|_| not_utf8(split(&String::from_utf8_lossy(pair)).0))?;
        let (name, value) = split(pair);
        form.push(decode(name), decode(value))?;
    }
    Ok(form)
}

fn split(pair: &str) -> (&str, &str) {
    pair.split_once('=').unwrap_or((pair, ""))
}

fn decode(text: &str) -> Vec<u8> {
    unescape(&text.replace('+', " ")).collect()
}
