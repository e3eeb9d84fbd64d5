//! Which file a path leads to, and which files no path leads to.

use std::process::Command;
use std::{fs, thread};

use lastcall::Router;
use lastcall::files::Files;

use super::site::{Site, Visitor};
use crate::support::assert_has;
use crate::support::process::output_of;

#[test]
fn names_are_decoded_once() {
    let site = Site::with(&["a b+c.txt", "größe/日本.txt", "%2e%2e", "back\\slash", "what?"]);
    let mut visitor = site.visitor();
    visitor.expect_text("/a%20b+c.txt?v=2", "a b+c.txt");
    visitor.expect_text("/gr%C3%b6%C3%9Fe/%E6%97%A5%E6%9C%AC.txt", "größe/日本.txt");
    visitor.expect_text("/größe/日本.txt", "größe/日本.txt");
    visitor.expect_text("/%252e%252e", "%2e%2e");
    visitor.expect_text("/back%5Cslash", "back\\slash");
    visitor.expect_text("http://example.com/what%3F", "what?");
}

#[test]
fn the_type_follows_the_extension_in_any_case() {
    let site = Site::with(&[]);
    let mut visitor = site.visitor();
    for (name, media_type) in [
        ("a.html", "text/html; charset=utf-8"),
        ("app.min.Js", "text/javascript; charset=utf-8"),
        ("IMG_1.JPG", "image/jpeg"),
        ("a.wasm", "application/wasm"),
        ("live.ts", "video/mp2t"),
        ("film.mkv", "video/x-matroska"),
        ("a.unheard-of", "application/octet-stream"),
        ("html", "application/octet-stream"),
        ("apple-app-site-association", "application/json"),
        (".well-known/apple-app-site-association", "application/json"),
        (".well-known/matrix/server", "application/json"),
        (".well-known/webfinger", "application/jrd+json"),
        ("webfinger", "application/octet-stream"),
        ("site.css/readme", "application/octet-stream"),
    ] {
        site.write(name, "");
        assert_eq!(visitor.get(&format!("/{name}")).header("content-type"), Some(media_type));
    }
}

#[test]
fn a_compressed_drawing_says_so_and_is_not_compressed_twice() {
    let site = Site::with(&["logo.SVGZ", "logo.SVGZ.br"]);
    let describe = |files| {
        let response = Visitor::of(files).ask("GET", "/logo.SVGZ", &[("Accept-Encoding", "br")]);
        assert_eq!(response.text(), "logo.SVGZ");
        ["content-type", "content-encoding"].map(|it| response.header(it).unwrap_or("-")).join(" ")
    };
    assert_eq!(describe(site.files()), "image/svg+xml gzip");
    assert_eq!(describe(site.files().precompressed(true)), "image/svg+xml gzip");
    assert_eq!(describe(site.files().media_type("svgz", "a/b").unwrap()), "a/b -");
}

#[test]
fn types_can_be_added_and_replaced() {
    let site = Site::with(&["part.GCODE", "main.ts", "a.tar.gz", "a.gz"]);
    let added =
        [(" .gcode", "text/x-gcode; charset=utf-8"), ("*.TS", "text/plain"), ("tar.gz", "a/b")];
    let add = |files: Files, (extension, media_type)| files.media_type(extension, media_type);
    let mut visitor = Visitor::of(added.into_iter().try_fold(site.files(), add).unwrap());
    for (target, (_, media_type)) in ["/part.GCODE", "/main.ts", "/a.tar.gz"].into_iter().zip(added)
    {
        assert_eq!(visitor.get(target).header("content-type"), Some(media_type));
    }
    assert_eq!(visitor.get("/a.gz").header("content-type"), Some("application/gzip"));
    for (bad, named) in
        [(("", "a/b"), "extension"), (("x", "text"), "type"), (("x", "a/b;\r\nX: 1"), "type")]
    {
        assert_has(&add(site.files(), bad).unwrap_err().to_string(), named);
    }
}

#[test]
fn a_folder_has_its_index_and_no_listing() {
    let site = Site::with(&["index.html", "docs/index.html", "bare/a", "odd/index.html/a"]);
    let mut visitor = site.visitor();
    visitor.expect_text("/", "index.html");
    visitor.expect_text("/docs/", "docs/index.html");
    assert_eq!(visitor.get("/docs/").header("content-type"), Some("text/html; charset=utf-8"));
    let too_long = format!("/{}", "n".repeat(5000));
    visitor.expect_status(404, &["/bare/", "/odd/", "/bare/a/", "/bare/a/b", &too_long]);
}

#[test]
fn a_redirect_is_relative_keeps_the_query_and_stays_on_this_host() {
    let site = Site::with(&["example.com/http:x/a", "\\example.com/a", "é \"/a"]);
    let mut visitor = site.visitor();
    visitor.expect_redirect("/example.com?a=1&b=%2F", "./example.com/?a=1&b=%2F");
    visitor.expect_redirect("//example.com", "../example.com");
    visitor.expect_redirect("http://other.example//example.com", "../example.com");
    visitor.expect_redirect("/\\example.com", "./%5Cexample.com/");
    visitor.expect_redirect("/é%20\"?<b>#é", "./%C3%A9%20%22/?%3Cb%3E%23%C3%A9");
    visitor.expect_redirect("/example.com/http:x", "./http:x/");
}

/// So that a guard on `/admin` sees every request for a file below it.
#[test]
fn a_doubled_slash_is_redirected_and_tells_nothing_of_the_file() {
    let site = Site::with(&["admin/a"]);
    let mut visitor = site.visitor();
    visitor.expect_redirect("//admin/a", "../../admin/a");
    visitor.expect_redirect("/admin///missing//?a=//", "../../../../../admin/missing/?a=//");
}

#[test]
fn no_spelling_of_a_path_leaves_the_root() {
    let site = Site::with(&["../secret", "docs/a"]);
    let mut visitor = site.visitor();
    visitor
        .expect_status(400, &["/../secret", "/docs/../../secret", "/%2E%2e/secret", "/./docs/a"]);
    visitor.expect_status(400, &["/..%2Fsecret", "/docs%2fa", "/docs/a%00.png"]);
    visitor.expect_status(404, &["/%C0%AE%C0%AE/secret", "/%%32%65%%32%65/secret"]);
    let absolute = site.root.with_file_name("secret").display().to_string();
    visitor.expect_status(301, &[&format!("/{}", absolute.replace(' ', "%20"))]);
    visitor.expect_status(404, &["/..\\secret", "/docs%5Ca", &absolute.replace(' ', "%20")]);
}

#[test]
fn dotfiles_are_hidden_but_for_well_known() {
    let site = Site::with(&[".env", ".git/config", "a/.b", ".well-known/c", ".well-known/.d"]);
    let mut visitor = site.visitor();
    visitor.expect_status(404, &["/.env", "/%2Eenv", "/.git", "/.git/config", "/a/.b"]);
    visitor.expect_status(404, &["/.well-known/.d"]);
    visitor.expect_text("/.well-known/c", ".well-known/c");
}

#[test]
fn symlinks_that_stay_inside_work() {
    let site = Site::with(&["v2/index.html", "v2/a"]);
    site.link("latest", "v2");
    site.link("absolute", site.root.join("v2/a"));
    site.link("v2/round", "../../root/latest/a");
    site.link("self", ".");
    let mut visitor = site.visitor();
    for target in ["/latest/a", "/absolute", "/latest/round", "/self/v2/a"] {
        visitor.expect_text(target, "v2/a");
    }
    visitor.expect_text("/latest/", "v2/index.html");
    visitor.expect_redirect("/latest", "./latest/");
    visitor.expect_redirect("/self", "./self/");
}

#[test]
fn symlinks_that_leave_or_lead_to_a_dotfile_do_not() {
    let site = Site::with(&["../secret", "../root-2/a", ".env"]);
    site.link("relative", "../secret");
    site.link("absolute", site.root.with_file_name("secret"));
    site.link("index.html", "relative");
    site.link("up", "..");
    site.link("sibling", "../root-2");
    site.link("env", ".env");
    site.link("circle", "circle");
    site.link("dangling", "nothing");
    let mut visitor = site.visitor();
    visitor.expect_status(404, &["/relative", "/absolute", "/", "/up", "/up/secret", "/sibling/a"]);
    visitor.expect_status(404, &["/env", "/circle", "/dangling"]);

    let mut visitor = Visitor::of(site.files().outside_links(true));
    for target in ["/relative", "/absolute", "/", "/up/secret"] {
        visitor.expect_text(target, "../secret");
    }
    visitor.expect_redirect("/sibling", "./sibling/");
    visitor.expect_status(404, &["/env", "/circle", "/dangling"]);
    visitor.expect_status(400, &["/../secret"]);
}

#[test]
fn links_into_hidden_folders_work_as_kubernetes_and_pnpm_make_them() {
    let package = "node_modules/.pnpm/vue@3/node_modules/vue";
    let site = Site::with(&["..1/index.html", "..2/index.html", &format!("{package}/vue.js")]);
    site.link("..data", "..1");
    site.link("index.html", "..data/index.html");
    site.link("node_modules/vue", ".pnpm/vue@3/node_modules/vue");
    site.link("all", "..data");
    let mut visitor = site.visitor();
    visitor.expect_text("/", "..1/index.html");
    site.link("..data", "..2");
    visitor.expect_text("/", "..2/index.html");
    visitor.expect_redirect("/all", "./all/");
    visitor.expect_text("/node_modules/vue/vue.js", &format!("{package}/vue.js"));
    visitor.expect_status(404, &["/..data/index.html", &format!("/{package}/vue.js")]);
}

#[test]
fn a_folder_that_keeps_turning_into_a_symlink_never_leads_outside() {
    let site = Site::with(&["real/a", "../outside/a"]);
    site.link("link", "../outside");
    let mut visitor = site.visitor();
    let rename = |from, to| fs::rename(site.root.join(from), site.root.join(to)).unwrap();
    thread::scope(|scope| {
        let swapper = scope.spawn(|| {
            for name in ["real", "link"].into_iter().cycle().take(10_000) {
                rename(name, "swapped");
                rename("swapped", name);
            }
        });
        while !swapper.is_finished() {
            let response = visitor.get("/swapped/a");
            assert!(response.status() == 404 || response.text() == "real/a", "{response:?}");
        }
    });
}

#[test]
fn fifos_and_devices_are_missing_and_block_nothing() {
    let site = Site::with(&[]);
    assert!(output_of(Command::new("mkfifo").arg(site.root.join("fifo"))).status.success());
    site.link("index.html", "fifo");
    site.visitor().expect_status(404, &["/fifo", "/fifo/a", "/"]);
    Visitor::of(Files::folder("/dev").unwrap()).expect_status(404, &["/null", "/zero"]);
}

/// Linux tells a FIFO's waiting writer of any reader that has come, even one that has gone again.
#[test]
#[cfg(all(target_os = "linux", not(lastcall_qemu)))]
fn a_fifo_is_never_opened_so_its_writer_lives() {
    use crate::support::process::Process;
    let site = Site::with(&[]);
    let fifo = site.root.join("fifo");
    assert!(output_of(Command::new("mkfifo").arg(&fifo)).status.success());
    site.link("link", "fifo");
    let writer = Process::spawn(Command::new("sh").args(["-c", r#"echo news >"$0""#]).arg(&fifo));
    let is_waiting = || {
        let status = fs::read_to_string(format!("/proc/{}/stat", writer.id())).unwrap();
        status.contains("(sh) S")
    };
    while !is_waiting() {
        thread::yield_now();
    }
    let mut visitor = Visitor::of(site.files().listing(true));
    visitor.expect_status(404, &["/fifo", "/link", "/fifo/", "/fifo/a"]);
    assert!(!visitor.get("/").text().contains("fifo"));
    assert!(is_waiting());
    assert_eq!(fs::read_to_string(&fifo).unwrap(), "news\n");
    writer.expect_exit(0);
}

#[test]
fn a_deploy_can_swap_a_root_that_is_a_symlink() {
    let site = Site::with(&["1/a", "2/a"]);
    site.link("2/b", "a");
    ["1/a", "2/a"].into_iter().for_each(|path| site.set_modified(path, 1));
    site.link("current", "1");
    let mut visitor = Visitor::of(Files::folder(site.root.join("current")).unwrap());
    visitor.expect_text("/a", "1/a");
    let old = visitor.tag_of("/a");
    site.link("current", "2");
    assert_eq!(visitor.ask("GET", "/a", &[("If-None-Match", &old)]).text(), "2/a");
    visitor.expect_text("/b", "2/a");
}

#[test]
fn under_a_wildcard_only_its_part_is_looked_up() {
    let site = Site::with(&["index.html", "docs/a b", "../secret"]);
    let routes = Router::new().route("GET", "/{user}/static/{*rest}", site.files());
    let mut visitor = Visitor::of(routes.route("GET", "/index.html", site.files()));
    visitor.expect_text("/me/static/", "index.html");
    visitor.expect_text("/me/st%61tic/docs/a%20b", "docs/a b");
    visitor.expect_text("/index.html", "index.html");
    visitor.expect_redirect("/\\me/static/docs?q", "./docs/?q");
    visitor.expect_status(400, &["/me/static/..%2Fsecret"]);
    assert_eq!(visitor.ask("HEAD", "/me/static/", &[]).status(), 200);
}

#[test]
fn a_root_that_has_gone_has_no_files() {
    let mut visitor = Site::with(&["a"]).visitor();
    visitor.expect_status(404, &["/", "/a"]);
}

#[test]
fn options_succeeds_and_other_methods_get_405() {
    let site = Site::with(&["a"]);
    let response = site.visitor().ask("DELETE", "/a", &[]);
    assert_eq!((response.status(), response.header("allow")), (405, Some("GET, HEAD, OPTIONS")));
    let response = site.visitor().ask("OPTIONS", "/", &[]);
    assert_eq!((response.status(), response.header("allow")), (204, Some("GET, HEAD, OPTIONS")));
}

#[test]
fn a_root_that_is_no_folder_is_an_error_that_names_it() {
    let site = Site::with(&["file"]);
    for (name, cause) in [("file", "file: not a directory"), ("absent", "absent: No such file")] {
        assert_has(&Files::folder(site.root.join(name)).unwrap_err().to_string(), cause);
    }
}
