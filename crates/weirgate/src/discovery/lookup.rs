use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use tower::discover::Change;
use weirgate_core::{
    Name,
    discovery::{Filter, Instance},
};

use crate::Node;

/// How long the first question about another namespace waits for the store.
const FIRST_READ: Duration = Duration::from_secs(2);
const MOST_NAMESPACES: usize = 64;

impl Node {
    /// The active instances that match, other than this one. They come from a local copy that follows the store.
    ///
    /// The first lookup in another namespace waits for that namespace to be read, for two seconds at most.
    pub async fn lookup(&self, filter: &Filter) -> Vec<Arc<Instance>> {
        let state = self.state();
        let Some(namespace) = filter.namespace_from(&state.id.namespace) else { return Vec::new() };
        self.follow(&namespace).await;
        let views = state.views.load();
        let instances = views.of(namespace.as_str(), &state.id.namespace).into_iter().flat_map(|view| &view.instances);
        instances.filter(|instance| instance.id != state.instance && filter.matches(instance)).cloned().collect()
    }

    /// One of [`lookup`](Self::lookup)'s instances, at random.
    pub async fn lookup_one(&self, filter: &Filter) -> Option<Arc<Instance>> {
        fastrand::choice(self.lookup(filter).await)
    }

    /// The matching instances as they come and go, each made into a service by `connect` and keyed by its id. This is
    /// a [`tower::discover::Discover`].
    pub fn discover<S, F>(
        &self,
        filter: Filter,
        mut connect: F,
    ) -> impl Stream<Item = Result<Change<String, S>, Infallible>> + Unpin + use<S, F>
    where
        F: FnMut(&Instance) -> S,
    {
        let mut news = self.state().views_changed.subscribe();
        news.mark_changed();
        let lookups = stream::unfold((self.clone(), filter, news), async |(node, filter, mut news)| {
            news.changed().await.ok()?;
            Some((node.lookup(&filter).await, (node, filter, news)))
        });
        let mut known = BTreeMap::new();
        lookups.boxed().flat_map(move |instances| {
            let current: BTreeMap<_, _> =
                instances.into_iter().map(|instance| (instance.id.clone(), instance)).collect();
            let came = current.iter().filter(|(id, _)| !known.contains_key(*id));
            let mut changes: Vec<_> =
                came.map(|(id, instance)| Change::Insert(id.clone(), connect(instance))).collect();
            changes.extend(known.keys().filter(|id| !current.contains_key(*id)).cloned().map(Change::Remove));
            known = current;
            stream::iter(changes.into_iter().map(Ok))
        })
    }

    /// Has the background thread follow `namespace`. Only calls made while it is first being read wait.
    pub(crate) async fn follow(&self, namespace: &Name) {
        let state = self.state();
        let mut news = state.views_changed.subscribe();
        let is_read = || state.views.load().of(namespace.as_str(), &state.id.namespace).is_some();
        if is_read() {
            return;
        }
        let mut deadline = None;
        state.namespaces.send_if_modified(|namespaces| {
            let is_new = namespaces.len() < MOST_NAMESPACES && !namespaces.contains_key(namespace);
            namespaces.extend(is_new.then(|| (namespace.clone(), tokio::time::Instant::now())));
            deadline = namespaces.get(namespace).map(|asked| *asked + FIRST_READ);
            is_new
        });
        if let Some(deadline) = deadline.filter(|_| state.namespaces.receiver_count() > 0) {
            let _ = tokio::time::timeout_at(deadline, news.wait_for(|()| is_read())).await;
        }
    }
}
