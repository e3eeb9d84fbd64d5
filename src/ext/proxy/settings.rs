//! Whose word to take for who the client is.

use super::TrustedProxies;
use crate::settings::{Group, Setting};

pub(crate) fn trusted_proxies() -> Setting<String> {
    let help = "Addresses and CIDR ranges, or unix, that may say who the client is";
    Setting::new(Group::Network, "TRUSTED_PROXIES", help, |list, value| {
        value.text().parse::<TrustedProxies>().map(|_| *list = value.text())
    })
}

pub(crate) fn proxy_protocol() -> Setting<bool> {
    let help = "Expect a PROXY protocol header on each connection from TRUSTED_PROXIES";
    Setting::switch(Group::Network, "PROXY_PROTOCOL", help, |is_on, on| *is_on = on)
}
