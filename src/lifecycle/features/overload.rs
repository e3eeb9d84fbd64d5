//! Shedding load.

use super::{Feature, Lifecycle};
use crate::overload::{self, Shedder};

pub(super) const FEATURE: Feature = Feature {
    settings: || vec![overload::setting().within(|config| &mut config.shed_delay)],
    start: |lifecycle, _| {
        let (wiring, delay) = (&lifecycle.0.wiring, lifecycle.config().shed_delay);
        let Some(delay) = delay else { return Ok(()) };
        let shedder = wiring.shedder.get_or_init(|| Shedder::new(delay)).clone();
        wiring.middleware.borrow_mut().push(Box::new(move |inner| Box::new(shedder.around(inner))));
        Ok(())
    },
};

impl Lifecycle {
    /// What [`serve`](Self::serve) sheds load with, if [`shed_delay`](crate::Config::shed_delay) is
    /// set. It needs the feature `overload`.
    pub fn shedder(&self) -> Option<&Shedder> {
        self.0.wiring.shedder.get()
    }
}
