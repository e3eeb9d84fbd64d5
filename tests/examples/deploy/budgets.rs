//! Each recipe's times add up: noticing, draining, closing resources, and only then SIGKILL.

use lastcall::Config;

use super::recipe::read;
use crate::support::{after, number};

const MOST_KEPT_FOR_RESOURCES_MS: u64 = 2000;
const WATCHDOG_MS: u64 = 1000;

/// `noticed_ms` and `killed_ms` count from SIGTERM.
#[track_caller]
fn assert_adds_up(recipe: &str, noticed_ms: u64, killed_ms: u64) {
    let mut config = Config::default();
    for name in ["DRAIN_DELAY_MS", "DEADLINE_MS", "SHUTDOWN_TIMEOUT_MS"] {
        if recipe.contains(name) {
            config.set(name, &number(recipe, name).to_string()).unwrap();
        }
    }
    let times = [config.drain_delay, config.limits.deadline.unwrap(), config.shutdown_timeout];
    let [delay, deadline, shutdown] = times.map(|time| time.as_millis() as u64);
    let drain = shutdown - MOST_KEPT_FOR_RESOURCES_MS.min(shutdown / 5);
    assert!(noticed_ms <= delay, "it stops accepting before the balancer notices");
    assert!(delay + deadline < drain, "the last request has less than its deadline");
    assert!(shutdown + WATCHDOG_MS < killed_ms, "SIGKILL can come first");
}

#[test]
fn kubernetes_probes_delay_deadline_and_grace_period_add_up() {
    assert_manifest_adds_up("kubernetes.yaml");
    assert_manifest_adds_up("kubernetes-node.yaml");
}

fn assert_manifest_adds_up(name: &str) {
    let manifest = read(name);
    let readiness = |key| number(after(&manifest, "readinessProbe:"), key);
    let noticed =
        readiness("periodSeconds") * readiness("failureThreshold") + readiness("timeoutSeconds");
    let killed = number(&manifest, "terminationGracePeriodSeconds");
    assert!(!manifest.contains("preStop"), "its time would come out of the grace period");
    assert_adds_up(&manifest, noticed * 1000, killed * 1000);
    assert_eq!(number(&manifest, "containerPort"), number(&manifest, "name: PORT"));
}

#[test]
fn the_unit_behind_haproxy_outlasts_its_health_checks() {
    let (proxy, unit) = (read("haproxy.cfg"), read("lastcall@.service"));
    let checks = number(&proxy, " inter ") * number(&proxy, " fall ");
    let noticed = checks + number(&proxy, "timeout check") * 1000;
    assert_adds_up(&unit, noticed, number(&unit, "TimeoutStopSec") * 1000);
}

#[test]
fn with_no_balancer_the_shutdown_ends_before_the_supervisor_gives_up() {
    let unit = read("lastcall.service");
    assert_adds_up(&unit, 0, number(&unit, "TimeoutStopSec") * 1000);
    let docker_stop_ms = 10_000;
    assert_adds_up(&read("Dockerfile"), 0, docker_stop_ms);
}
