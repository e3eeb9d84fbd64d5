//! A request, how it is sent, and the answer that it must get.

/// The number of busy connections, unless a workload says otherwise.
pub const CONNECTIONS: u64 = 64;

#[derive(Clone, Debug)]
pub struct Workload {
    pub path: String,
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

    pub fn header(&self) -> Option<&'static str> {
        (self.reuse == Reuse::Never).then_some("Connection: close")
    }
}
