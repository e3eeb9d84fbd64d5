//! The units of `docs/deploying.md` under the real service manager.

#![cfg(target_os = "linux")]

use super::manager::Manager;
use super::recipe::with_demo_routes;
use crate::support::client::Client;

const INSTANCES: [&str; 2] = ["lastcall-core@1", "lastcall-core@2"];

/// Each of the page's units has its name in its first line.
fn with_the_units() -> Manager {
    let manager = Manager::start("cores");
    for rest in include_str!("../../../docs/deploying.md").split("```ini\n# ").skip(1) {
        let (name, unit) = rest.split("```").next().unwrap().split_once('\n').unwrap();
        let unit = with_demo_routes(unit);
        manager.add_unit(name, &unit.replace("=3800", &format!("={}", manager.address)));
    }
    manager
}

#[test]
#[ignore = "needs systemd, and root to make namespaces and a control group"]
fn two_instances_share_a_socket_and_restart_under_load_with_no_loss() {
    let manager = with_the_units();
    manager.systemctl(&format!("start {}", INSTANCES.join(" ")));
    manager.expect_no_loss_during(|manager| {
        for instance in INSTANCES {
            manager.systemctl(&format!("stop {instance}"));
            let status = Client::connect(manager.address).get("/").status;
            assert_eq!(status, 200, "the other serves alone");
            assert_eq!(manager.property(instance, "ActiveState"), "inactive");
            assert_eq!(manager.property(instance, "Result"), "success");
            manager.systemctl(&format!("start {instance}"));
        }
        for instance in INSTANCES.repeat(2) {
            manager.systemctl(&format!("restart {instance}"));
        }
    });
}
