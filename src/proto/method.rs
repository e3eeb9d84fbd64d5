//! The method and the version, told apart once so that nothing later compares or copies their names.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Version {
    Http10,
    #[default]
    Http11,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
    Options,
    /// Any other token. Whoever needs its name keeps that too.
    #[default]
    Other,
}

impl Method {
    #[inline(always)]
    pub fn of(name: &str) -> Method {
        match name.as_bytes() {
            b"GET" => Method::Get,
            b"HEAD" => Method::Head,
            b"POST" => Method::Post,
            b"PUT" => Method::Put,
            b"PATCH" => Method::Patch,
            b"DELETE" => Method::Delete,
            b"OPTIONS" => Method::Options,
            _ => Method::Other,
        }
    }

    pub fn name(self) -> Option<&'static str> {
        ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"].get(self as usize).copied()
    }
}
