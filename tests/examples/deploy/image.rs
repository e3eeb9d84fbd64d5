//! What the Dockerfile sets and copies.

use lastcall::Config;

use super::recipe::read;
use crate::support::assert_has;

#[test]
fn a_port_that_the_platform_injects_is_bound_on_every_interface() {
    let dockerfile = read("Dockerfile");
    let own = dockerfile.lines().filter_map(|line| line.strip_prefix("ENV ")?.split_once('='));
    let variables: Vec<_> = own.chain([("PORT", "8080")]).collect();
    let mut config = Config::default();
    // In the order in which they are read from the environment.
    for setting in Config::settings() {
        for (name, value) in variables.iter().filter(|(name, _)| *name == setting.name()) {
            config.set(name, value).unwrap();
        }
    }
    assert_eq!(config.listen, "0.0.0.0:8080");
}

#[test]
fn the_image_has_tls_and_the_root_certificates() {
    let (dockerfile, roots) = (read("Dockerfile"), "/etc/ssl/certs/ca-certificates.crt");
    assert_has(&dockerfile, "--features tls");
    assert_has(&dockerfile, &format!("COPY --from=build {roots} {roots}"));
}

#[test]
fn every_recipe_serves_a_folder_and_not_the_demo_routes() {
    assert_has(&read("Dockerfile"), "\nCMD [\"/srv/www\"]");
    assert_has(&read("kubernetes.yaml"), "args: [/srv/www]");
    for unit in ["lastcall.service", "lastcall@.service"] {
        assert_has(&read(unit), "ExecStart=/usr/local/bin/lastcall /srv/www");
    }
}
