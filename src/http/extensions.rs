//! Values that travel with a request, one of each type.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

use super::HttpError;

/// What middleware has learnt about a request, for the handler, its callbacks and the
/// [completion record](crate::Completion). It holds one value of each type, and clones share them.
///
/// ```
/// use lastcall::{Handler, HttpError, Router};
///
/// struct User(String);
///
/// let routes = Router::new()
///     .get("/me", |_, req, res| {
///         res.text(&req.extensions().require::<User>()?.0);
///         Ok(())
///     })
///     .wrap(|lp, req, res, next| {
///         req.extensions().insert(User("ada".into()));
///         next.call(lp, req, res)
///     });
/// ```
#[derive(Default)]
pub struct Extensions(OnceCell<Rc<Values>>);

/// Made on first use, so that most requests never pay for it.
type Values = RefCell<Vec<Rc<dyn Any>>>;

impl Extensions {
    /// Stores `value`, in place of any other of its type.
    pub fn insert<T: Any>(&self, value: T) {
        // Dropped after the borrow, as its destructor may come back here.
        let _replaced = self.remove::<T>();
        self.push(Rc::new(value));
    }

    /// Stores a value of a type that it does not hold yet.
    pub(super) fn push(&self, value: Rc<dyn Any>) {
        self.values().borrow_mut().push(value);
    }

    /// The value of type `T`, if there is one.
    pub fn get<T: Any>(&self) -> Option<Rc<T>> {
        self.0.get()?.borrow().iter().find_map(|value| value.clone().downcast().ok())
    }

    /// Like [`get`](Self::get), for a value that middleware must have stored.
    ///
    /// # Errors
    /// A 500 whose log line names the type.
    pub fn require<T: Any>(&self) -> Result<Rc<T>, HttpError> {
        let name = std::any::type_name::<T>();
        self.get().ok_or_else(|| HttpError::internal(format!("the request has no {name}")))
    }

    fn remove<T: Any>(&self) -> Option<Rc<T>> {
        let mut values = self.0.get()?.borrow_mut();
        let index = values.iter().position(|value| value.is::<T>())?;
        values.swap_remove(index).downcast().ok()
    }

    /// A clone that costs nothing while this is empty, but then does not see what is stored later.
    pub(super) fn share(&self) -> Extensions {
        Extensions(self.0.clone())
    }

    fn values(&self) -> &Rc<Values> {
        self.0.get_or_init(Rc::default)
    }
}

impl Clone for Extensions {
    fn clone(&self) -> Extensions {
        Extensions(self.values().clone().into())
    }
}

// So that a request can be used inside `catch_unwind`. No panic leaves the list half changed.
impl UnwindSafe for Extensions {}
impl RefUnwindSafe for Extensions {}

impl fmt::Debug for Extensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extensions").finish_non_exhaustive()
    }
}
