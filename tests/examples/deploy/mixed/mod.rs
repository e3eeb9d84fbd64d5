//! Good and bad releases of real applications, deployed under load with the unit of `docs/run.md`.
//!
//! `RUN_ROUNDS` sets the number of deploys, and `SEED` their order. Every ten have every kind.

#![cfg(target_os = "linux")]

mod account;
mod clients;

use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use serde_json::Value;

use super::manager::Manager;
use super::run::{UNIT, add_the_unit, point};
use crate::support::folder::Folder;
use clients::{Clients, Habit};

const LASTCALL: &str = env!("CARGO_BIN_EXE_lastcall");

/// Short waits, as the bad releases use them up. The clients play a proxy that has ended TLS.
const FLAGS: &str = "--probation-ms 1s --restart-timeout-ms 6s --hung-timeout-ms 3s \
    --shutdown-timeout-ms 2s --ready-host shop.example --ready-scheme https \
    --trusted-proxies 127.0.0.1";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Good,
    /// It exits as it starts.
    Broken,
    /// Its ready path answers 500.
    Unready,
    /// It listens, and answers nothing.
    HangingEarly,
    /// It exits at its tenth order.
    Dying,
    /// It freezes at its tenth order.
    HangingLate,
}
use Kind::*;

struct Deploy {
    release: usize,
    kind: Kind,
    ended: u128,
}

/// In milliseconds, on the clock that the applications read too.
fn now() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis()
}

fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |it| it.parse().expect(name))
}

fn shuffled_kinds(seed: usize) -> impl Iterator<Item = Kind> {
    let mut state = seed as u64;
    let ten = move || {
        let mut kinds =
            [Good, Good, Good, Good, Broken, Unready, HangingEarly, Dying, Dying, HangingLate];
        kinds.sort_by_cached_key(|_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            state
        });
        kinds
    };
    std::iter::repeat_with(ten).flatten()
}

struct Site {
    manager: Manager,
    folder: Folder,
    /// The application's file, by name and text.
    source: (&'static str, &'static str),
}

impl Site {
    fn install(&self, release: usize, kind: Kind) {
        let path = self.folder.join(&release.to_string());
        fs::create_dir(&path).unwrap();
        fs::write(path.join(self.source.0), self.source.1).unwrap();
        fs::write(path.join("release"), format!("{release} {kind:?}")).unwrap();
        point(&self.folder.join("current"), &release.to_string());
    }

    fn deploy(&self, release: usize, kind: Kind, by_systemd: bool) -> Deploy {
        self.install(release, kind);
        let output = match by_systemd {
            true => self.manager.run(&["systemctl", "--user", "reload", UNIT]),
            false => self.manager.run(&[LASTCALL, "deploy", "--listen", &self.address()]),
        };
        let expected = Some(i32::from(kind != Good));
        assert_eq!(output.status.code(), expected, "release {release}, {kind:?}: {output:?}");
        assert_eq!(output.stderr.is_empty(), kind == Good, "a failure has a reason: {output:?}");
        Deploy { release, kind, ended: now() }
    }

    fn address(&self) -> String {
        self.manager.address.to_string()
    }

    fn status(&self) -> Value {
        let output = self.manager.run(&[LASTCALL, "status", "--json", "--listen", &self.address()]);
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }
}

fn prove(source: (&'static str, &'static str), command: &str, more: &[Habit]) {
    let (rounds, seed) = (setting("RUN_ROUNDS", 100), setting("SEED", 1));
    let site = Site { manager: Manager::start(source.0), folder: Folder::new(), source };
    let (manager, address) = (&site.manager, site.manager.address);
    site.install(0, Good);
    add_the_unit(manager, &site.folder.join("current"), &format!("{FLAGS} -- {command}"));
    manager.systemctl(&format!("start {UNIT}"));
    let pid = manager.property(UNIT, "MainPID");

    // The last long request is waited for, so a short run has shorter ones.
    let long = Habit::Order { ms: (rounds * 300).min(20_000), reuses: true };
    let quick = [true, true, false, false].map(|reuses| Habit::Order { ms: 20, reuses });
    let clients = Clients::start(address, [&quick[..], &[long, Habit::Events], more].concat());
    let (mut deploys, mut serving) = (Vec::<Deploy>::new(), 0);
    for (release, kind) in (1..=rounds).zip(shuffled_kinds(seed)) {
        // Each kind goes both ways in turn, and the kinds do not all begin with the same way.
        let earlier = deploys.iter().filter(|it| it.kind == kind).count();
        deploys.push(site.deploy(release, kind, (earlier + kind as usize) % 2 == 0));
        serving = if kind == Good { release } else { serving };
        assert_eq!(clients::release_at(address), serving, "after release {release}, {kind:?}");
        let status = site.status();
        let folder = status["serving"]["folder"].as_str().unwrap();
        assert!(folder.ends_with(&format!("/{serving}")), "{status}");
        assert_eq!(status["last_deploy"]["succeeded"], kind == Good, "{status}");
        let bad = deploys.iter().filter(|it| it.kind != Good).count();
        assert_eq!(status["failed_deploys"], bad, "each was really tried: {status}");
    }
    let requests = clients.stop();
    let journal = fs::read_to_string(site.folder.join("journal")).unwrap();
    println!("{command}, seed {seed}: {}", account::settle(&deploys, &requests, &journal));

    let rolled_back = deploys.iter().filter(|it| matches!(it.kind, Dying | HangingLate));
    assert_eq!(site.status()["rollbacks"], rolled_back.count());
    assert_eq!(manager.property(UNIT, "MainPID"), pid, "systemd never had to restart it");
    manager.systemctl(&format!("stop {UNIT}"));
    assert_eq!(manager.property(UNIT, "Result"), "success");
}

#[test]
#[ignore = "needs node, node-express, node-ws, systemd, and root"]
fn express_loses_only_what_is_inside_a_bad_copy() {
    let source = ("release.js", include_str!("../../../apps/real/release.js"));
    prove(source, "env NODE_PATH=/usr/share/nodejs node release.js", &[Habit::WebSocket]);
}

#[test]
#[ignore = "needs gunicorn, python3-django, systemd, and root"]
fn django_loses_only_what_is_inside_a_bad_copy() {
    let source = ("release.py", include_str!("../../../apps/real/release.py"));
    prove(source, "/usr/bin/python3 -m gunicorn --workers 2 --threads 8 release:wsgi", &[]);
}
