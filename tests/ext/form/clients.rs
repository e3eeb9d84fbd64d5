//! What Chromium and curl really send, to `apps/form_app.rs`.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use crate::support::browser::Browser;
use crate::support::folder::Folder;
use crate::support::process::{Process, output_of, program};

/// What each page starts with. `submit` posts a real `<form>`, and gives the text of the answer.
const PRELUDE: &str = r#"
    const say = (what, text) => console.log(`${what}: ${text.trim()}`);
    const show = async (what, response) => say(what, `${response.status} ${await response.text()}`);
    const add = (parent, tag, values) =>
        parent.appendChild(Object.assign(document.createElement(tag), values));
    const frame = add(document.body, "iframe", { name: "answer" });
    function submit(action, enctype, fields) {
        const form = add(document.body, "form", { action, enctype, method: "post", target: "answer" });
        for (const [name, value] of fields) {
            if (typeof value == "string") { add(form, "textarea", { name, value }); continue; }
            const chosen = new DataTransfer();
            value.forEach(file => chosen.items.add(file));
            add(form, "input", { type: "file", multiple: true, name, files: chosen.files });
        }
        form.submit();
        return new Promise(done => frame.onload = () => done(frame.contentDocument.body.textContent));
    }
"#;

/// Each as it is chosen, and as `safe_file_name` gives it.
const FILE_NAMES: [(&str, &str); 7] = [
    ("say \"hi\".txt", "say _hi_.txt"),
    ("a;b; name=c,d.txt", "a;b; name=c,d.txt"),
    ("back\\slash\\\\x.txt", "x.txt"),
    ("ends\\", "file"),
    ("two\r\nlines\t\x01.txt", "two__lines__.txt"),
    ("Zoë 日本 🦀 100%41.txt", "Zoë 日本 🦀 100%41.txt"),
    ("../../etc/passwd", "passwd"),
];

/// The application, with `script` on its home page.
pub fn form_app(script: &str) -> Command {
    let mut command = program(env!("CARGO_BIN_EXE_form-app"));
    command.env("PAGE", format!("{PRELUDE}{script}"));
    command
}

pub fn curl(address: SocketAddr, path: &str, arguments: &[&str]) -> String {
    let mut command = Command::new("curl");
    command.args(["--disable", "--silent", "--show-error", "--noproxy", "*", "--max-time", "30"]);
    let output = output_of(command.args(arguments).arg(format!("http://{address}{path}")));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn report_of((name, safe): (&str, &str)) -> String {
    format!("\"f\":{name:?}>{safe} size=2 sum=209")
}

#[test]
#[ignore = "needs chromium"]
fn chromium_sends_text_fields_in_every_encoding() {
    let script = r#"
        const fields = [["a \"b\"\\", "1 + 1 & Zoë 🦀\n100%"], ["x", ""], ["x", "--"]];
        say("form", await submit("/form", "application/x-www-form-urlencoded", fields));
        say("multipart", await submit("/form", "multipart/form-data", [...fields, ["none", []]]));
        const data = new FormData();
        fields.forEach(field => data.append(...field));
        say("script", await (await fetch("/form", { method: "POST", body: data })).text());
        await show("empty", await fetch("/upload", { method: "POST", body: new FormData() }));
    "#;
    let (_server, address) = Process::serve(&mut form_app(script));
    let mut browser = Browser::open(&format!("http://{address}/"));
    for way in ["form: ", "multipart: ", "script: "] {
        assert_eq!(
            browser.wait_for(way),
            r#""a \"b\"\\"="1 + 1 & Zoë 🦀\r\n100%" "x"="" "x"="--""#
        );
    }
    assert_eq!(browser.wait_for("empty: "), "200");
}

#[test]
#[ignore = "needs chromium"]
fn chromium_sends_files_with_odd_names() {
    let names = serde_json::json!(FILE_NAMES.map(|(name, _)| name));
    let script = format!(
        r#"const files = {names}.map(name => new File(["hi"], name));
        const fields = [["none", []], ["f", files], ["e", [new File([], "empty")]], ["note", "last"]];
        say("files", await submit("/upload", "multipart/form-data", fields));"#
    );
    let (_server, address) = Process::serve(&mut form_app(&script));
    let files = FILE_NAMES.map(report_of).join(" ");
    let expected = format!(r#"{files} "e":"empty">empty size=0 sum=0 "note"="last""#);
    assert_eq!(Browser::open(&format!("http://{address}/")).wait_for("files: "), expected);
}

#[test]
#[ignore = "needs chromium"]
fn chromium_sends_a_large_file_and_sees_an_early_refusal() {
    let script = r#"
        const file = new File([new Uint8Array(20 << 20).map((_, at) => at)], "fw.bin");
        say("taken", await submit("/upload", "multipart/form-data", [["f", [file]]]));
        say("refused", await submit("/upload", "multipart/form-data", [["unwanted", [file]]]));
    "#;
    let (_server, address) = Process::serve(&mut form_app(script));
    let mut browser = Browser::open(&format!("http://{address}/"));
    let (size, sum) = (20 << 20, (20u32 << 20) / 2 * 255);
    assert_eq!(
        browser.wait_for("taken: "),
        format!(r#""f":"fw.bin">fw.bin size={size} sum={sum}"#)
    );
    assert_eq!(browser.wait_for("refused: "), "that file is not wanted");
}

#[test]
#[ignore = "needs curl"]
fn curl_sends_text_fields() {
    let (_server, address) = Process::serve(&mut form_app(""));
    let sent = ["--data-urlencode", "a=1 + 1 & Zoë", "--data", "b=raw é 100%"];
    assert_eq!(curl(address, "/form", &sent), r#""a"="1 + 1 & Zoë" "b"="raw é 100%""#);
    assert_eq!(curl(address, "/form", &["--form", "a \"b\"=Zoë"]), r#""a \"b\""="Zoë""#);
}

#[test]
#[ignore = "needs curl"]
fn curl_sends_files_with_odd_names() {
    let (_server, address) = Process::serve(&mut form_app(""));
    let folder = Folder::new();
    fs::write(folder.join("content"), "hi").unwrap();
    let field = |name: &str| {
        let quoted = name.replace('\\', "\\\\").replace('"', "\\\"");
        format!("f=@{};filename=\"{quoted}\"", folder.join("content").display())
    };
    for names in FILE_NAMES {
        assert_eq!(curl(address, "/upload", &["--form", &field(names.0)]), report_of(names));
    }
    // With backslashes for escapes, as curl did before 7.81, and in chunks after a `100 Continue`.
    let options =
        ["--form-escape", "-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue"];
    let sent =
        curl(address, "/upload", &[&options[..], &["--form", &field(FILE_NAMES[0].0)]].concat());
    assert_eq!(sent, report_of(FILE_NAMES[0]));
}
