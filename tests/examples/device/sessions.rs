//! Logging in, and all that ends with a session.

#[path = "../../../examples/device/login.rs"]
#[expect(dead_code, reason = "the rest is tested in the program")]
mod login;

use std::fs;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::rc::Rc;

use lastcall::sse::{Broadcast, BroadcastLimits};
use lastcall::{Handler, Router, with_state};

use super::{Device, PASSWORD, configure};
use crate::ext::sse::subscriber::Subscriber;
use crate::ext::tls::authority::Authority;
use crate::http::rig::{Rig, post_head};
use crate::support::client::{Client, Response, get, post};
use crate::support::process::{Process, example};
use crate::support::pty::Pty;
use crate::support::{assert_has, uninterrupted};

#[test]
#[ignore = "needs chromium, chromedriver and openssl"]
fn the_console_works_until_the_session_ends_and_then_the_page_shows_the_login() {
    let Pty { port, device: mut cable } = Pty::open();
    let path = fs::read_link(format!("/proc/self/fd/{}", port.as_raw_fd())).unwrap();
    let device = Device::start(|_, command| _ = command.env("SERIAL_PORT", path));
    let page = device.browse();
    page.submit("#network", "address", "192.168.1.300");
    page.wait_for_text("#status", "The address must be four numbers");

    // As from another tab: this page is not told.
    let log_out = "fetch('api/logout', { method: 'POST' })";
    let url = device.url("api/serial").replace("https", "wss");
    let script = format!(
        "const socket = new WebSocket('{url}');
         socket.onopen = () => {log_out};
         return new Promise((done) => socket.onclose = (event) => done(event.code))"
    );
    assert_eq!(page.run(&script), 1008);
    page.wait_for_text("#status", "Your session has ended");
    page.wait_until("main", "!element.checkVisibility()");

    page.submit("#login", "password", PASSWORD);
    cable.write_all("prêt\n".as_bytes()).unwrap();
    page.submit("#serial", "line", "AT");
    page.wait_for_text("#console", "prêt");
    page.click("#logout button");
    page.wait_until("#login", "element.checkVisibility()");
    device.server.signal("TERM");
    device.server.expect_exit(0);
    let mut heard = [0; 16];
    let count = uninterrupted(|| cable.read(&mut heard)).unwrap();
    assert_eq!(&heard[..count], b"AT\r");
}

#[test]
#[ignore = "needs curl and openssl"]
fn a_logout_ends_that_sessions_stream_and_upload_and_no_others() {
    let device = Device::with_updater("cat >flash");
    device.ca.write("image", "firmware");
    device.log_in();
    let mut other = device.watch_progress();
    fs::rename(device.ca.path("jar"), device.ca.path("other")).unwrap();
    device.log_in();
    let progress = device.watch_progress();
    assert_has(&device.refusal("network", &["-H", "Origin: https://localhost:1"]), "own page");

    let token = device.ca.read("jar").split_whitespace().last().unwrap().to_owned();
    let form = "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\nlate\r\n--b--";
    let headers = format!(
        "Cookie: __Host-session={token}\r\nContent-Type: multipart/form-data; boundary=b\r\n\
         Content-Length: {}\r\nExpect: 100-continue",
        form.len()
    );
    let mut upload = device.ca.connect(device.address);
    upload.send(post_head("/api/firmware", &headers));
    assert_eq!(Response::read_head(&mut upload.0).unwrap().status, 100);

    device.expect_ok("logout", &["-d", ""]);
    progress.expect_exit(0);
    assert_eq!(upload.send(form).response().status, 401);
    assert_eq!(device.refusal("network", &[]), "log in first");
    assert_eq!(device.refusal("login", &["-d", "password=guess"]), "that is not the password");

    fs::rename(device.ca.path("other"), device.ca.path("jar")).unwrap();
    device.expect_ok("firmware", &["-F", "image=@image"]);
    other.wait_for("the update is done");
    assert_eq!(device.ca.read("flash"), "firmware");
}

#[test]
fn a_stream_ends_when_its_session_expires_or_is_pushed_out() {
    let sessions = Rc::new(login::Sessions::new("x".into()));
    let news = Broadcast::new(BroadcastLimits::default());
    let stream = lastcall::handler(move |lp, req, res| {
        news.subscribe_until(lp, req, res, &login::SessionEnd::of(req)?);
        Ok(())
    });
    let routes = Router::new().post("/", with_state(&sessions, login::log_in));
    let rig = Rig::with_routes(routes.route("GET", "/", stream.on_head(sessions.gate())));
    let log_in = || {
        let form = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 10";
        let response = rig.send(post_head("/", form) + "password=x").response();
        let cookie = response.header("set-cookie").unwrap().split(';').next().unwrap();
        get("/").replace("\r\n\r\n", &format!("\r\nCookie: {cookie}\r\n\r\n"))
    };
    let expect_end = |request: &str, cause: &dyn Fn()| {
        let stream = Subscriber::new(rig.send(request).stream);
        cause();
        stream.for_each(drop);
        assert_eq!(rig.send(request).response().status, 401);
    };
    expect_end(&log_in(), &|| (0..16).for_each(|_| _ = log_in()));
    let request = log_in();
    rig.advance(12 * 3_600_000 - 1);
    expect_end(&request, &|| rig.advance(1));
}

#[test]
#[ignore = "needs openssl"]
fn there_is_no_login_without_https() {
    let ca = Authority::new();
    let mut command = configure(&ca, example("device"));
    let (_server, address) = Process::serve(command.env("LISTEN", "http://127.0.0.1:0"));
    for request in [get("/"), post("/api/login", "password=x")] {
        let response = Client::connect(address).send(request).response();
        assert_eq!(response.status, 403);
        assert_has(response.text(), "https://");
    }
    assert_eq!(Client::connect(address).get("/readyz").status, 200);
    let unsafe_start = Process::spawn(command.env_remove("TLS_CERT").env_remove("TLS_KEY"));
    assert_has(&unsafe_start.expect_exit(2), "the login needs HTTPS");
}
