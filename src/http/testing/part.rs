//! Forms with files, as a browser encodes them.

/// A field or a file for [`TestClient::post_multipart`](super::TestClient::post_multipart).
#[derive(Clone, Debug)]
pub struct TestPart {
    head: String,
    content: Vec<u8>,
}

impl TestPart {
    /// A text field.
    pub fn text(name: &str, value: &str) -> TestPart {
        TestPart { head: disposition(name), content: value.into() }
    }

    /// A file, of the type `application/octet-stream`.
    pub fn file(name: &str, file_name: &str, content: impl Into<Vec<u8>>) -> TestPart {
        let (start, file_name) = (disposition(name), quote(file_name));
        let head =
            format!("{start}; filename={file_name}\r\nContent-Type: application/octet-stream");
        TestPart { head, content: content.into() }
    }

    fn contains(&self, text: &str) -> bool {
        self.content.windows(text.len()).any(|window| window == text.as_bytes())
    }
}

fn disposition(name: &str) -> String {
    format!("Content-Disposition: form-data; name={}", quote(name))
}

/// HTML has browsers escape only these three.
fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A"))
}

/// The request's `Content-Type` and its body.
pub(super) fn encode(parts: &[TestPart]) -> (String, Vec<u8>) {
    let mut boundary = String::from("TestClientBoundary");
    while parts.iter().any(|part| part.contains(&boundary)) {
        boundary.push('x');
    }
    let mut body = Vec::new();
    for TestPart { head, content } in parts {
        body.extend_from_slice(format!("--{boundary}\r\n{head}\r\n\r\n").as_bytes());
        body.extend_from_slice(content);
        body.extend_from_slice(b"\r\n");
    }
    body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}
