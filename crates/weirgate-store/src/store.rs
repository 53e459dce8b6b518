use std::sync::Arc;

use crate::backend::Backend;

/// A handle on one store. Clones share its connections.
#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
}
