//! Express, uvicorn and gunicorn, with no shutdown code, alone and behind `npm start`.
//!
//! `RUN_ROUNDS` sets how many shutdowns, and how many deploys, each of the six goes through.

use std::process::Command;
use std::{env, fs};

use super::{READY, Running, run};
use crate::support::folder::Folder;
use crate::support::load::{Load, OnRefusal};

const DEFAULT_ROUNDS: usize = 100;

const EXPRESS: &str = "node express.js";
const UVICORN: &str =
    "/usr/bin/python3 -m uvicorn --port {port} --no-access-log --lifespan off app:asgi";
const GUNICORN: &str = "/usr/bin/python3 -m gunicorn -b 127.0.0.1:{port} app:wsgi";

fn rounds() -> usize {
    env::var("RUN_ROUNDS").map_or(DEFAULT_ROUNDS, |it| it.parse().expect("RUN_ROUNDS is a count"))
}

fn prove(server: &str) {
    let folder = Folder::new();
    fs::write(folder.join("express.js"), include_str!("../../apps/real/express.js")).unwrap();
    fs::write(folder.join("app.py"), include_str!("../../apps/real/app.py")).unwrap();
    let script = server.replace("{port}", "$PORT");
    fs::write(folder.join("package.json"), format!(r#"{{"scripts":{{"start":"{script}"}}}}"#))
        .unwrap();
    for words in [server, "npm start"] {
        let command = || {
            let mut command = run(&folder);
            // Where Debian puts Express. And npm must not look for a newer npm.
            command.env("NODE_PATH", "/usr/share/nodejs").env("HOME", &folder.0);
            command.env("npm_config_update_notifier", "false").args(words.split(' '));
            command
        };
        let (shut_down, deployed) = (shut_down_under_load(command), deploy_under_load(command()));
        let rounds = rounds();
        println!(
            "{words}: {shut_down} answers in {rounds} shutdowns, {deployed} in as many deploys"
        );
    }
}

fn shut_down_under_load(command: impl Fn() -> Command) -> usize {
    let round = |_| {
        let running = Running::start(&mut command());
        let load = Load::start(running.address, OnRefusal::Leave);
        load.wait_for_answers();
        let (log, tally) = (running.stop(), load.stop());
        assert_eq!(tally.errors, [""; 0], "{log}");
        tally.answered
    };
    (0..rounds()).map(round).sum()
}

fn deploy_under_load(mut command: Command) -> usize {
    let mut running = Running::start(&mut command);
    let load = Load::start(running.address, OnRefusal::CountAnError);
    for _ in 0..rounds() {
        load.wait_for_answers();
        running.log.signal("HUP");
        running.log.wait_for(READY);
        running.log.wait_for("stopped the application");
    }
    load.wait_for_answers();
    let (tally, log) = (load.stop(), running.stop());
    assert_eq!(tally.errors, [""; 0], "{log}");
    assert!(!log.contains("Z ERROR"), "{log}");
    tally.answered
}

#[test]
#[ignore = "needs node, npm and node-express"]
fn express_loses_nothing() {
    prove(EXPRESS);
}

#[test]
#[ignore = "needs npm and uvicorn"]
fn uvicorn_loses_nothing() {
    prove(UVICORN);
}

#[test]
#[ignore = "needs npm and gunicorn"]
fn gunicorn_loses_nothing() {
    prove(GUNICORN);
}
