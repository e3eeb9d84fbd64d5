//! Files that the kernel makes up as they are read.

use std::fs;

use lastcall::files::Files;

use super::site::Visitor;

#[test]
fn one_that_claims_to_be_empty_or_a_page_long_arrives_whole() {
    for path in ["/proc/sys/kernel/ostype", "/sys/devices/system/cpu/possible"] {
        let (folder, name) = path.split_at(path.rfind('/').unwrap());
        let mut visitor = Visitor::of(Files::folder(folder).unwrap());
        let text = fs::read_to_string(path).unwrap();
        assert_ne!(text.len() as u64, fs::metadata(path).unwrap().len());
        visitor.expect_text(name, &text);
        assert_eq!(visitor.ask("GET", name, &[("Range", "bytes=-1")]).text(), "\n");
        let head = visitor.ask("HEAD", name, &[]);
        assert_eq!(head.header("content-length"), Some(&*text.len().to_string()));
    }
}

#[test]
fn new_contents_are_a_new_version() {
    let mut visitor = Visitor::of(Files::folder("/proc/sys/kernel/random").unwrap());
    let first = visitor.get("/uuid");
    assert_eq!(first.header("last-modified"), None);
    let second = visitor.ask("GET", "/uuid", &[("If-None-Match", first.header("etag").unwrap())]);
    assert_eq!(second.status(), 200);
    assert_ne!(first.text(), second.text());
}

#[test]
fn a_long_one_is_streamed_to_its_end() {
    let value = "x".repeat(100_000);
    let mut cat = std::process::Command::new("cat");
    let mut cat = cat.env("LONG", &value).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let path = format!("/proc/{}", cat.id());
    // Empty until the program has been loaded.
    while fs::read(format!("{path}/environ")).unwrap().len() < value.len() {
        std::thread::yield_now();
    }
    let response = Visitor::of(Files::folder(&path).unwrap()).get("/environ");
    assert!(response.body() == fs::read(format!("{path}/environ")).unwrap());
    assert_eq!(response.header("etag"), None);
    cat.wait().unwrap();
}
