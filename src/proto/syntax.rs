//! The small pieces of grammar that heads are made of (RFC 9110, section 5).

/// A set of bytes with a one-load membership test.
pub(crate) struct ByteSet([bool; 256]);

impl ByteSet {
    pub const fn alphanumeric_and(others: &[u8]) -> ByteSet {
        let mut members = [false; 256];
        let mut at = 0;
        while at < 256 {
            members[at] = (at as u8).is_ascii_alphanumeric();
            at += 1;
        }
        at = 0;
        while at < others.len() {
            members[others[at] as usize] = true;
            at += 1;
        }
        ByteSet(members)
    }

    pub fn has_all(&self, bytes: &[u8]) -> bool {
        bytes.iter().all(|&byte| self.0[usize::from(byte)])
    }
}

static TOKEN: ByteSet = ByteSet::alphanumeric_and(b"!#$%&'*+-.^_`|~");
static HOST_NAME: ByteSet = ByteSet::alphanumeric_and(b"-._~%!$&'()*+,;=");
static BRACKETED_ADDRESS: ByteSet = ByteSet::alphanumeric_and(b"-._~%:");

/// A method or a header's name.
pub(crate) fn is_token(text: &[u8]) -> bool {
    !text.is_empty() && TOKEN.has_all(text)
}

/// Whether the token `name` is `lower_case` in any letter case. Setting one bit lowers a letter
/// and leaves `-` alone, and at a known length that is done to whole words at once.
pub fn is_name<const N: usize>(name: impl AsRef<[u8]>, lower_case: &[u8; N]) -> bool {
    <&[u8; N]>::try_from(name.as_ref()).is_ok_and(|name| {
        let mut name = *name;
        name.iter_mut().for_each(|byte| *byte |= 0x20);
        name == *lower_case
    })
}

/// Without CR and LF above all, which would start another header. With no early exit, the compiler
/// tests many bytes at once.
pub(crate) fn is_header_value(value: &[u8]) -> bool {
    value.iter().fold(true, |so_far, &byte| so_far & (byte == b'\t' || !byte.is_ascii_control()))
}

/// A name or an address, and perhaps a port (RFC 3986, section 3.2.2).
pub(crate) fn is_host(text: &[u8]) -> bool {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match text[..text.len() - digits].strip_suffix(b":").unwrap_or(text) {
        [b'[', address @ .., b']'] => BRACKETED_ADDRESS.has_all(address),
        name => HOST_NAME.has_all(name),
    }
}

/// The members of a comma-separated header value.
pub fn list(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Whether a comma-separated header value has `member`, in any letter case.
pub(crate) fn list_has(value: &[u8], member: &str) -> bool {
    list(value).any(|item| item.eq_ignore_ascii_case(member.as_bytes()))
}

/// The names and values in header lines that are known to be well-formed.
pub(crate) fn header_lines(block: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = block;
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let end = find_byte(rest, b'\n').map_or(rest.len(), |at| at + 1);
            let (line, colon) = (&rest[..end], find_byte(rest, b':'));
            rest = &rest[end..];
            if let Some(colon) = colon.filter(|&colon| colon < end) {
                return Some((&line[..colon], line[colon + 1..].trim_ascii()));
            }
        }
        None
    })
}

/// Appends one such line.
pub(crate) fn push_header(lines: &mut Vec<u8>, name: impl AsRef<[u8]>, value: &[u8]) {
    lines.extend_from_slice(name.as_ref());
    lines.extend_from_slice(b": ");
    lines.extend_from_slice(value);
    lines.extend_from_slice(b"\r\n");
}

/// Where `wanted` first is. It looks at eight bytes at a time: XOR turns a match into zero, and
/// taking one from each byte sets the top bit of the first that was zero.
pub(crate) fn find_byte(bytes: &[u8], wanted: u8) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let mut at = 0;
    while let Some(word) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*word) ^ (ONES * u64::from(wanted));
        let zeros = word.wrapping_sub(ONES) & !word & (ONES << 7);
        if zeros != 0 {
            return Some(at + zeros.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|&byte| byte == wanted).map(|more| at + more)
}

/// The first value under `name` in such lines.
pub(crate) fn find_header<'a>(block: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut lines = header_lines(block);
    lines.find(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes())).map(|(_, value)| value)
}

/// Digits alone, where `str::parse` would take a sign. A number too large for 64 bits comes back
/// as the largest, which is over any limit.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let add = |sum: u64, digit: &u8| {
        let value = char::from(*digit).to_digit(10)?;
        Some(sum.saturating_mul(10).saturating_add(value.into()))
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// Appends `number` at a fraction of the cost of `write!`.
pub(crate) fn push_decimal(out: &mut Vec<u8>, number: u64) {
    if number >= 10 {
        push_decimal(out, number / 10);
    }
    out.push(b'0' + (number % 10) as u8);
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_byte_is_found_at_any_place_among_any_others() {
        for other in (0..=255).filter(|&other| other != b':') {
            for at in 0..20 {
                let mut bytes = [other; 20];
                assert_eq!(super::find_byte(&bytes[..at], b':'), None);
                (bytes[at], bytes[19]) = (b':', b':');
                assert_eq!(super::find_byte(&bytes, b':'), Some(at));
            }
        }
    }
}
