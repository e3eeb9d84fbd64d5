//! Learning the real client from the proxies in front.

use std::io;

use super::{Feature, Lifecycle};
use crate::proxy::{TrustedProxies, settings};
use crate::{ConfigError, Loop};

pub(super) const FEATURE: Feature = Feature {
    settings: || {
        vec![
            settings::trusted_proxies().within(|config| &mut config.trusted_proxies),
            settings::proxy_protocol().within(|config| &mut config.proxy_protocol),
        ]
    },
    start,
};

fn start(lifecycle: &Lifecycle, _: &mut Loop) -> io::Result<()> {
    let (config, wiring) = (lifecycle.config(), &lifecycle.0.wiring);
    let trusted: TrustedProxies = config.trusted_proxies.parse()?;
    if config.proxy_protocol {
        if trusted.is_empty() {
            let why = "PROXY_PROTOCOL is on, so TRUSTED_PROXIES must say who sends it";
            return Err(ConfigError(why.into()).into());
        }
        let senders = trusted.clone();
        wiring.add_preamble.replace(Some(Box::new(move |it| it.with_proxy_protocol(&senders))));
    }
    if !trusted.is_empty() {
        wiring.middleware.borrow_mut().push(Box::new(move |inner| Box::new(trusted.around(inner))));
    }
    Ok(())
}
