//! An upload on its way to a file or a pipe.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::rc::Rc;

use lastcall::fd::{self, Writable};
use lastcall::form::Form;
use lastcall::pool::{Pool, PoolLimits};
use lastcall::{Handler, Plan, Router, handler};

use crate::http::rig::{Rig, post_head, would_block};
use crate::support::client::post;
use crate::support::folder::Folder;

const FILE: &str = "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n";
const FIELD: &str = "--b\r\nContent-Disposition: form-data; name=note\r\n\r\nhello\r\n";
const END: &str = "--b--\r\n";

fn form_head(length: usize) -> String {
    let headers =
        format!("Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {length}");
    post_head("/", &headers)
}

fn form(body: &str) -> String {
    form_head(body.len()) + body
}

/// It answers with what it stored of a form, or of any other body.
fn spooling(folder: PathBuf) -> Rig {
    let route = handler(move |lp, req, res| {
        let (form, body) = (req.multipart(lp, &res), res.request_body());
        let disk = Pool::new(lp, "disk", PoolLimits::default()).unwrap();
        let send_back = res.and_then(|_, file: File, res| {
            res.pipe_exact(file.metadata()?.len(), file);
            Ok(())
        });
        match form {
            Ok(form) => fd::spool(&form, &disk, &folder, send_back),
            Err(_) => fd::spool(&body, &disk, &folder, send_back),
        }
    });
    Rig::with_routes(Router::new().route("POST", "/", route.with_plan(Plan::stream())))
}

#[test]
fn a_spooled_upload_is_whole_and_never_has_a_name() {
    let folder = Folder::new();
    let rig = spooling(folder.0.clone());
    for count in [0, 1, 200_000] {
        let data = String::from_iter((0..count).map(|number| format!("{number},")));
        for request in [post("/", &data), form(&format!("{FIELD}{FILE}{data}\r\n{FIELD}{END}"))] {
            let (start, last) = request.split_at(request.len() - 1);
            let mut peer = rig.send(start);
            assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 0);
            let response = peer.send(last).response();
            assert!(response.status == 200 && response.text() == data, "{count} numbers");
        }
    }
}

#[test]
fn no_file_comes_of_a_request_that_fails_after_it() {
    let folder = Folder::new();
    let (rig, file) = (spooling(folder.0.clone()), format!("{FILE}image\r\n"));
    for (body, status) in [
        (format!("{file}{file}{END}"), 422),
        (format!("{FIELD}{END}"), 422),
        (format!("{file}{FIELD}"), 400),
    ] {
        assert_eq!(rig.send(form(&body)).response().status, status, "{body}");
    }
    let mut cut = rig.send(post_head("/", "Content-Length: 99") + "half");
    cut.half_close();
    rig.until(|| rig.seen().completed.len() == 4);
    assert_ne!(rig.seen().completed[3].0, Some(200));
}

#[test]
fn a_failure_to_store_is_answered_once_the_client_has_sent_it_all() {
    let rig = spooling(Folder::new().join("missing"));
    let mut peer = rig.send(post_head("/", "Content-Length: 8") + "half");
    assert!(peer.is_quiet());
    peer.send("more").expect(500, "");
}

#[test]
fn a_piped_file_ends_only_if_the_rest_of_its_form_is_good() {
    for (rest, status) in [(END, 200), ("!bad!\r\n", 400)] {
        let (pipe, mut far_end) = UnixStream::pair().unwrap();
        far_end.set_nonblocking(true).unwrap();
        let sink = Rc::new(RefCell::new(None::<Writable>));
        let given = sink.clone();
        let route = handler(move |lp, req, res| {
            let (upload, sink) = (req.multipart(lp, &res)?, given.borrow().clone().unwrap());
            upload.on_file(move |_, file| sink.pipe_from(file, |_, _| {}));
            upload.on_end(res.and_then(|_, _: Form, res| {
                res.end();
                Ok(())
            }));
            Ok(())
        });
        let rig =
            Rig::with_routes(Router::new().route("POST", "/", route.with_plan(Plan::stream())));
        sink.replace(Some(Writable::new(&mut rig.lp(), pipe).unwrap()));

        let start = format!("{FILE}image\r\n{FIELD}");
        let mut peer = rig.send(form_head(start.len() + rest.len()) + &start);
        rig.until(|| far_end.read(&mut [0; 16]).is_ok_and(|count| count == "image".len()));
        assert_eq!(peer.send(rest).response().status, status);
        rig.advance(0);
        assert_eq!(would_block(&far_end.read(&mut [0])), status != 200);
    }
}
