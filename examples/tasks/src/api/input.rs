//! Reading and checking what a client sent. Each refusal names the field at fault.

use std::ops::RangeInclusive;

use lastcall::Request;
use serde::{Deserialize, Deserializer};

use super::answer::Problem;
use crate::db::tasks::{NewTask, Patch};

pub const KEY_HEADER: &str = "Idempotency-Key";
const MAX_KEY_BYTES: usize = 255;
const MAX_TITLE_CHARS: usize = 500;
const DEFAULT_PAGE_SIZE: i64 = 50;
const MAX_PAGE_SIZE: i64 = 200;
/// Some Windows tools put it before UTF-8.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    #[serde(default, deserialize_with = "not_null")]
    title: Option<String>,
    #[serde(default, deserialize_with = "not_null")]
    done: Option<bool>,
}

fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

pub fn new_task(req: &Request) -> Result<NewTask, Problem> {
    let Patch { title, done } = patch(req)?;
    let title = title.ok_or_else(|| Problem::in_field(422, "title", "is required"))?;
    Ok(NewTask { title, done: done.unwrap_or(false) })
}

pub fn patch(req: &Request) -> Result<Patch, Problem> {
    let Fields { title, done } = fields(req.body())?;
    Ok(Patch { title: title.map(checked_title).transpose()?, done })
}

fn fields(body: &[u8]) -> Result<Fields, Problem> {
    let body = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
    // serde would also fill a struct from an array.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::new(400, "the body must be a JSON object"));
    }
    let not_json = |error| Problem::new(400, format!("the body is not JSON: {error}"));
    let mut json = serde_json::Deserializer::from_slice(body);
    let fields = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        match (error.path().to_string(), error.into_inner()) {
            (_, error) if !error.is_data() => not_json(error),
            (path, error) if path == "." => Problem::new(422, error.to_string()),
            (path, error) => Problem::in_field(422, &path, error),
        }
    })?;
    json.end().map_err(not_json)?;
    Ok(fields)
}

fn checked_title(title: String) -> Result<String, Problem> {
    let fault = if title.trim().is_empty() {
        "must not be blank".into()
    } else if title.chars().count() > MAX_TITLE_CHARS {
        format!("must have at most {MAX_TITLE_CHARS} characters")
    } else if title.contains('\0') {
        "must not contain U+0000, which PostgreSQL cannot store".into()
    } else {
        return Ok(title);
    };
    Err(Problem::in_field(422, "title", fault))
}

pub fn id(req: &Request) -> Result<i64, Problem> {
    number("id", &req.param("id").unwrap_or_default(), 0..=i64::MAX)
}

pub struct Paging {
    pub after: i64,
    pub limit: i64,
}

pub fn paging(req: &Request) -> Result<Paging, Problem> {
    let read = |name, range| req.query(name).map(|text| number(name, &text, range)).transpose();
    Ok(Paging {
        after: read("after", 0..=i64::MAX)?.unwrap_or(0),
        limit: read("limit", 1..=MAX_PAGE_SIZE)?.unwrap_or(DEFAULT_PAGE_SIZE),
    })
}

fn number(name: &str, text: &str, range: RangeInclusive<i64>) -> Result<i64, Problem> {
    text.trim().parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        Problem::in_field(400, name, format!("must be a whole number from {least} to {most}"))
    })
}

/// The draft standard quotes the key and many clients do not. Both spell the same key.
pub fn idempotency_key(req: &Request) -> Result<Option<String>, Problem> {
    let mut values = req.headers().filter(|(name, _)| name.eq_ignore_ascii_case(KEY_HEADER));
    let Some((_, value)) = values.next() else { return Ok(None) };
    let refuse = |fault: String| Problem::in_field(400, KEY_HEADER, fault);
    if values.any(|(_, other)| other != value) {
        return Err(refuse("must be given once".into()));
    }
    let key = match value {
        // A structured field's string is also a JSON string.
        [b'"', ..] => serde_json::from_slice(value).ok(),
        bare => String::from_utf8(bare.to_vec()).ok(),
    };
    let is_valid = |key: &String| {
        (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|it| matches!(it, b' '..=b'~'))
    };
    key.filter(is_valid).map(Some).ok_or_else(|| {
        refuse(format!("must be 1 to {MAX_KEY_BYTES} printable ASCII characters, quoted or bare"))
    })
}
