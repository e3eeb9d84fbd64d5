//! Traces of real loops on the manual clock, drawn both ways.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use lastcall::{Config, Lifecycle, Loop, Router};
use timeline::chart::{Chart, Window};
use timeline::trace::Trace;
use timeline::{gist, picture, terminal};
use unicode_width::UnicodeWidthStr;

const PATIENCE: Duration = Duration::from_secs(30);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn record(start: impl FnOnce(&mut Loop)) -> String {
    let mut lp = Loop::with_manual_clock().unwrap();
    let trace = lp.start_trace();
    start(&mut lp);
    lp.run().unwrap();
    let mut lines = Vec::new();
    trace.write_to(&mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}

/// The terminal's drawing and the SVG. Whatever the trace, the first must fit a screen.
fn draw(lines: &str, window: Window) -> (String, String) {
    let chart = Chart::new(&Trace::parse(lines).unwrap(), window).unwrap();
    let text = terminal::draw(&chart);
    assert!(text.lines().all(|line| line.width() <= 80), "{text}");
    assert!(text.lines().count() <= 50 && !text.contains('\x1b'), "{text}");
    (text, picture::draw(&chart))
}

#[track_caller]
fn row<'a>(text: &'a str, label: &str) -> &'a str {
    let row = text.lines().find(|line| line.trim_start().starts_with(label));
    row.unwrap_or_else(|| panic!("no row for {label:?} in:\n{text}"))
}

/// A row's plot and note, with each run of one letter as that letter.
#[track_caller]
fn shape(text: &str, label: &str) -> String {
    let mut letters: Vec<char> = row(text, label).chars().skip(27).collect();
    letters.dedup_by(|a, b| a == b && !a.is_alphabetic());
    String::from_iter(letters)
}

fn shut_down_at(lp: &mut Loop, millis: u64) -> Lifecycle {
    let mut config = Config::default();
    (config.listen, config.limits.deadline) = ("127.0.0.1:0".into(), None);
    let lifecycle = Lifecycle::new(lp, config).unwrap();
    let same = lifecycle.clone();
    lp.set_timeout(ms(millis), move |lp| same.shut_down(lp));
    lifecycle
}

#[test]
fn handles_and_resources_are_drawn_on_either_side_of_the_lines() {
    let lines = record(|lp| {
        let lifecycle = shut_down_at(lp, 300);
        lifecycle.on_close("cache", |_, closing| closing.fail("no disk"));
        lifecycle.on_close("db pool", |lp, closing| _ = lp.set_timeout(ms(300), |_| closing.ok()));
        let job = lp.guard("job");
        lp.set_timeout(ms(600), |_| drop(job));
    });
    let (text, svg) = draw(&lines, Window::default());
    assert_eq!(shape(&text, "job"), "=|= : done");
    assert_eq!(shape(&text, "signal listeners x2"), ".|. : left open");
    assert_eq!(shape(&text, "db pool"), " | ~ : closed");
    assert_eq!(shape(&text, "cache"), " | ! : failed");
    assert_eq!(shape(&text, "referenced handles"), "43|320 :");
    for words in ["asked to stop at 0.30 s", "deadline at 8.30 s", "exit code 1", "no disk"] {
        assert!(text.contains(words) && svg.contains(words), "{words} in:\n{text}");
    }
}

#[test]
fn a_crowd_is_grouped_and_the_connection_that_held_the_exit_stands_out() {
    let mut clients = Vec::new();
    let lines = record(|lp| {
        let routes = Router::new().get("/{ms}", |lp, req, res| {
            lp.set_timeout(ms(req.target()[1..].parse().unwrap()), |_| res.text(""));
        });
        let server = shut_down_at(lp, 1000).serve(lp, routes).unwrap();
        let deadline = Instant::now() + PATIENCE;
        for wait in [[1].repeat(150), [2000].repeat(150), vec![60_000]].concat() {
            let mut client = TcpStream::connect(server.local_addr(lp).unwrap()).unwrap();
            client
                .write_all(format!("GET /{wait} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes())
                .unwrap();
            clients.push(client);
        }
        while lp.active_handles().len() < clients.len() + 2 {
            assert!(Instant::now() < deadline, "the requests did not arrive");
            lp.run_for(Duration::ZERO).unwrap();
        }
    });
    let (text, svg) = draw(&lines, Window::default());
    assert!(row(&text, "150 idle at shutdown").ends_with("200, shutdown"), "{text}");
    assert!(row(&text, "148 busy at shutdown").ends_with("200, shutdown"), "{text}");
    let stuck = text.lines().find(|line| line.contains("GET /60000")).expect(&text);
    assert!(stuck.contains("###") && stuck.contains('!') && stuck.contains("504"), "{text}");
    assert!(row(&text, "open connections").ends_with("9 is 301"), "{text}");
    assert!(svg.len() < 50_000);
}

/// A trace of these connection records, a millisecond apart.
fn of_connections(records: impl IntoIterator<Item = (u64, &'static str)>) -> String {
    let line = |(at, (id, members))| format!("\n{{\"at\":{at}000,\"id\":{id},{members}}}");
    let lines: String = (1..).zip(records).map(line).collect();
    format!(r#"{{"format":"lastcall-trace","version":1}}{lines}"#)
}

const IDLE: &str = r#""event":"connection","state":"Idle""#;
const HANDLING: &str = r#""event":"connection","state":"Handling","request":"GET /slow""#;
const FORCED: &str = r#""event":"connection","state":"Closed","reason":"forced""#;

#[test]
fn a_request_is_not_given_the_status_of_the_one_before() {
    let answered = r#""event":"request","request":"GET /","status":200,"ending":"answered""#;
    let (text, _) = draw(&of_connections([(1, answered), (1, HANDLING)]), Window::default());
    assert!(row(&text, "socket GET /slow").ends_with(" open") && !text.contains("200"), "{text}");
}

#[test]
fn the_busy_connection_comes_first_though_idle_ones_outlast_it() {
    let records = (1..40).map(|id| (id, IDLE)).chain([(40, HANDLING), (41, HANDLING)]);
    let lines = of_connections(records.chain([(40, FORCED), (41, FORCED), (1, IDLE)]));
    let (text, _) = draw(&lines, Window::default());
    let mut lanes = text.lines().skip_while(|line| !line.starts_with("connections"));
    assert!(lanes.nth(1).unwrap().contains("GET /slow"), "{text}");
}

#[test]
fn a_trace_is_not_written_over() {
    let (file, lines) = (tempfile::NamedTempFile::new().unwrap(), record(|_| {}));
    std::fs::write(&file, &lines).unwrap();
    for option in ["--html", "--svg"] {
        let mut timeline = Command::new(env!("CARGO_BIN_EXE_timeline"));
        let output = timeline.arg(file.path()).arg(option).arg(file.path()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("is a trace"), "{output:?}");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), lines);
    }
}

#[test]
fn a_long_run_shows_its_shutdown_unless_asked_for_more() {
    let lines = record(|lp| {
        shut_down_at(lp, 600_000);
        lp.set_timeout(ms(600_100), |_| {});
        lp.set_interval(ms(5), |lp, tick| lp.unref(tick));
    });
    let (text, _) = draw(&lines, Window::default());
    assert!(text.contains("600.05 s") && text.contains("--from 0"), "{text}");
    assert!(text.contains("The trace was full"), "{text}");
    let (text, _) = draw(&lines, Window { from: Some(0.0), to: None });
    assert!(text.contains(" 0 s ") && !text.contains("--from 0"), "{text}");
}

#[test]
fn labels_stay_text_and_many_of_them_stay_few_lanes() {
    let lines = record(|lp| {
        for number in 0..200 {
            let timer = lp.set_timeout(ms(number), |_| {});
            lp.set_label(timer, format!("<b>&\x1b[2J\n{}{number}", "世界".repeat(20)));
        }
    });
    let (text, svg) = draw(&lines, Window::default());
    assert!(text.contains("189 more lanes") && text.contains("界199"), "{text}");
    assert!(svg.contains("&lt;b&gt;&amp;?[2J?") && !svg.contains("<b>"));
}

#[test]
fn a_loop_with_nothing_to_do_can_be_drawn() {
    let (text, _) = draw(&record(|_| {}), Window::default());
    assert!(text.contains("0 turns") && text.contains("exit code 0"), "{text}");
}

#[test]
fn what_is_not_a_trace_gets_an_error_that_says_why() {
    let cut = record(|_| {}) + "{\"at\":";
    for (text, cause) in [
        ("", "was killed"),
        ("{}", "not a trace's"),
        (r#"{"format":"lastcall-trace","version":2}"#, "version 2"),
        (&cut, "line 3 is not JSON"),
    ] {
        let error = Trace::parse(text).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_trace_that_a_kill_cut_short_is_drawn_as_far_as_it_goes() {
    let lines = record(|lp| _ = lp.set_timeout(ms(5), |_| {}));
    let (text, _) = draw(&lines[..lines.len() - 10], Window::default());
    assert!(row(&text, "timeout").ends_with("fired"), "{text}");
    assert!(text.contains("its process was killed") && !text.contains("exit code"), "{text}");
}

#[test]
fn a_trace_of_the_first_release_is_drawn() {
    let (text, _) = draw(include_str!("fixtures/version-1.jsonl"), Window::default());
    assert!(row(&text, ":44534 GET /slow?ms=400").ends_with("200, shutdown"), "{text}");
    assert!(text.contains("SIGTERM at 0.11 s") && text.contains("exit code 0"), "{text}");
}

#[test]
fn two_pictures_have_the_same_gist_if_only_their_times_differ() {
    let gist = |wait, label: &'static str, code: u8| {
        let lines = record(|lp| {
            shut_down_at(lp, wait);
            let job = lp.guard(label);
            lp.set_timeout(ms(2 * wait), |_| drop(job));
            lp.set_exit_code(code);
        });
        gist::of(&draw(&lines, Window::default()).1).unwrap()
    };
    assert_eq!(gist(300, "job", 0), gist(377, "job", 0));
    assert_ne!(gist(300, "job", 0), gist(300, "chore", 0));
    assert_ne!(gist(300, "job", 0), gist(300, "job", 1));
}

#[test]
fn the_demo_fails_with_a_program_that_is_no_server() {
    let program = env!("CARGO_BIN_EXE_timeline");
    let output = Command::new(program).args(["--demo", program]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("ended without logging"));
}
