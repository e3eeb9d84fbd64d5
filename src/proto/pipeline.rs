//! Counting the requests that wait behind the present one.

use super::head::blank_prefix;
use super::{BodyDecoder, Head, KnownHost, Refusal};

/// How many requests in `input` can be answered with no further byte from the client. A malformed
/// one counts, as its answer is a refusal, and is the last.
pub(super) fn count_whole_requests(mut input: &[u8]) -> u32 {
    let mut count = 0;
    loop {
        match skip_request(input) {
            Ok(Some(rest)) => input = rest,
            Ok(None) => return count,
            Err(_) => return count + 1,
        }
        count += 1;
    }
}

fn skip_request(input: &[u8]) -> Result<Option<&[u8]>, Refusal> {
    let input = &input[blank_prefix(input)..];
    let Some(head) = Head::parse(input, &mut KnownHost::default())? else { return Ok(None) };
    let mut rest = &input[head.len..];
    let mut body = BodyDecoder::new(head.framing);
    while !body.is_done() && !rest.is_empty() {
        body.decode(&mut rest)?;
    }
    Ok(body.is_done().then_some(rest))
}
