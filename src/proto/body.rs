//! Where a body ends, and how to get it out of its chunks (RFC 9112, sections 6 and 7).

use super::Refusal::{self, Malformed};
use super::Version;
use super::syntax::{decimal, list};

/// One chunk's size line with its extensions, or the last chunk with all the trailers.
const MAX_FRAMING_BYTES: u16 = 8192;

/// How the end of a body is marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Length(u64),
    Chunked,
}

impl Framing {
    /// The body, if it needs no decoding and `input` has all of it.
    pub fn whole_body(self, input: &[u8]) -> Option<&[u8]> {
        match self {
            Framing::Length(length) => input.get(..usize::try_from(length).ok()?),
            Framing::Chunked => None,
        }
    }
}

/// Collects the two headers that frame a body. Anything ambiguous is refused: were a proxy to
/// read it the other way, one request could be smuggled inside another.
#[derive(Default)]
pub(crate) struct FramingHeaders {
    length: Option<u64>,
    is_encoded: bool,
    is_chunked: bool,
    has_other_coding: bool,
}

impl FramingHeaders {
    pub fn content_length(&mut self, value: &[u8]) -> Result<(), Refusal> {
        for digits in value.split(|&byte| byte == b',') {
            let length = decimal(digits.trim_ascii());
            let length = length.ok_or(Malformed("Content-Length is not a number"))?;
            if *self.length.get_or_insert(length) != length {
                return Err(Malformed("the Content-Length headers disagree"));
            }
        }
        Ok(())
    }

    pub fn transfer_encoding(&mut self, value: &[u8]) -> Result<(), Refusal> {
        self.is_encoded = true;
        for coding in list(value) {
            if self.is_chunked {
                return Err(Malformed("chunked must come last in Transfer-Encoding"));
            }
            self.is_chunked = coding.eq_ignore_ascii_case(b"chunked");
            self.has_other_coding |= !self.is_chunked;
        }
        Ok(())
    }

    /// `None` if there was neither header.
    pub fn finish(self, version: Version) -> Result<Option<Framing>, Refusal> {
        if !self.is_encoded {
            Ok(self.length.map(Framing::Length))
        } else if self.length.is_some() {
            Err(Malformed("there is both a Content-Length and a Transfer-Encoding"))
        } else if version == Version::Http10 {
            Err(Malformed("HTTP/1.0 has no Transfer-Encoding"))
        } else if !self.is_chunked {
            Err(Malformed("Transfer-Encoding must end in chunked"))
        } else if self.has_other_coding {
            Err(Refusal::UnknownTransferCoding)
        } else {
            Ok(Some(Framing::Chunked))
        }
    }
}

/// What the next byte of a body is expected to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Expect {
    Content,
    FirstDigit,
    Digit,
    Blank,
    Extension,
    SizeLf,
    ChunkData,
    DataCr,
    DataLf,
    TrailerOrEnd,
    Trailer,
    TrailerLf,
    EndLf,
    Nothing,
}

/// Takes a body in pieces of any size. It looks at each byte once and keeps none of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BodyDecoder {
    expect: Expect,
    /// Of the content, or of the present chunk.
    remaining: u64,
    framing_bytes: u16,
}

impl BodyDecoder {
    pub fn new(framing: Framing) -> BodyDecoder {
        let (expect, remaining) = match framing {
            Framing::Length(0) => (Expect::Nothing, 0),
            Framing::Length(length) => (Expect::Content, length),
            Framing::Chunked => (Expect::FirstDigit, 0),
        };
        BodyDecoder { expect, remaining, framing_bytes: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.expect == Expect::Nothing
    }

    /// How many of the next bytes are plain data.
    pub fn data_ahead(&self) -> u64 {
        if matches!(self.expect, Expect::Content | Expect::ChunkData) { self.remaining } else { 0 }
    }

    /// Takes framing and then at most one run of data off the front of `input`, and returns the
    /// data. Call it until `input` is empty or the body is done.
    pub fn decode<'a>(&mut self, input: &mut &'a [u8]) -> Result<&'a [u8], Refusal> {
        while self.data_ahead() == 0 && !self.is_done() {
            let Some((&byte, rest)) = input.split_first() else { break };
            self.expect = self.after_framing(byte)?;
            *input = rest;
        }
        let (data, rest) = input.split_at(self.data_ahead().min(input.len() as u64) as usize);
        *input = rest;
        self.skip_data(data.len());
        Ok(data)
    }

    /// For data that went past the decoder. At most [`data_ahead`](Self::data_ahead).
    pub fn skip_data(&mut self, count: usize) {
        self.remaining -= count as u64;
        if count > 0 && self.remaining == 0 {
            self.framing_bytes = 0;
            let is_chunk = self.expect == Expect::ChunkData;
            self.expect = if is_chunk { Expect::DataCr } else { Expect::Nothing };
        }
    }

    fn after_framing(&mut self, byte: u8) -> Result<Expect, Refusal> {
        use Expect::*;
        self.framing_bytes += 1;
        if self.framing_bytes > MAX_FRAMING_BYTES {
            return Err(Malformed("a chunk's extensions or the trailers are too long"));
        }
        let is_text = byte == b'\t' || !byte.is_ascii_control();
        Ok(match (self.expect, byte) {
            (FirstDigit | Digit, _) if byte.is_ascii_hexdigit() => self.add_digit(byte)?,
            (Digit | Blank, b' ' | b'\t') => Blank,
            (Digit | Blank, b';') => Extension,
            (Digit | Blank | Extension, b'\r') => SizeLf,
            (Extension, _) if is_text => Extension,
            (SizeLf, b'\n') if self.remaining > 0 => ChunkData,
            (SizeLf | TrailerLf, b'\n') => TrailerOrEnd,
            (DataCr, b'\r') => DataLf,
            (DataLf, b'\n') => FirstDigit,
            (TrailerOrEnd, b'\r') => EndLf,
            (Trailer, b'\r') => TrailerLf,
            (TrailerOrEnd | Trailer, _) if is_text => Trailer,
            (EndLf, b'\n') => Nothing,
            (FirstDigit | Digit | Blank | Extension | SizeLf, _) => {
                return Err(Malformed("a chunk does not start with its size in hex and CRLF"));
            }
            (DataCr | DataLf, _) => {
                return Err(Malformed("a chunk is not as long as its size says"));
            }
            _ => return Err(Malformed("the trailers are not lines that end in CRLF")),
        })
    }

    fn add_digit(&mut self, digit: u8) -> Result<Expect, Refusal> {
        let shifted =
            self.remaining.checked_mul(16).ok_or(Malformed("a chunk's size is too large"))?;
        self.remaining = shifted + u64::from(char::from(digit).to_digit(16).unwrap_or_default());
        Ok(Expect::Digit)
    }
}
