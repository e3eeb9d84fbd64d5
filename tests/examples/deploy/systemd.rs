//! The shipped units under the real service manager.

#![cfg(target_os = "linux")]

use std::net::SocketAddr;

use super::manager::Manager;
use crate::lifecycle::rig::{eventually, last_pid_in, unfinished};
use crate::support::client::{Client, get, sent};

/// Long enough that a manager which did not wait for it would kill it first.
const SLOW: &str = "/slow?ms=700";

/// A request that the process now serving has begun on.
fn in_flight(address: SocketAddr, target: &str) -> Client {
    let mut client = Client::connect(address);
    client.get("/");
    client.send(get(target));
    client
}

fn activated(name: &str) -> Manager {
    let mut manager = Manager::start(name);
    manager.systemctl("start lastcall.socket");
    assert_eq!(manager.property("lastcall", "ActiveState"), "inactive");
    assert_eq!(Client::connect(manager.address).get("/").status, 200);
    manager.log.wait_for("listening on");
    // It returns once the manager has heard `READY`.
    manager.systemctl("start lastcall");
    manager
}

fn reload(manager: &mut Manager) {
    manager.systemctl("reload lastcall");
    let successor = last_pid_in(&manager.log.wait_for("took over the listeners"));
    // The old process sends it as it confirms, which the manager may yet have to read.
    eventually(|| manager.property("lastcall", "MainPID") == successor.to_string());
}

#[track_caller]
fn expect_clean_stop(manager: &Manager, unit: &str) {
    assert_eq!(manager.property(unit, "ActiveState"), "inactive");
    assert_eq!(manager.property(unit, "Result"), "success");
}

/// The successor was not systemd's child when it was named, so systemd does not wait for it by
/// itself. It does wait for any other process, which hides this until the old one has gone.
#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_stop_or_restart_long_after_a_reload_waits_for_the_successor() {
    for verb in ["stop", "restart"] {
        let mut manager = activated("long-after-reload");
        let mut on_old = unfinished(manager.address);
        reload(&mut manager);
        assert_eq!(on_old.send("x").response().text(), "x");
        drop(on_old);
        eventually(|| manager.count_processes("lastcall") == 1);
        let mut on_new = in_flight(manager.address, SLOW);
        manager.systemctl(&format!("{verb} lastcall"));
        assert_eq!(on_new.response().text(), "slow result\n", "{verb}");
        if verb == "stop" {
            expect_clean_stop(&manager, "lastcall");
        }
    }
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_stop_or_restart_after_a_reload_waits_for_both_generations() {
    for verb in ["stop", "restart"] {
        for (old, new) in [("/slow?ms=2000", SLOW), (SLOW, "/slow?ms=2000")] {
            let mut manager = activated("after-reload");
            let on_old = in_flight(manager.address, old);
            reload(&mut manager);
            let on_new = in_flight(manager.address, new);
            manager.systemctl(&format!("{verb} lastcall"));
            for mut client in [on_old, on_new] {
                assert_eq!(client.response().text(), "slow result\n", "{verb}");
            }
            if verb == "stop" {
                expect_clean_stop(&manager, "lastcall");
            }
        }
    }
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_stop_waits_for_the_first_of_three_generations() {
    let mut manager = activated("three-generations");
    let mut oldest = in_flight(manager.address, "/slow?ms=3000");
    reload(&mut manager);
    reload(&mut manager);
    let mut newest = in_flight(manager.address, SLOW);
    manager.systemctl("stop lastcall");
    assert_eq!([oldest.response().status, newest.response().status], [200, 200]);
    expect_clean_stop(&manager, "lastcall");
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn reloads_and_restarts_under_load_lose_nothing() {
    let manager = activated("under-load");
    manager.expect_no_loss_during(|manager| {
        for _ in 0..5 {
            reload(manager);
            manager.systemctl("restart lastcall");
            // With no wait, the restart meets the handover at whatever step it has reached.
            manager.systemctl("reload lastcall");
            manager.systemctl("restart lastcall");
            // systemd allows five starts in ten seconds.
            manager.systemctl("reset-failed lastcall");
            manager.skip_log();
        }
    });
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_client_that_comes_after_a_stop_starts_the_service_again() {
    let manager = activated("activation");
    let mut client = in_flight(manager.address, SLOW);
    manager.systemctl("stop lastcall");
    assert_eq!(client.response().status, 200);
    expect_clean_stop(&manager, "lastcall");
    assert_eq!(sent(manager.address, "/").response().status, 200);
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn an_instance_is_listening_once_started_and_keeps_its_drain_delay_when_stopped() {
    let mut manager = Manager::start("instance");
    let unit = format!("lastcall@{}", manager.address.port());
    manager.systemctl(&format!("start {unit}"));
    let mut client = unfinished(manager.address);
    manager.systemctl(&format!("stop --no-block {unit}"));
    manager.log.wait_for("still accepting");
    assert_eq!(Client::connect(manager.address).get("/readyz").status, 503);
    assert_eq!(client.send("x").response().text(), "x");
    drop(client);
    manager.systemctl(&format!("stop {unit}"));
    expect_clean_stop(&manager, &unit);
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn a_successor_that_stops_without_being_asked_by_systemd_ends_cleanly() {
    let mut manager = activated("own-stop");
    reload(&mut manager);
    eventually(|| manager.count_processes("lastcall") == 1);
    let mut client = in_flight(manager.address, SLOW);
    manager.systemctl("kill --signal QUIT lastcall");
    assert_eq!(client.response().status, 200);
    drop(client);
    eventually(|| manager.property("lastcall", "ActiveState") == "inactive");
    expect_clean_stop(&manager, "lastcall");
}
