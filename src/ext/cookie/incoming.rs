//! The `Cookie` header.

use std::borrow::Cow;
use std::str;

use crate::Request;
use crate::proto::url;

impl Request<'_> {
    /// The decoded value of the cookie called `name`, in exactly that letter case.
    ///
    /// If there are several, this is the first, which is the one with the longest `Path`.
    /// Another application's malformed cookie does not hide it.
    pub fn cookie(&self, name: &str) -> Option<Cow<'_, str>> {
        self.cookies().find(|(found, _)| *found == name).map(|(_, value)| value)
    }

    /// Every cookie's name and decoded value, from all of the `Cookie` headers.
    ///
    /// A browser also sends the cookies of other applications on the same host. So one that has no
    /// `=` or is not UTF-8 is left out, and does no harm to the rest.
    fn cookies(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let headers = self.headers().filter(|(name, _)| name.eq_ignore_ascii_case("cookie"));
        headers.flat_map(|(_, value)| value.split(|&byte| byte == b';')).filter_map(parse_pair)
    }
}

/// The name is never decoded, and loses only ASCII spaces. Otherwise `%5F_Host-id`, which anyone
/// may set, could pass for `__Host-id`, which a browser guards.
fn parse_pair(pair: &[u8]) -> Option<(&str, Cow<'_, str>)> {
    let (name, value) = str::from_utf8(pair).ok()?.split_once('=')?;
    let value = value.trim_ascii();
    let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    Some((name.trim_ascii(), url::decode(unquoted.unwrap_or(value))))
}
