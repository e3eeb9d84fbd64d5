//! A pool closes with its lifecycle.

use super::Lifecycle;
use crate::pool::Pool;

impl<S: 'static> Pool<S> {
    /// Has `lifecycle` [close](Self::close) the pool as a [resource](Lifecycle::on_close).
    pub fn close_with(&self, lifecycle: &Lifecycle) {
        let pool = self.clone();
        let label = format!("pool {}", self.name());
        lifecycle.on_close(label, move |lp, closing| pool.close(lp, |_| closing.ok()));
    }
}
