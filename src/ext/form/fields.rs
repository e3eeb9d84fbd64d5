//! A form's text fields, however they were sent.

use std::fmt::{self, Display};
use std::str::{self, FromStr};

use crate::HttpError;
use crate::common::excerpt;
use crate::proto::url::unescape;

/// The text fields of a form, decoded, in the order that they came in.
///
/// A name may come more than once. [`get_all`](Self::get_all) has every value, and the other
/// methods take the first.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Form(Vec<(String, String)>);

impl Form {
    /// The value of a field that may be absent, as a checkbox is when it is not ticked.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_all(name).next()
    }

    /// Every value under `name`, as from a `<select multiple>`.
    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.iter().filter(move |(found, _)| *found == name).map(|(_, value)| value)
    }

    /// The value of a field that must be filled in, like an `<input required>`.
    ///
    /// # Errors
    /// A 422 that names the field, if it is absent or empty.
    pub fn require(&self, name: &str) -> Result<&str, HttpError> {
        self.get(name).filter(|value| !value.is_empty()).ok_or_else(|| missing(name))
    }

    /// A field as a number, an address or another type. Spaces around it are ignored.
    ///
    /// # Errors
    /// A 422 that names the field, if it is absent or blank, or is not a `T`.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, HttpError> {
        self.parse_optional(name)?.ok_or_else(|| missing(name))
    }

    /// Like [`parse`](Self::parse), but a field that is absent or blank is `None`.
    pub fn parse_optional<T: FromStr<Err: Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>, HttpError> {
        let Some(text) = self.get(name).map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let refuse =
            |why| HttpError::new(422, format!("{name} cannot be {:?}: {why}", excerpt(text)));
        text.parse().map(Some).map_err(refuse)
    }

    /// Every field's name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Reads `application/x-www-form-urlencoded`: a query string in a body.
    pub(super) fn from_urlencoded(body: &[u8], max_fields: usize) -> Result<Form, HttpError> {
        let decode = |text: &str| unescape(&text.replace('+', " ")).collect();
        let mut form = Form::default();
        for pair in body.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
            if form.0.len() == max_fields {
                return Err(too_many(max_fields));
            }
            let text = String::from_utf8_lossy(pair);
            let (name, value) = text.split_once('=').unwrap_or((&text, ""));
            str::from_utf8(pair).map_err(|_| not_utf8(name))?;
            form.push(decode(name), decode(value))?;
        }
        Ok(form)
    }

    /// Text that is not UTF-8 is refused and not mended, which would change a password, say.
    pub(super) fn push(&mut self, name: Vec<u8>, value: Vec<u8>) -> Result<(), HttpError> {
        let name = String::from_utf8(name)
            .map_err(|error| not_utf8(&String::from_utf8_lossy(error.as_bytes())))?;
        let value = String::from_utf8(value).map_err(|_| not_utf8(&name))?;
        self.0.push((name, value));
        Ok(())
    }
}

/// Without the values, as one may be a password.
impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Form").field(&Vec::from_iter(self.iter().map(|(name, _)| name))).finish()
    }
}

fn missing(name: &str) -> HttpError {
    HttpError::new(422, format!("{name} is required"))
}

fn not_utf8(name: &str) -> HttpError {
    HttpError::new(400, format!("the field {:?} is not UTF-8", excerpt(name)))
}

pub(super) fn too_many(max_fields: usize) -> HttpError {
    HttpError::new(413, format!("the form has more than {max_fields} fields"))
}
