//! The player in a real browser, on the traces of real loops.

mod browser;
mod truth;

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use browser::{Browser, DOWN, END, ENTER, ESCAPE, HOME, LEFT, RIGHT, SHIFT, TAB};
use lastcall::{Config, Lifecycle, Loop, Router};
use timeline::chart::Window;
use timeline::page::{self, Run};
use timeline::trace::Trace;

/// Written by the binary of the first release: an idle connection, a slow request and SIGTERM.
const VERSION_1: &str = include_str!("../fixtures/version-1.jsonl");

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn play(traces: &[(&str, &str)]) -> Browser {
    let run = |&(title, lines): &(&str, &str)| Run {
        title: title.into(),
        trace: Trace::parse(lines).unwrap(),
    };
    let runs: Vec<_> = traces.iter().map(run).collect();
    Browser::open(&page::write(&runs, Window::default()).unwrap())
}

fn lines_of(lp: &mut Loop) -> String {
    let mut lines = Vec::new();
    lp.start_trace().write_to(&mut lines).unwrap();
    String::from_utf8(lines).unwrap()
}

/// Each target takes 500 ms to answer, and a job 700 ms. The shutdown begins at 100 ms.
fn shutdown_with(targets: &[&str], job: &str) -> String {
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.start_trace();
    let mut config = Config::default();
    config.listen = "127.0.0.1:0".into();
    let lifecycle = Lifecycle::new(&mut lp, config).unwrap();
    let routes = Router::new().get("/{*any}", |lp, _, res| {
        let timer = lp.set_timeout(ms(500), |_| res.text("ok"));
        lp.set_label(timer, "the answer");
    });
    let address = lifecycle.serve(&mut lp, routes).unwrap().local_addr(&lp).unwrap();
    let (mut clients, began) = (Vec::new(), Instant::now());
    for target in targets {
        let mut client = TcpStream::connect(address).unwrap();
        client.write_all(format!("GET {target} HTTP/1.1\r\nHost: a\r\n\r\n").as_bytes()).unwrap();
        clients.push(client);
        while lp.active_handles().iter().filter(|it| it.label == "the answer").count()
            < clients.len()
        {
            assert!(began.elapsed() < Duration::from_secs(30), "{target} did not arrive");
            lp.run_for(Duration::ZERO).unwrap();
        }
    }
    let job = lp.guard(job.to_string());
    lp.set_timeout(ms(100), move |lp| lifecycle.shut_down(lp));
    let end = lp.set_timeout(ms(700), move |_| {
        clients.iter_mut().for_each(|client| _ = client.read(&mut [0; 512]));
        drop(job);
    });
    lp.unref(end);
    lp.run().unwrap();
    lines_of(&mut lp)
}

#[track_caller]
fn assert_has(text: String, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// What the page shows at each step, going forward. It must show the same going back.
fn every_step(page: &Browser) -> Vec<String> {
    let steps = page.run(
        "const shown = (index) => (player.go(index), $('sentence').textContent + '\\n' +
             document.querySelector('main').textContent + $('phases').textContent);
         const indices = [...player.replay.steps.keys()];
         return [indices.map(shown), indices.toReversed().map(shown).reverse()];",
    );
    assert_eq!(steps[0], steps[1]);
    let steps: Vec<String> = serde_json::from_value(steps[0].clone()).unwrap();
    for words in ["undefined", "NaN", "null", "a record of the kind", "is in the state"] {
        assert_eq!(steps.iter().find(|step| step.contains(words)), None);
    }
    steps
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_shows_the_phase_the_queues_and_what_keeps_the_loop_alive() {
    let page = play(&[("run", &shutdown_with(&["/slow"], "a job"))]);
    assert_eq!(page.press(&["s"]).text("#sentence"), "The shutdown begins (asked to stop).");
    assert_eq!(page.text("#phases [aria-current] b"), "timers");
    let why = "It listens for connections, and has 1 open connection. | It is due in 400 ms. | \
               Its work is still in progress.";
    assert_eq!(page.text("#holders .why"), why);
    assert_has(page.text("#holders .name"), "| answer | a job");
    assert_eq!(page.text("#referenced"), "3 referenced");
    assert_eq!(page.text("#queue .value"), "in 400 ms | in 600 ms");
    assert_eq!(page.text("#connections li"), "1 GET /slow Handling");
    assert_eq!(page.text(".state.occupied > text, .tokens text"), "Handling | 1");

    let steps = every_step(&page).concat();
    assert_has(steps.clone(), "GET /slow on connection 1 is answered with 200 after 500 ms.");
    assert_has(steps, "1 callback queued for close or flush");
    assert_eq!(page.press(&[END]).text("#holders"), "Nothing.");

    // The diagram has each event that moves the output in the docs, and each that moves the input
    // while the output is idle. A test of the library keeps the docs equal to the code.
    let docs = include_str!("../../../../../docs/architecture.md");
    let arrows = docs.split("[*] --> On").next().unwrap().lines().filter(|it| it.contains(" --> "));
    let events =
        arrows.filter(|it| !it.contains("OpenBody -->")).filter_map(|it| it.split_once(": "));
    let drawn = page.text("#arrows title");
    let drawn: BTreeSet<&str> = drawn.split(" | ").flat_map(|it| it.split(" or ")).collect();
    assert_eq!(drawn, events.map(|(_, event)| event).collect());
    assert_has(page.text("[data-state=Idle] title"), "Between requests.");
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_keyboard_alone_plays_a_trace_of_the_first_release() {
    let page = play(&[("old", VERSION_1), ("new", &shutdown_with(&[], "a job"))]);
    assert_has(page.press(&[RIGHT]).press(&[RIGHT]).press(&[LEFT]).text("#position"), "event 1 of");
    assert_has(page.press(&[SHIFT, RIGHT]).text("#sentence"), "Turn 1 is over, and 1 handle keeps");
    assert_has(page.press(&[SHIFT, RIGHT]).text("#sentence"), "Turn 2 is over");
    assert_has(page.press(&[SHIFT, LEFT]).text("#sentence"), "Turn 1 is over");
    assert_has(page.press(&[SHIFT, "S"]).text("#sentence"), "SIGTERM has arrived");
    assert_eq!(page.text("#connections .value"), "Idle | Handling");
    assert_has(page.press(&[END]).press(&[RIGHT]).text("#sentence"), "the exit code is 0.");
    assert_has(page.press(&[HOME]).press(&[LEFT]).text("#position"), "event 0 of");
    assert_eq!(page.press(&[" "]).text("#play"), "Pause");
    assert_eq!(page.press(&[" "]).text("#play"), "Play");

    let background = "return getComputedStyle(document.body).backgroundColor";
    assert_ne!(page.run(background), page.press(&["d"]).run(background));
    assert_has(page.press(&["?"]).text("dialog[open]"), "One turn back or forward");
    assert_eq!(page.press(&[ESCAPE]).text("dialog[open]"), "");
    every_step(&page);

    page.run("$('speed').focus()");
    page.press(&[DOWN]).press(&[DOWN]).press(&[DOWN]).press(&["k"]);
    page.wait_for("#sentence", "the exit code is 0.");
    assert_eq!(page.text("#play"), "Play");
    page.run("$('runs').focus()");
    assert_eq!(page.press(&[DOWN]).text("#signal"), "Jump to the shutdown");
    assert_eq!(page.press(&[" "]).text("#play"), "Pause");
    assert_eq!(page.press(&[TAB]).press(&[ENTER]).text("#theme"), "Dark");
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_timeline_and_the_slider_scrub() {
    let page = play(&[("run", &shutdown_with(&["/"], "a job"))]);
    // The middle of the run, when the loop waits for the answer.
    assert_has(page.click("#plot").text("#position"), "0.1");
    assert_eq!(page.text("#phases [aria-current] b"), "wait");
    let cursor = "return parseFloat($('cursor').style.left)";
    assert!((14.0..18.0).contains(&page.run(cursor).as_f64().unwrap()));
    let part = page.click("#scrub").run("return player.replay.index / $('scrub').max");
    assert!((0.45..0.55).contains(&part.as_f64().unwrap()), "{part}");
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn targets_labels_and_titles_stay_text() {
    let targets = [
        "/</script><script>document.body.remove()</script>",
        "/<!--<script>",
        "/\"'><img/src=x/onerror=document.body.remove()>&amp;${x}$&",
    ];
    let label = "</SCRIPT ><u>\u{2028}{/* the traces */}<script src=\"dom.js\">";
    let page = play(&[("</title><u>", &shutdown_with(&targets, label))]);
    let steps = every_step(&page).concat();
    for target in targets {
        assert_has(steps.clone(), &format!("calls the handler for GET {target}, and"));
        assert_has(page.text("#lanes"), target);
    }
    assert_has(steps, label);
    assert_eq!(page.text("h1"), "</title><u>");
    assert_eq!(page.run("return document.querySelectorAll('img, u').length"), 0);
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_killed_process_ends_where_it_was() {
    let lines = shutdown_with(&["/stuck"], "a job");
    let call = lines.find(r#""event":"call""#).unwrap();
    let torn = call + lines[call..].find('\n').unwrap() + 9;
    let page = play(&[("run", &lines[..torn])]);
    assert_has(page.press(&[END]).text("#sentence"), "stops inside the handler for GET /stuck,");
    assert_eq!(page.text("#phases [aria-current]"), "poll in a handler");
    assert_eq!(page.text("#connections li"), "1 GET /stuck Handling");
    assert_eq!(page.text("#signal:disabled"), "No signal heard");
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_tells_what_was_done_to_a_process_that_could_not_record_it() {
    let lines = shutdown_with(&["/stuck"], "a job");
    let blocked = &lines
        [..=lines.find(r#""event":"return""#).and_then(|it| lines[..it].rfind('\n')).unwrap()];
    let ending = |how| {
        format!(
            r#"{blocked}{{"at":1000,"event":"sent","name":"SIGTERM"}}
           {{"at":9000,"event":"ended",{how}}}"#
        )
    };
    let (killed, exited) = (ending(r#""name":"SIGKILL""#), ending(r#""code":1,"last_line":"bye""#));
    let page = play(&[("killed", &killed), ("exited", &exited)]);
    assert_has(page.press(&["s"]).text("#sentence"), "SIGTERM is sent, and the loop never hears");
    assert_eq!(page.text("#phases [aria-current]"), "poll in a handler");
    assert_has(page.text("#marks"), "SIGTERM");
    assert_has(
        page.press(&[END]).text("#sentence"),
        "is ended by SIGKILL inside the handler for GET /stuck",
    );
    page.run("player.choose(1)");
    assert_has(page.press(&[END]).text("#sentence"), "exits with code 1 inside the handler");
    assert_has(page.text("#sentence"), "Its last line is “bye”.");
    page.expect_no_errors();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_phone_shows_the_buttons_and_the_whole_sentence_whatever_the_target() {
    let target = format!("/\u{202e}{}", "long".repeat(40));
    let page = play(&[("run", &shutdown_with(&[&target], "a \u{202e}job"))]);
    page.resize(360, 640);
    let hidden = page.run(
        "const isSeen = (it, box = it.getBoundingClientRect()) => box.top >= 0 &&
             box.bottom <= innerHeight + 1 && box.right <= 360 && it.scrollHeight <= it.clientHeight + 1;
         return [...player.replay.steps.keys()].flatMap((index) => {
             player.go(index), scrollTo(0, index % 2 * 9999);
             return [$('sentence'), $('back'), $('forward')].every((it) => isSeen(it)) ? [] : $('sentence').textContent;
         })",
    );
    assert_eq!(hidden, serde_json::json!([]));
    let steps = every_step(&page).concat() + &page.text("#lanes");
    assert!(steps.contains("a ?job") && !steps.contains('\u{202e}'));
    page.expect_no_errors();
}

/// With `--nocapture` this prints how long things took. It asserts only what keeps them short.
#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_full_trace_makes_a_page_of_few_elements() {
    let mut lp = Loop::with_manual_clock().unwrap();
    lp.start_trace();
    for number in 0..10_000 {
        lp.set_timeout(ms(3_600_000 - number), |_| {});
    }
    lp.set_interval(ms(1), |_, _| {});
    lp.run_for(ms(13_000)).unwrap();
    let room = 65_536 - (lines_of(&mut lp).lines().count() - 1);
    let _jobs: Vec<_> = (0..room).map(|number| lp.guard(format!("job {number}"))).collect();
    let page = play(&[("run", &lines_of(&mut lp))]);
    println!(
        "load: {} ms",
        page.run("return performance.getEntriesByType('navigation')[0].duration | 0")
    );

    assert_has(page.press(&[END]).text("#position"), "event 65,537 of 65,537");
    assert_has(page.text("#holders"), "×10,000");
    assert_has(page.text("#queue"), "and 9,971 more");
    assert!(page.run("return document.querySelectorAll('*').length").as_u64() < Some(3000));
    for (what, index) in [("one step", "65536 - n"), ("a jump from end to end", "(n % 2) * 65536")]
    {
        let script = format!(
            "const began = performance.now();
             for (let n = 0; n < 50; n++) player.go({index}), document.body.offsetHeight;
             return ((performance.now() - began) / 50).toFixed(1)"
        );
        println!("{what}, with layout: {} ms", page.run(&script).as_str().unwrap());
    }
    page.expect_no_errors();
}
