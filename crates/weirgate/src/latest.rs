//! A value that the background thread replaces and every request reads.

use std::{
    cell::{RefCell, RefMut},
    ops::Deref,
    sync::Arc,
};

use arc_swap::{ArcSwap, Cache};
use thread_local::ThreadLocal;

/// Each thread's is in cache lines of its own.
#[repr(align(128))]
pub(crate) struct Copy<T>(Cache<Arc<ArcSwap<T>>, Arc<T>>);

/// Each thread keeps the last version that it read, so reading writes nothing that threads share.
#[derive(Default)]
pub(crate) struct Latest<T: Send + Sync> {
    shared: Arc<ArcSwap<T>>,
    copies: ThreadLocal<RefCell<Copy<T>>>,
}

impl<T: Send + Sync> Latest<T> {
    /// This thread's copy. It is given up before any of the app's code runs, which may come back here.
    #[inline]
    pub(crate) fn copy(&self) -> RefMut<'_, Copy<T>> {
        self.copies.get().unwrap_or_else(|| self.first_copy()).borrow_mut()
    }

    #[cold]
    fn first_copy(&self) -> &RefCell<Copy<T>> {
        self.copies.get_or(|| RefCell::new(Copy(Cache::new(Arc::clone(&self.shared)))))
    }
}

impl<T> Copy<T> {
    #[inline]
    pub(crate) fn load(&mut self) -> &T {
        self.0.load()
    }
}

impl<T: Send + Sync> Deref for Latest<T> {
    type Target = ArcSwap<T>;

    fn deref(&self) -> &ArcSwap<T> {
        &self.shared
    }
}
