//! `--static`: folders beside the application.

use std::fs;
use std::os::unix::fs::symlink;

use super::{APP, GATED, READY, Running, run};
use crate::support::assert_has;
use crate::support::client::{Client, post, sent};
use crate::support::folder::Folder;
use crate::support::process::Process;

fn write(folder: &Folder, name: &str, text: &str) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn with_files(names: &[&str], flags: &str) -> (Folder, Running) {
    let folder = Folder::new();
    names.iter().for_each(|name| write(&folder, name, name));
    let running = Running::start(run(&folder).args(flags.split(' ')).arg(APP));
    (folder, running)
}

#[test]
fn all_below_a_prefix_is_the_folders_and_nothing_else_is() {
    let files = ["dist/app.js", "dist/.env", "secret", "icons/a.svg"];
    let (_folder, running) = with_files(&files, "--static /assets=dist --static /assets/i/=icons");
    assert_eq!(running.get("/assets/app.js?v=1").text(), "dist/app.js");
    assert_eq!(running.get("/assets/i/a.svg").text(), "icons/a.svg");
    for (path, status) in [
        ("/assets/missing.js", 404),
        ("/assets/.env", 404),
        ("/assets/", 404),
        ("/assets", 301),
        ("/assets//app.js", 301),
        ("/assets/../secret", 400),
        ("/assets/%2e%2e/secret", 400),
        ("/assets/..%2fsecret", 400),
    ] {
        assert_eq!(running.get(path).status, status, "{path}");
    }
    for body in ["x".into(), "x".repeat(5000)] {
        let mut client = Client::connect(running.address);
        assert_eq!(client.send(post("/assets/app.js", &body)).response().status, 405);
    }
    for path in ["/", "/assetsfoo", "/assetsfoo/app.js", "//assets/app.js", "/app.js"] {
        assert_eq!(running.get(path).text(), format!("the app's {path}"));
    }
    running.stop();
}

#[test]
fn a_folder_at_the_root_answers_only_for_its_files() {
    let files = ["public/robots.txt", "public/echo", "public/.env", "public/img/a.png", "secret"];
    let (_folder, running) = with_files(&files, "--static /=public");
    assert_eq!(running.get("/robots.txt").text(), "public/robots.txt");
    assert_eq!(running.get("/img/a.png").text(), "public/img/a.png");
    for path in ["/", "/img", "/img/", "/.env", "/../secret", "/a%2Fb", "//robots.txt", "/users"] {
        assert_eq!(running.get(path).text(), format!("the app's {path}"));
    }
    assert_eq!(Client::connect(running.address).send(post("/echo", "hi")).response().text(), "hi");
    let handshake = "GET /robots.txt HTTP/1.1\r\nHost: a\r\nSec-WebSocket-Version: 13\r\n\r\n";
    assert_has(Client::connect(running.address).send(handshake).response().text(), "the app's");
    running.stop();
}

#[test]
fn the_settings_for_files_apply_and_a_pattern_is_the_path_in_the_url() {
    let files = ["d/a.js", "d/a.js.gz", "d/b.gpx", "d/c.woff2", "d/v1/a.js", "d/all/a.js"];
    let flags = "--static /all/of=d,/some=d,/=d --immutable /all/,/some/v1/,*.woff2 \
                 --precompressed --media-types gpx=application/gpx+xml";
    let (_folder, running) = with_files(&files, flags);
    let is_kept = |path| running.get(path).header("cache-control").unwrap().contains("immutable");
    assert_eq!(["/all/of/a.js", "/some/v1/a.js", "/some/c.woff2"].map(is_kept), [true; 3]);
    assert_eq!(["/some/a.js", "/some/all/a.js", "/v1/a.js"].map(is_kept), [false; 3]);
    assert_eq!(running.get("/some/b.gpx").header("content-type"), Some("application/gpx+xml"));
    let request = "GET /some/a.js HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n";
    assert_eq!(Client::connect(running.address).send(request).response().text(), "d/a.js.gz");
    running.stop();
}

#[test]
fn a_request_during_the_start_gets_the_file_that_the_command_builds() {
    let folder = Folder::new();
    folder.flag("wait");
    let script = GATED.replace("exec", "mkdir dist; printf built >dist/a; exec");
    let running = Running::early(run(&folder).args(["--static=/assets=dist", "sh", "-c", &script]));
    let mut client = sent(running.address, "/assets/a");
    fs::remove_file(folder.join("wait")).unwrap();
    assert_eq!(client.response().text(), "built");
    running.stop();
}

#[test]
fn the_folder_is_that_of_the_copy_that_serves() {
    let folder = Folder::new();
    ["one", "two"].iter().for_each(|it| write(&folder, &format!("{it}/dist/a"), it));
    write(&folder, "bare/readme", "");
    let release = |name| {
        symlink(name, folder.join("next")).unwrap();
        fs::rename(folder.join("next"), folder.join("current")).unwrap();
    };
    release("one");
    let flags = ["--chdir=current", "--static=/assets=dist", "--probation-ms=10m", APP];
    let mut running = Running::start(run(&folder).args(flags));

    release("bare");
    assert_eq!(running.get("/assets/a").text(), "one");
    running.log.signal("HUP");
    assert_has(&running.log.wait_for("the deploy failed"), "bare/dist");
    assert_eq!(running.get("/assets/a").text(), "one");

    release("two");
    running.log.signal("HUP");
    running.log.wait_for(READY);
    assert_eq!(running.get("/assets/a").text(), "two");

    assert_eq!(running.get("/exit").status, 502);
    running.log.wait_for("the deploy failed");
    assert_eq!(running.get("/assets/a").text(), "one");
    running.stop();
}

#[test]
fn a_missing_folder_fails_the_start_and_a_bad_pair_is_bad_usage() {
    let folder = Folder::new();
    let fails = |flag, code| Process::spawn(run(&folder).args([flag, APP])).expect_exit(code);
    assert_has(&fails("--static=/assets=dist", 1), "dist: No such file");
    assert_has(&fails("--precompressed", 2), "PRECOMPRESSED needs a folder to serve");
    for pair in ["dist", "a=dist", "=dist", "/a=", "//=d", "/{a}=d", "/a/../b=d", "/a=d,/a/=e"] {
        let process = Process::spawn(run(&folder).args(["--static", pair, APP]));
        assert_has(&process.expect_exit(2), "it takes PATH=FOLDER");
    }
}
