//! `Request::multipart`, over real sockets.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use lastcall::form::{FilePart, Form, MultipartLimits};
use lastcall::{Handler, HttpError, PanicPolicy, Plan, Router, handler, with_state};

use crate::http::rig::{FLOOD_BYTES, Peer, Rig, post_head, would_block};

const END: &str = "\r\n--BB--\r\n";

/// What the listeners have heard.
#[derive(Default)]
struct Heard {
    events: Vec<String>,
    content: Vec<u8>,
    file: Option<FilePart>,
}

struct Site {
    rig: Rig,
    heard: Rc<RefCell<Heard>>,
}

/// A file's field name tells the listeners how to behave.
fn listen_to(file: &FilePart, heard: &Rc<RefCell<Heard>>) -> Result<(), HttpError> {
    let (for_data, for_end, name) = (heard.clone(), heard.clone(), file.name().to_owned());
    let token = file.fields().get("token").map(String::from);
    heard.borrow_mut().events.push(format!("file {} {token:?}", file.file_name()));
    heard.borrow_mut().file = Some(file.clone());
    if name == "deaf" {
        file.pause();
        return Ok(());
    }
    file.on_data(move |_, file, data| {
        for_data.borrow_mut().content.extend(data);
        match file.name() {
            "pause" => file.pause(),
            "bad-data" => return Err(HttpError::new(507, "the disk is full")),
            "panic" | "late-panic" => panic!("a bug"),
            _ => {}
        }
        Ok(())
    });
    file.on_end(move |_, size| {
        for_end.borrow_mut().events.push(format!("size {:?}", size.map_err(|it| it.status())));
        if name == "bad-end" { Err(HttpError::new(422, "wrong checksum")) } else { Ok(()) }
    });
    match file.name() {
        "bad-file" => return Err(HttpError::new(403, "not that one")),
        "late-panic" => file.pause(),
        _ => {}
    }
    Ok(())
}

impl Site {
    fn new() -> Site {
        let heard = Rc::<RefCell<Heard>>::default();
        let upload = with_state(&heard, |heard, lp, req, res| {
            let mut limits = MultipartLimits::default();
            limits.max_text_bytes = 100;
            let upload = req.multipart(lp, &res)?.with_limits(limits);
            let (for_file, for_end) = (heard.clone(), heard.clone());
            if req.query("text-only").is_none() {
                upload.on_file(move |_, file| listen_to(file, &for_file));
            }
            let answer = res.and_then(|_, form: Form, res| {
                res.text(format!("{:?}", Vec::from_iter(form.iter())));
                Ok(())
            });
            upload.on_end(move |lp, form| {
                let status = form.as_ref().map_or_else(HttpError::status, |_| 200);
                for_end.borrow_mut().events.push(format!("end {status}"));
                answer(lp, form);
            });
            Ok(())
        });
        let plan = Plan::stream().max_body_bytes(1 << 30).min_body_rate(10);
        let upload = handler(upload).with_plan(plan).panic_policy(PanicPolicy::FailRequest);
        Site { rig: Rig::with_routes(Router::new().route("POST", "/", upload)), heard }
    }

    fn begin(&self, target: &str, length: usize, start: &str) -> Peer {
        let headers =
            format!("Content-Type: multipart/form-data; boundary=BB\r\nContent-Length: {length}");
        self.rig.send(post_head(target, &headers) + start)
    }

    fn send(&self, body: &str) -> Peer {
        self.begin("/", body.len(), body)
    }

    fn file(&self) -> FilePart {
        self.rig.until(|| self.heard.borrow().file.is_some());
        self.heard.borrow().file.clone().unwrap()
    }

    fn content(&self) -> String {
        String::from_utf8(self.heard.borrow().content.clone()).unwrap()
    }

    /// Waits for the form's end, and returns the events after the first file's start.
    fn ending(&self) -> String {
        self.rig.until(|| self.heard.borrow().events.iter().any(|it| it.starts_with("end")));
        self.heard.borrow().events[1..].join(", ")
    }
}

fn file_head(name: &str) -> String {
    let disposition = format!("Content-Disposition: form-data; name={name}; filename=a.bin");
    format!("--BB\r\n{disposition}\r\nContent-Type: x/y\r\n\r\n")
}

fn text(name: &str, value: &str) -> String {
    format!("--BB\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}")
}

#[test]
fn files_and_fields_come_in_order_and_the_connection_is_kept() {
    let site = Site::new();
    let parts = [text("token", "7"), file_head("a") + "one", file_head("b"), text("note", "é")];
    let mut peer = site.send(&(parts.join("\r\n") + END));
    peer.expect(200, r#"[("token", "7"), ("note", "é")]"#);
    assert_eq!(site.ending(), "size Ok(3), file a.bin Some(\"7\"), size Ok(0), end 200");
    assert_eq!(site.content(), "one");
    assert_eq!(peer.get("/say/more").text(), "more");
}

#[test]
fn a_pause_holds_back_what_has_been_read_already() {
    let site = Site::new();
    let mut peer =
        site.send(&format!("{}one\r\n{}two{END}", file_head("pause"), file_head("pause")));
    peer.half_close();
    for (content, events) in [("one", 1), ("onetwo", 3)] {
        site.rig.advance(100);
        assert_eq!((&*site.content(), site.heard.borrow().events.len()), (content, events));
        assert!(peer.is_quiet());
        site.file().resume();
    }
    assert_eq!(peer.response().status, 200);
}

#[test]
fn a_pause_stops_the_client_and_loses_nothing() {
    let site = Site::new();
    let head = file_head("deaf");
    let mut peer = site.begin("/", head.len() + FLOOD_BYTES + END.len(), &(head + "x"));
    let (flood, mut sent) = (vec![b'x'; FLOOD_BYTES], 1);
    loop {
        site.rig.advance(0);
        match peer.socket().write(&flood[sent..]) {
            result if would_block(&result) => break,
            result => sent += result.unwrap(),
        }
        assert!(sent < FLOOD_BYTES, "the server read on");
    }
    let size = Rc::new(RefCell::new(0));
    let so_far = size.clone();
    site.file().on_data(move |_, _, data| *so_far.borrow_mut() += data.len());
    site.file().resume();
    peer.send(&flood[sent..]).send(END).expect(200, "[]");
    assert_eq!(size.take(), FLOOD_BYTES);
}

#[test]
fn a_body_without_its_last_boundary_is_no_whole_file() {
    let site = Site::new();
    site.send(&(file_head("a") + "half\r\n--BB")).expect(400, "ends before its last boundary");
    assert_eq!(site.ending(), "size Err(400), end 400");
}

#[test]
fn a_client_that_leaves_is_no_whole_file() {
    let site = Site::new();
    drop(site.begin("/", 1000, &(file_head("a") + "half")));
    assert_eq!(site.ending(), "size Err(400), end 400");
}

#[test]
fn a_form_is_not_whole_until_its_request_is() {
    let site = Site::new();
    drop(site.begin("/", 1000, &(file_head("a") + "all" + END)));
    assert_eq!(site.ending(), "size Ok(3), end 400");
}

#[test]
fn a_steady_upload_outlasts_the_timeout_and_a_stalled_one_does_not() {
    let site = Site::new();
    let mut peer = site.begin("/", 100_000, &file_head("a"));
    for _ in 0..10 {
        site.rig.advance(30_000);
        assert!(peer.send("x".repeat(300)).is_quiet());
    }
    site.rig.advance(61_000);
    peer.expect_last(408, "");
    assert_eq!(site.ending(), "size Err(408), end 408");
}

#[test]
fn a_pause_after_the_last_byte_ends_at_the_deadline() {
    let site = Site::new();
    let mut peer = site.send(&(file_head("pause") + "all" + END));
    site.rig.advance(3_600_000);
    peer.expect(504, "");
    assert_eq!(site.ending(), "size Err(504), end 504");
}

#[test]
fn a_listeners_error_is_the_answer() {
    for (name, status, message, events) in [
        ("bad-file", 403, "not that one", "size Err(403), end 403"),
        ("bad-data", 507, "the disk is full", "size Err(507), end 507"),
        ("bad-end", 422, "wrong checksum", "size Ok(3), end 422"),
    ] {
        let site = Site::new();
        let body = format!("{}one\r\n{}two", file_head(name), file_head("next"));
        site.begin("/", 1000, &body).expect_last(status, message);
        assert_eq!(site.ending(), events);
    }
}

#[test]
fn a_paused_upload_can_be_failed_and_a_late_listener_hears_of_it() {
    let site = Site::new();
    let peer = site.begin("/", 1000, &(file_head("deaf") + "one"));
    site.file().fail(HttpError::new(502, "the updater died"));
    peer.expect_last(502, "the updater died");
    let heard = site.heard.clone();
    site.file()
        .on_end(move |_, size| heard.borrow_mut().events.push(size.unwrap_err().to_string()));
    site.rig.advance(0);
    assert_eq!(site.ending(), "end 502, 502 the updater died");
}

#[test]
fn a_panic_follows_the_policy_and_the_other_listeners_clean_up() {
    for name in ["panic", "late-panic"] {
        let site = Site::new();
        let mut peer = site.send(&(file_head(name) + "one" + END));
        site.file().resume();
        assert_eq!(peer.response().status, 500);
        assert_eq!(site.ending(), "size Err(500), end 500");
        assert_eq!(site.rig.connect().get("/say/alive").text(), "alive");
    }
}

#[test]
fn bad_forms_are_refused_with_their_cause() {
    let site = Site::new();
    let json = post_head("/", "Content-Type: application/json\r\nContent-Length: 10");
    site.rig.send(json).expect_last(415, "must be multipart/form-data");
    let long = text("note", &"x".repeat(100));
    site.begin("/", 1000, &long).expect_last(413, "\"note\" takes the form's text over 100 bytes");
    let file = file_head("photo") + "x";
    site.begin("/?text-only", 1000, &file).expect_last(422, "\"photo\" is a file");
}

#[test]
fn every_listener_is_dropped_however_the_upload_ends() {
    for (name, end) in [("a", END), ("a", ""), ("pause", END), ("bad-data", END)] {
        let site = Site::new();
        let holders = Rc::strong_count(&site.heard);
        let mut peer = site.send(&(file_head(name) + "one" + end));
        site.file().resume();
        peer.response();
        assert_eq!(Rc::strong_count(&site.heard), holders, "{name}");
    }
}
