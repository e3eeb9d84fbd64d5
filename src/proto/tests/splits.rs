//! How input is cut into reads changes neither what it means nor, by much, what it costs.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{BYTES_PARSED, CHUNKED, Receiver, receive};
use crate::proto::Limits;

#[test]
fn a_head_fed_bytewise_costs_work_in_proportion_to_its_length() {
    let one_long_header = format!("X: {}\r\n", "a".repeat(30_000));
    let many_headers = format!("X: {}\r\n", "a".repeat(250)).repeat(100);
    for headers in [one_long_header, many_headers] {
        let head = format!("{}GET / HTTP/1.0\r\n{headers}\r\n", "\r\n".repeat(1000));
        BYTES_PARSED.set(0);
        assert!(matches!(receive(head.as_bytes().chunks(1), &Limits::default())[..], [Ok(_)]));
        let parsed = BYTES_PARSED.get();
        assert!((headers.len()..3 * head.len()).contains(&parsed), "{parsed} of {}", head.len());
    }
}

#[test]
fn a_body_fed_bytewise_leaves_nothing_to_look_at_twice() {
    let sized = "POST / HTTP/1.0\r\nContent-Length: 9000\r\n\r\n";
    let chunks = "3;x=y\r\nabc\r\n".repeat(3000) + "0\r\nA: b\r\n\r\n";
    for (head, body) in [(sized, "abc".repeat(3000)), (CHUNKED, chunks)] {
        let mut receiver = Receiver::new(&Limits::default());
        receiver.feed(head.as_bytes());
        BYTES_PARSED.set(0);
        for byte in body.bytes() {
            receiver.feed(&[byte]);
            assert!(receiver.input.is_empty());
        }
        assert_eq!(BYTES_PARSED.get(), 0);
        assert_eq!(receiver.outcomes[0].as_ref().unwrap().body, b"abc".repeat(3000));
    }
}

/// A valid request, and its body.
fn valid_request() -> impl Strategy<Value = (Vec<u8>, Vec<u8>)> {
    let start = select(&["GET /", "\r\nPOST /a%20b?c", "\nHEAD http://b/c"][..]);
    let line_end = select(&["\r\n", "\n"][..]);
    let chunks = vec(vec(select(&b"0a \r\n\0\xff"[..]), 1..20), 0..4);
    (start, line_end, chunks, any::<bool>()).prop_map(|(start, end, chunks, is_chunked)| {
        let body = chunks.concat();
        let frame = |chunk: &Vec<u8>| {
            [format!("{:x};e\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()
        };
        let (framing, encoded) = match is_chunked {
            true => {
                let framed = chunks.iter().flat_map(frame).chain(*b"0\r\nT: t\r\n\r\n");
                ("Transfer-Encoding: chunked".into(), framed.collect())
            }
            false => (format!("Content-Length: {}", body.len()), body.clone()),
        };
        let head = format!("{start} HTTP/1.1{end}Host: a{end}{framing}{end}{end}");
        ([head.into_bytes(), encoded].concat(), body)
    })
}

fn split<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut offsets: Vec<usize> = cuts.iter().map(|cut| cut.index(bytes.len())).collect();
    offsets.extend([0, bytes.len()]);
    offsets.sort_unstable();
    offsets.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9112),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_of_valid_requests_gives_those_requests(
        requests in vec(valid_request(), 1..5),
        cuts in vec(any::<Index>(), 0..40),
    ) {
        let (encoded, bodies): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
        let outcomes = receive(split(&encoded.concat(), &cuts), &Limits::default());
        let received: Vec<_> = outcomes.into_iter().map(|outcome| outcome.unwrap().body).collect();
        prop_assert_eq!(received, bodies);
    }

    #[test]
    fn any_split_of_damaged_requests_gives_the_same_requests_and_refusals(
        requests in vec(valid_request(), 1..5),
        damage in vec((any::<Index>(), select(&b"\r\n :;%02/\0\xff"[..])), 0..4),
        max_head_bytes in 40..200_u64,
        cuts in vec(any::<Index>(), 0..40),
    ) {
        let mut bytes: Vec<u8> = requests.into_iter().flat_map(|(bytes, _)| bytes).collect();
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        // A malformed head is sure to be noticed only once it ends.
        bytes.extend_from_slice(b"\r\n\r\n");
        let limits = Limits { max_head_bytes, ..Limits::default() };
        prop_assert_eq!(receive(split(&bytes, &cuts), &limits), receive([&bytes[..]], &limits));
    }
}
