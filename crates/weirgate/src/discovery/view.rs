//! A namespace's active instances, arranged for calling.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use foldhash::HashMap;
use http::{HeaderValue, uri::Authority};
use parking_lot::Mutex;
use weirgate_core::{
    Name, ServiceId,
    discovery::{Claims, Filter, Health, Instance, Member, Pool},
};
use weirgate_store::registry::Census;

/// Views are made anew each minute, so a token in use always has minutes left.
const TOKEN_MILLIS: u64 = 5 * 60_000;
const MOST_SELECTIONS: usize = 64;

/// The node's own namespace, and the others that it has asked about.
#[derive(Clone, Default)]
pub(crate) struct Views {
    pub(crate) home: Arc<View>,
    pub(crate) others: HashMap<Name, Arc<View>>,
}

#[derive(Default)]
pub(crate) struct View {
    pub(crate) instances: Vec<Arc<Instance>>,
    /// Every known service, even one with no instance.
    pub(crate) services: HashMap<Name, Arc<Group>>,
    pub(crate) capabilities: HashMap<Name, Arc<Group>>,
    pub(crate) addresses: HashMap<String, Arc<Group>>,
    health: HashMap<String, Arc<Health>>,
}

/// The instances that one destination stands for.
pub(crate) struct Group {
    pub(crate) pool: Pool<Endpoint>,
    /// Parts of the group, by the `weirgate-select` header that chose them.
    selections: Mutex<HashMap<HeaderValue, Arc<Group>>>,
}

/// An instance that can be called. A call reads one cache line of it.
#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Endpoint {
    pub(crate) instance: Arc<Instance>,
    pub(crate) authority: Authority,
    pub(crate) callee: Arc<Callee>,
    pub(crate) health: Arc<Health>,
    weight: u32,
}

/// What a service's instances have in common.
pub(crate) struct Callee {
    /// As this node's namespace refers to it.
    pub(crate) name: Box<str>,
    /// None for instances that run no node, since nothing there would keep the token from the app.
    pub(crate) token: Option<HeaderValue>,
}

impl View {
    /// `signer` is who the tokens name. What `earlier` has seen of each instance's health carries over.
    pub(crate) fn new(
        census: &Census,
        home: &Name,
        signer: Option<&ServiceId>,
        earlier: Option<&Self>,
        now: u64,
    ) -> Self {
        let mut view = Self::default();
        let mut capable = BTreeMap::<Name, Vec<Endpoint>>::new();
        for (service, records) in &census.services {
            let id = records.first().map(|record| &record.instance.service);
            let name: Box<str> = id.map(|id| id.seen_from(home)).unwrap_or_default().into();
            let token = signer.zip(id).and_then(|(caller, callee)| {
                let claims = Claims { caller: caller.clone(), callee: callee.clone(), expires: now + TOKEN_MILLIS };
                let mut token = HeaderValue::try_from(census.keyring.sign(&claims, now)?).ok()?;
                token.set_sensitive(true);
                Some(token)
            });
            let unsigned = Arc::new(Callee { name: name.clone(), token: None });
            let signed = Arc::new(Callee { name, token });
            // Each call counts a reference to its address. In one buffer, they share a count that stays in the cache.
            let mut addresses =
                Bytes::from(records.iter().flat_map(|record| record.instance.address.as_deref()).collect::<String>());
            // Made together, they lie together.
            let known = |id: &String| earlier.and_then(|earlier| earlier.health.get(id)).cloned();
            let healths: Vec<_> = records.iter().map(|record| known(&record.instance.id).unwrap_or_default()).collect();
            let mut endpoints = Vec::new();
            for (record, health) in records.iter().zip(healths) {
                let instance = Arc::new(record.instance.clone());
                view.instances.push(Arc::clone(&instance));
                let address = addresses.split_to(instance.address.as_ref().map_or(0, String::len));
                let Some(Ok(authority)) = instance.authority().map(|_| Authority::from_maybe_shared(address)) else {
                    continue;
                };
                view.health.insert(instance.id.clone(), Arc::clone(&health));
                let callee = Arc::clone(if record.ttl.is_some() { &signed } else { &unsigned });
                let endpoint = Endpoint { weight: instance.weight.max(1), instance, authority, callee, health };
                for capability in &endpoint.instance.capabilities {
                    capable.entry(capability.clone()).or_default().push(endpoint.clone());
                }
                view.addresses.insert(endpoint.authority.to_string(), Group::new(vec![endpoint.clone()], None));
                endpoints.push(endpoint);
            }
            let before = earlier.and_then(|earlier| earlier.services.get(service));
            view.services.insert(service.clone(), Group::new(endpoints, before));
        }
        for (name, endpoints) in capable {
            let before = earlier.and_then(|earlier| earlier.capabilities.get(&name));
            view.capabilities.insert(name, Group::new(endpoints, before));
        }
        view
    }

    /// A node reads the registry before it joins it, and must not take its own service for an external host meanwhile.
    pub(crate) fn know(&mut self, service: &Name) {
        self.services.entry(service.clone()).or_insert_with(|| Group::new(Vec::new(), None));
    }
}

impl Views {
    #[inline]
    pub(crate) fn of(&self, namespace: &str, home: &Name) -> Option<&Arc<View>> {
        if namespace == home.as_str() { Some(&self.home) } else { self.others.get(namespace) }
    }

    /// The registered instance at `host:port`, if there is one.
    pub(crate) fn at(&self, address: &str) -> Option<&Arc<Group>> {
        [&self.home].into_iter().chain(self.others.values()).find_map(|view| view.addresses.get(address))
    }

    /// Whether `callee`, as charts name it, is a service and not an external host.
    pub(crate) fn is_service(&self, callee: &str) -> bool {
        match callee.split_once('.') {
            Some((namespace, service)) => {
                self.others.get(namespace).is_some_and(|view| view.services.contains_key(service))
            }
            None => self.home.services.contains_key(callee),
        }
    }
}

impl Group {
    fn new(endpoints: Vec<Endpoint>, earlier: Option<&Arc<Self>>) -> Arc<Self> {
        let pool = Pool::new(endpoints);
        let pool = if let Some(earlier) = earlier { pool.following(&earlier.pool) } else { pool };
        Arc::new(Self { pool, selections: Mutex::default() })
    }

    /// Those of its instances that a `weirgate-select` header asks for.
    pub(crate) fn select(&self, header: &HeaderValue) -> Result<Arc<Self>, String> {
        let mut selections = self.selections.lock();
        if let Some(group) = selections.get(header) {
            return Ok(Arc::clone(group));
        }
        let filter: Filter = String::from_utf8_lossy(header.as_bytes()).parse()?;
        let group = Self::new(
            self.pool.members().iter().filter(|endpoint| filter.matches(&endpoint.instance)).cloned().collect(),
            None,
        );
        if selections.len() == MOST_SELECTIONS {
            selections.clear();
        }
        // A copy, since a header's bytes can be part of a connection's whole buffer.
        let key = HeaderValue::from_bytes(header.as_bytes()).map_err(|error| error.to_string())?;
        selections.insert(key, Arc::clone(&group));
        Ok(group)
    }
}

impl Member for Endpoint {
    #[inline]
    fn weight(&self) -> u32 {
        self.weight
    }

    #[inline]
    fn health(&self) -> &Health {
        &self.health
    }
}
