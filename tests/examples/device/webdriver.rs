//! Chromium under chromedriver, which types, clicks and chooses files as a person would.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::client::{Client, post};
use crate::support::folder::Folder;
use crate::support::process::Process;
use crate::support::{PATIENCE, browser, number};

/// Dropping it ends the driver's process group, and so the browser.
pub struct Page {
    address: SocketAddr,
    session: String,
    _driver: Process,
    _profile: Folder,
}

impl Page {
    pub fn open(url: &str) -> Page {
        let profile = Folder::new();
        let mut command = Command::new("chromedriver");
        let mut driver = Process::spawn(command.arg("--port=0").env("TMPDIR", &profile.0));
        let port = number(&driver.wait_for("started successfully"), "port") as u16;
        let wanted = json!({ "goog:chromeOptions": { "args": browser::flags(&profile) } });
        let (address, session) = (([127, 0, 0, 1], port).into(), String::new());
        let mut page = Page { address, session, _driver: driver, _profile: profile };
        let made = page.call("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        page.session = format!("/{}", made["sessionId"].as_str().unwrap());
        page.call("/url", json!({ "url": url }));
        page
    }

    /// Types `text` into a field, or chooses the file of that name, and submits the field's form.
    pub fn submit(&self, form: &str, field: &str, text: &str) {
        self.wait_until(
            &format!("{form} button"),
            "element.checkVisibility() && !element.disabled",
        );
        let field = self.find(&format!("{form} [name={field}]"));
        self.call(&format!("{field}/clear"), json!({}));
        self.call(&format!("{field}/value"), json!({ "text": text }));
        self.click(&format!("{form} button"));
    }

    pub fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.find(selector)), json!({}));
    }

    /// Runs `script` in the page, and returns what it returns, or what that promises.
    pub fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": [] }))
    }

    pub fn limit_upload(&self, bytes_per_second: u64) {
        let link = json!({ "latency": 0, "download_throughput": -1, "upload_throughput": bytes_per_second });
        self.call("/chromium/network_conditions", json!({ "network_conditions": link }));
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let shown = format!("element.textContent.includes({}) || element.textContent", json!(text));
        self.wait_until(selector, &shown);
    }

    #[track_caller]
    pub fn wait_until(&self, selector: &str, expression: &str) {
        let script =
            format!("const element = document.querySelector(arguments[0]); return {expression}");
        let began = Instant::now();
        loop {
            let found = self.call("/execute/sync", json!({ "script": script, "args": [selector] }));
            if found == true {
                return;
            }
            assert!(began.elapsed() < 2 * PATIENCE, "in {selector}, {expression} is {found}");
        }
    }

    fn find(&self, selector: &str) -> String {
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    fn call(&self, path: &str, body: Value) -> Value {
        let request = post(&format!("/session{}{path}", self.session), &body.to_string());
        let response = Client::connect(self.address).send(request).response();
        assert_eq!(response.status, 200, "{path}: {}", response.text());
        serde_json::from_slice::<Value>(&response.body).unwrap()["value"].take()
    }
}
