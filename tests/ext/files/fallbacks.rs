//! What stands in for a file that is not there.

use lastcall::Router;

use super::site::{Visitor, in_both_stores};

const PAGE: [(&str, &str); 1] = [("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")];

#[test]
fn nothing_does_by_default() {
    in_both_stores(&["index.html", "404.html", "about.html"], |files| {
        let response = Visitor::of(files).ask("GET", "/about", &PAGE);
        assert_eq!((response.status(), &*response.text()), (404, "no file has this path\n"));
    });
}

#[test]
fn a_single_page_answers_navigations_and_nothing_else() {
    in_both_stores(&["index.html", "assets/a.js"], |files| {
        let mut visitor = Visitor::of(Router::new().mount("/app", files.single_page(true)));
        for target in
            ["/app/users/jane.doe", "/app/users/", "/app/assets/", "/app/a%2Fb", "/app/%E9%"]
        {
            let page = visitor.ask("GET", target, &PAGE);
            assert_eq!((page.status(), &*page.text()), (200, "index.html"), "{target}");
            assert_eq!(page.header("content-type"), Some("text/html; charset=utf-8"));
            assert_eq!(page.header("vary"), Some("Accept"));
        }
        assert_eq!(visitor.ask("GET", "/app/assets/a.js", &PAGE).text(), "assets/a.js");
        for accept in ["*/*", "text/css,*/*;q=0.1", "application/json", "text/html;q=0"] {
            let missing = visitor.ask("GET", "/app/assets/b.js", &[("Accept", accept)]);
            assert_eq!((missing.status(), missing.header("vary")), (404, Some("Accept")));
        }
    });
}

#[test]
fn the_not_found_page_is_always_whole_and_always_404() {
    in_both_stores(&["404.html", "bare/a"], |files| {
        let mut visitor = Visitor::of(files.not_found_page(true));
        for target in ["/nothing.png", "/bare/", "/.env"] {
            let page = visitor.ask("GET", target, &[("Range", "bytes=1-"), ("If-None-Match", "*")]);
            assert_eq!(
                (page.status(), &*page.text(), page.header("etag")),
                (404, "404.html", None)
            );
            assert_eq!(page.header("content-type"), Some("text/html; charset=utf-8"));
        }
    });
}

#[test]
fn a_stand_in_that_is_missing_too_leaves_a_plain_404() {
    in_both_stores(&["a"], |files| {
        let mut visitor = Visitor::of(files.single_page(true).not_found_page(true));
        assert_eq!(visitor.ask("GET", "/b", &PAGE).status(), 404);
    });
}

#[test]
fn a_clean_url_yields_to_a_file_and_wins_over_a_folder() {
    let paths = ["about.html", "v1.2.html", "blog.html", "blog/a.html", "b", "b.html", "docs/a"];
    in_both_stores(&paths, |files| {
        let mut visitor = Visitor::of(files.clean_urls(true));
        for name in ["about", "v1.2", "blog", "blog/a"] {
            visitor.expect_text(&format!("/{name}"), &format!("{name}.html"));
        }
        assert_eq!(visitor.get("/about").header("content-type"), Some("text/html; charset=utf-8"));
        visitor.expect_text("/b", "b");
        visitor.expect_redirect("/docs", "./docs/");
        visitor.expect_status(404, &["/about/", "/contact"]);
    });
}
