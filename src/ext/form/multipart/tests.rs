//! The parser, with its input split at every offset.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::MultipartLimits;
use super::file_name::make_safe;
use super::parser::{Event, Parser};

const TEXT: &str = "Content-Disposition: form-data; name=\"t\"\r\n\r\n";
const FILE: &str = "Content-Disposition: form-data; name=\"f\"; filename=\"x\"\r\n\r\n";

/// The events as text: `name=value;` for a field, `name:file<content>` for a file, and then any error.
fn transcript<'a>(limits: MultipartLimits, pieces: impl Iterator<Item = &'a [u8]>) -> String {
    let (mut parser, mut seen) = (Parser::new("boundary=BB").unwrap(), String::new());
    parser.limits = limits;
    for piece in pieces.map(Some).chain([None]) {
        match piece {
            Some(bytes) => parser.push(bytes),
            None => parser.push_end(),
        }
        loop {
            seen += &match parser.next_event() {
                Ok(Some(Event::Field { name, value })) => format!("{name}={};", latin1(&value)),
                Ok(Some(Event::File(head))) => {
                    format!("{}:{}<", head.name, head.file_name.unwrap())
                }
                Ok(Some(Event::Data(data))) => latin1(data),
                Ok(Some(Event::FileEnd)) => ">".into(),
                Ok(None) => break,
                Err(error) => return format!("{seen}!{error}"),
            };
        }
    }
    seen
}

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Asserts that no way of splitting the body changes the result.
#[track_caller]
fn parse_within(limits: MultipartLimits, body: &str) -> String {
    let body = body.as_bytes();
    let whole = transcript(limits, body.chunks(1));
    for at in 0..=body.len() {
        assert_eq!(transcript(limits, [&body[..at], &body[at..]].into_iter()), whole, "at {at}");
    }
    whole
}

#[track_caller]
fn parse(body: &str) -> String {
    parse_within(MultipartLimits::default(), body)
}

#[test]
fn well_formed_bodies() {
    let no_file = FILE.replace("\"x\"", "\"\"");
    let no_blank_line = TEXT.strip_suffix("\r\n").unwrap();
    for (body, expected) in [
        (format!("--BB\r\n{TEXT}hi\r\n--BB\r\n{FILE}a\r\nb\r\n--BB--\r\n"), "t=hi;f:x<a\r\nb>"),
        (format!("pre --BB\r\n--BB \t\r\n{TEXT}hi\r\n--BB-- \r\nend\r\n--BB\r\n"), "t=hi;"),
        (format!("\r\n--BB\r\n{TEXT}hi\r\n--BB--"), "t=hi;"),
        (format!("--BB\r\n{TEXT}hi\r\n--BB--\n"), "t=hi;"),
        (format!("--BB\r\n{TEXT}\r\n--BB\r\n{FILE}\r\n--BB--"), "t=;f:x<>"),
        (format!("--BB\r\n{no_blank_line}\r\n--BB\r\n{TEXT}2\r\n--BB--"), "t=;t=2;"),
        (format!("--BB\r\n{no_file}\r\n--BB\r\n{TEXT}2\r\n--BB--"), "t=2;"),
        (format!("--BB\r\n{no_file}data\r\n--BB--"), "f:<data>"),
        (
            format!("--BB\r\n{FILE}\r\r\n--B\n--BB\r\n-\r\n\r\n--BB--"),
            "f:x<\r\r\n--B\n--BB\r\n-\r\n>",
        ),
        ("--BB--\r\n".into(), ""),
    ] {
        assert_eq!(parse(&body), expected, "{body:?}");
    }
}

#[test]
fn malformed_bodies_name_their_fault() {
    let other_text = "f:x<a!400 the multipart boundary has other text on its line";
    let no_boundary = "!400 the body lacks the boundary that its Content-Type names";
    let no_name = "!400 part 1 has no Content-Disposition with a name";
    for (body, expected) in [
        (String::new(), no_boundary),
        (format!("--CC\r\n{TEXT}hi\r\n--CC--\r\n"), no_boundary),
        (format!("--BB\r\n{FILE}a\r\n--BBB\r\n--BB--"), other_text),
        (format!("--BB\r\n{FILE}a\r\n--BB--B\r\n--BB--"), other_text),
        (format!("--BB\n{TEXT}hi\n--BB--\n"), "!400 a multipart body's lines must end in CRLF"),
        ("--BB\r\n\r\nhi\r\n--BB--".into(), no_name),
        (format!("--BB\r\n{}a\r\n--BB--", FILE.replace(" name=\"f\";", "")), no_name),
        (
            format!("--BB\r\nA: b\r\nhi\r\n--BB\r\n{TEXT}"),
            "!400 part 1 has a line that is no header",
        ),
        (
            format!("--BB\r\nContent-Transfer-Encoding: base64\r\n{FILE}aGk=\r\n--BB--"),
            "!415 part 1 cannot have Content-Transfer-Encoding \"base64\"",
        ),
    ] {
        assert_eq!(parse(&body), expected, "{body:?}");
    }
}

#[test]
fn a_body_cut_anywhere_is_an_error_and_its_file_never_ends() {
    let body = format!("--BB\r\n{TEXT}hi\r\n--BB\r\n{FILE}content\r\n--BB--");
    for length in 0..body.len() {
        let seen = parse(&body[..length]);
        assert!(seen.contains("!400 ") && !seen.contains('>'), "{length}: {seen}");
    }
}

#[test]
fn each_limit_is_exact() {
    let body =
        format!("--BB\r\n{TEXT}12\r\n--BB\r\n{FILE}not counted\r\n--BB\r\n{TEXT}3\r\n--BB--");
    let max_head_bytes = FILE.len() - 2;
    let enough = MultipartLimits { max_parts: 3, max_head_bytes, max_text_bytes: 5 };
    assert_eq!(parse_within(enough, &body), "t=12;f:x<not counted>t=3;");
    for (limits, error) in [
        (MultipartLimits { max_parts: 2, ..enough }, "the form has more than 2 fields"),
        (MultipartLimits { max_head_bytes: 55, ..enough }, "the head of part 2 is over 55 bytes"),
        (
            MultipartLimits { max_text_bytes: 4, ..enough },
            "the field \"t\" takes the form's text over 4 bytes",
        ),
    ] {
        assert_eq!(parse_within(limits, &body).split_once("!413 ").unwrap().1, error);
    }
    for endless in ["--BB\r\nA: ", "--BB"] {
        let seen = parse_within(enough, &format!("{endless}{}", " ".repeat(100)));
        assert_eq!(seen, "!413 the head of part 1 is over 56 bytes");
    }
}

#[test]
fn names_as_clients_write_them() {
    for (parameters, expected) in [
        (r#"name="a%22b"; filename="c%22d%0D%0A%41%.txt""#, "a\"b:c\"d\r\n%41%.txt"),
        (r#"name="f"; filename="a;b; name=c.txt""#, "f:a;b; name=c.txt"),
        (r#"filename="a; name=b"; name="f""#, "f:a; name=b"),
        (r#"name="f\"; filename="C:\dir\\x\""#, r"f\:C:\dir\\x\"),
        (r#"name="f"; filename="say \"hi\"; bye.txt""#, "f:say \"hi\"; bye.txt"),
        (r#"NAME = f ;odd; FileName=Zoë 1.txt;"#, "f:Zoë 1.txt"),
        ("name=f; filename=\"=?utf-8?B?w6k=?=\"; filename*=utf-8''%C3%A9", "f:é"),
        ("name=f; filename*=broken; filename=plain", "f:plain"),
        ("name=\"f\";\r\n\tfilename=\"folded\"", "f:folded"),
    ] {
        let body = format!("--BB\r\ncontent-DISPOSITION:form-data;{parameters}\r\n\r\n\r\n--BB--");
        assert_eq!(parse(&body), format!("{expected}<>"));
    }
}

#[test]
fn file_names_are_made_safe() {
    for (sent, safe) in [
        ("Zoë's résumé (2).tar.gz", "Zoë's résumé (2).tar.gz"),
        ("../../etc/passwd", "passwd"),
        (r"C:\Users\me\fw.bin", "fw.bin"),
        (".htaccess", "htaccess"),
        ("--force. ", "force"),
        ("a\r\n\0\"b\u{202E}txt.exe", "a____b_txt.exe"),
        ("..", "file"),
        ("folder/", "file"),
    ] {
        assert_eq!(make_safe(sent), safe);
    }
    assert_eq!(make_safe(&("é".repeat(200) + ".bin")), "é".repeat(125) + ".bin");
}

/// Bytes that are often nearly a delimiter.
fn fragments(extra: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let usual = ["\r", "\n", "\r\n", "-", "--", "B", "\r\n--B", "\r\n\r\n", "\"", "\\", ";", "="];
    let known = select([&usual[..], extra].concat()).prop_map(Vec::from);
    vec(prop_oneof![4 => known, 1 => vec(any::<u8>(), 0..8)], 0..30).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_content_comes_back(parts in vec((any::<bool>(), fragments(&[])), 0..5), size in 1..99usize) {
        let (mut body, mut expected) = (Vec::new(), String::new());
        for (is_file, content) in &parts {
            let (head, start, end) = if *is_file { (FILE, "f:x<", ">") } else { (TEXT, "t=", ";") };
            if !format!("\r\n{}", latin1(content)).contains("\r\n--BB") {
                body.extend([b"--BB\r\n", head.as_bytes(), content, b"\r\n"].concat());
                expected.extend([start, &latin1(content), end]);
            }
        }
        body.extend(b"--BB--\r\n");
        prop_assert_eq!(transcript(MultipartLimits::default(), body.chunks(size)), expected);
    }

    #[test]
    fn any_bytes_give_one_result_however_they_are_split(
        rest in fragments(&["\r\n--BB\r\n", "\r\n--BB--", TEXT, FILE]),
        size in 1..9usize,
    ) {
        let body = [b"--BB\r\n", FILE.as_bytes(), &rest].concat();
        let read = |size| transcript(MultipartLimits::default(), body.chunks(size));
        prop_assert_eq!(read(size), read(body.len()));
    }

    #[test]
    fn a_safe_name_is_one_visible_file(sent in fragments(&["/", ".", "..", " ", "\0"]), times in 1..20usize) {
        let safe = make_safe(&latin1(&sent).repeat(times));
        prop_assert!((1..=255).contains(&safe.len()) && !safe.starts_with(['.', '-']));
        prop_assert!(!safe.contains(['/', '\\', '\0', '\n']));
    }
}
