//! Whose fault a panic is. The name is that of Node's module with the same job.

use std::fmt::{self, Display};
use std::rc::Rc;

use super::Loop;

/// Work that can fail by itself, while the process goes on. `Display` names it for the log.
pub(crate) trait PanicOwner: Display {
    fn fail(&self);
}

/// The work that the running callback belongs to, if a panic is to end only that work.
///
/// Under [`PanicPolicy::FailRequest`](crate::PanicPolicy::FailRequest) each request has one. A
/// callback runs in the domain that was current when it was given to the loop, so all that a handler
/// sets going stays in it. The default is no domain, where a panic is fatal.
///
/// You need this type only if you keep other code's callbacks in a queue of your own. Take
/// [`Loop::domain`] when you are given one, and [`enter`](Self::enter) it just before you call it.
#[derive(Clone, Default)]
pub struct Domain(pub(super) Option<Rc<dyn PanicOwner>>);

impl Domain {
    pub(crate) fn of(owner: impl PanicOwner + 'static) -> Domain {
        Domain(Some(Rc::new(owner)))
    }

    /// Makes it the current one, until the running callback returns.
    pub fn enter(&self, lp: &Loop) {
        lp.callbacks.swap_domain(self.clone());
    }

    /// Makes `callback` enter it first.
    pub fn bind<T, F: FnOnce(&mut Loop, T)>(
        self,
        callback: F,
    ) -> impl FnOnce(&mut Loop, T) + use<T, F> {
        move |lp, value| {
            self.enter(lp);
            callback(lp, value);
        }
    }

    /// The same for a callback that takes no value.
    pub(crate) fn bind_plain(self, callback: impl FnOnce(&mut Loop)) -> impl FnOnce(&mut Loop) {
        move |lp| {
            self.enter(lp);
            callback(lp);
        }
    }
}

impl fmt::Debug for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Domain").field(&self.0.as_ref().map(ToString::to_string)).finish()
    }
}
