//! A request, how it is sent, and the answer that it must get.

/// The number of busy connections, unless a workload says otherwise.
pub const CONNECTIONS: u64 = 64;

/// With `Host`, eleven headers and about 600 bytes: what a browser sends to open a page.
const BROWSER_HEADERS: [&str; 10] = [
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) \
     Chrome/131.0.0.0 Safari/537.36",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
    "Accept-Language: en-GB,en;q=0.9",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Connection: keep-alive",
    "Referer: https://www.example.com/articles/how-servers-shut-down",
    "Cookie: session=7f3a9c1e5b2d48e6a0c4f8b1d3e5a7c9; theme=dark; consent=necessary; \
     last_seen=1767225600",
    "Upgrade-Insecure-Requests: 1",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
];

#[derive(Clone, Debug)]
pub struct Workload {
    pub path: String,
    /// Besides `Host` and `Content-Length`.
    pub headers: &'static [&'static str],
    /// A request with a body is a POST.
    pub body: Vec<u8>,
    pub answer: Vec<u8>,
    pub connections: u64,
    pub reuse: Reuse,
}

/// How a connection is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reuse {
    Never,
    KeepAlive,
    Pipelined(u64),
}

impl Workload {
    pub fn get(path: impl Into<String>, answer: impl Into<Vec<u8>>) -> Workload {
        Workload {
            path: path.into(),
            headers: &[],
            body: Vec::new(),
            answer: answer.into(),
            connections: CONNECTIONS,
            reuse: Reuse::KeepAlive,
        }
    }

    /// `GET /` on connections that stay open.
    pub fn plain() -> Workload {
        Workload::get("/", "ok\n")
    }

    pub fn from_a_browser() -> Workload {
        Workload { headers: &BROWSER_HEADERS, ..Workload::plain() }
    }

    pub fn one_per_connection() -> Workload {
        Workload { headers: &["Connection: close"], reuse: Reuse::Never, ..Workload::plain() }
    }

    /// The last of so many routes, which is the worst for a router that tries them in order.
    pub fn last_route(routes: usize) -> Workload {
        Workload::get(format!("/api/v1/resource{}/42", routes - 1), "ok\n")
    }

    pub fn slow(millis: u64) -> Workload {
        Workload::get(format!("/slow?ms={millis}"), "slow result\n")
    }

    pub fn method(&self) -> &'static str {
        if self.body.is_empty() { "GET" } else { "POST" }
    }

    /// The number of requests that one connection sends at a time.
    pub fn depth(&self) -> u64 {
        match self.reuse {
            Reuse::Pipelined(depth) => depth,
            Reuse::Never | Reuse::KeepAlive => 1,
        }
    }

    /// The request's bytes, the same for wrk as for the benchmark's own clients.
    pub fn request(&self) -> Vec<u8> {
        let mut head = format!("{} {} HTTP/1.1\r\nHost: localhost\r\n", self.method(), self.path);
        head.extend(self.headers.iter().flat_map(|&header| [header, "\r\n"]));
        if !self.body.is_empty() {
            head += &format!("Content-Length: {}\r\n", self.body.len());
        }
        [head.as_bytes(), b"\r\n", &self.body].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browsers_head_is_as_the_manual_says() {
        let bytes = Workload::from_a_browser().request();
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut request = httparse::Request::new(&mut headers);
        assert!(request.parse(&bytes).unwrap().is_complete());
        assert_eq!(request.headers.len(), 11);
        assert!((570..630).contains(&bytes.len()), "{}", bytes.len());
    }
}
