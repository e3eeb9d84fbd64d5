//! The headers of one part.

use super::parameters;
use crate::HttpError;
use crate::common::excerpt;
use crate::proto::syntax::{find_header, is_token};
use crate::proto::url;

/// The values of `Content-Transfer-Encoding` that leave the content as it is.
const PLAIN_ENCODINGS: [&str; 3] = ["7bit", "8bit", "binary"];

#[derive(Debug, Default)]
pub(super) struct PartHead {
    pub name: String,
    /// A part is a file if it has one, even an empty one.
    pub file_name: Option<String>,
}

impl PartHead {
    /// `number` counts the parts from 1, for errors.
    pub fn parse(lines: &[u8], number: usize) -> Result<PartHead, HttpError> {
        // Libraries that were made for mail fold long lines.
        let lines = String::from_utf8_lossy(lines).replace("\r\n ", " ").replace("\r\n\t", " ");
        let is_header =
            |line: &str| line.split_once(':').is_some_and(|it| is_token(it.0.as_bytes()));
        if !lines.lines().filter(|line| !line.is_empty()).all(is_header) {
            return Err(HttpError::new(400, format!("part {number} has a line that is no header")));
        }
        let header = |name| find_header(lines.as_bytes(), name).map(String::from_utf8_lossy);

        let encoding = header("content-transfer-encoding").unwrap_or("binary".into());
        if !PLAIN_ENCODINGS.iter().any(|plain| encoding.eq_ignore_ascii_case(plain)) {
            let encoding = excerpt(&encoding);
            let message =
                format!("part {number} cannot have Content-Transfer-Encoding {encoding:?}");
            return Err(HttpError::new(415, message));
        }
        let disposition = header("content-disposition").unwrap_or_default();
        let parameter = |name| parameters::find(&disposition, name);
        let name = parameter("name").map(unescape).ok_or_else(|| {
            HttpError::new(400, format!("part {number} has no Content-Disposition with a name"))
        })?;
        let file_name = parameter("filename*").and_then(decode_extended);
        let file_name = file_name.or_else(|| parameter("filename").map(unescape));
        Ok(PartHead { name, file_name })
    }

    pub fn unwanted_file(&self) -> HttpError {
        let name = excerpt(&self.name);
        HttpError::new(422, format!("the field {name:?} is a file, but only text is taken here"))
    }
}

/// HTML has browsers escape these three and no others, not even `%`.
fn unescape(name: String) -> String {
    name.replace("%22", "\"").replace("%0D", "\r").replace("%0A", "\n")
}

/// `UTF-8'en'na%C3%AFve.txt` (RFC 8187). Browsers never send it, but .NET does.
fn decode_extended(value: String) -> Option<String> {
    let (_charset, rest) = value.split_once('\'')?;
    let (_language, encoded) = rest.split_once('\'')?;
    Some(url::decode(encoded).into())
}
