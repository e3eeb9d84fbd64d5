//! A page from a file, in Chromium under chromedriver, which presses keys and clicks as a person does.

use std::fs;
use std::io::{BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::{Duration, Instant};

use process_rig::Process;
use process_rig::http::{self, Response};
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);

// WebDriver's names for keys.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const SHIFT: &str = "\u{e008}";
pub const ESCAPE: &str = "\u{e00c}";
pub const END: &str = "\u{e010}";
pub const HOME: &str = "\u{e011}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";
pub const DOWN: &str = "\u{e015}";

/// It can reach no host, so a page that works here works offline.
const FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--window-size=1280,860",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// Dropping it ends the driver's process group, and so the browser.
pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
    folder: TempDir,
}

impl Browser {
    pub fn open(page: &str) -> Browser {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        let driver = Process::spawn(command.arg("--port=0").env("TMPDIR", folder.path())).unwrap();
        let line = driver.log.wait_for("started successfully", PATIENCE).unwrap();
        let port = line.trim_end_matches('.').rsplit(' ').next().unwrap();
        let (address, session) = (format!("127.0.0.1:{port}").parse().unwrap(), "/session".into());

        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let flags: Vec<_> = FLAGS.into_iter().chain(is_root.then_some("--no-sandbox")).collect();
        let timeouts = json!({ "script": PATIENCE.as_millis() as u64 });
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "timeouts": timeouts });
        let mut browser = Browser { address, session, _driver: driver, folder };
        let made = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());

        let file = browser.folder.path().join("run.html");
        fs::write(&file, page).unwrap();
        browser.call("/url", json!({ "url": format!("file://{}", file.display()) }));
        browser
    }

    /// Holds down each of `keys`, and then lets go of them.
    pub fn press(&self, keys: &[&str]) -> &Browser {
        let all = |kind| keys.iter().map(move |key| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = all("keyDown").chain(all("keyUp")).collect();
        self.act(json!({ "type": "key", "id": "keyboard", "actions": actions }))
    }

    /// In the middle of the element.
    pub fn click(&self, selector: &str) -> &Browser {
        let element = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let actions = json!([
            { "type": "pointerMove", "origin": element, "x": 0, "y": 0 },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.act(json!({ "type": "pointer", "id": "mouse", "actions": actions }))
    }

    /// The text that each such element shows, on one line, with ` | ` between elements.
    pub fn text(&self, selector: &str) -> String {
        let texts = "map((it) => (it.innerText ?? it.textContent).replace(/\\s+/g, ' ').trim())";
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.run(&format!("return {all}.{texts}.join(' | ')")).as_str().unwrap().into()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str, text: &str) {
        let began = Instant::now();
        while !self.text(selector).contains(text) {
            assert!(began.elapsed() < PATIENCE, "{selector} has {:?}", self.text(selector));
        }
    }

    pub fn run(&self, script: &str) -> Value {
        self.run_with(script, json!([]))
    }

    pub fn run_with(&self, script: &str, arguments: Value) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// Gives the page a phone's screen.
    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": true });
        self.call(
            "/goog/cdp/execute",
            json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }),
        );
    }

    /// An uncaught exception is one, and so is anything that the page tried to fetch.
    #[track_caller]
    pub fn expect_no_errors(&self) {
        assert_eq!(self.call("/se/log", json!({ "type": "browser" })), json!([]));
    }

    fn act(&self, source: Value) -> &Browser {
        self.call("/actions", json!({ "actions": [source] }));
        self
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let request = http::post(&(self.session.clone() + path), &body.to_string());
        let mut stream = http::connect(self.address, PATIENCE).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let response = Response::read(&mut BufReader::new(stream)).unwrap();
        assert_eq!(response.status, 200, "{path}: {}", response.text());
        let mut answer: Value = serde_json::from_slice(&response.body).unwrap();
        answer["value"].take()
    }
}
