use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use ipnet::IpNet;
use weirgate_core::{Name, ServiceId, discovery::Instance, document};
use weirgate_store::{Store, registry::Pulse, traffic::Retention};

use crate::{
    Error, Node, advertise, clock,
    state::State,
    sync::{self, RulesFile, StateFolder},
};

/// The settings of a [`Node`], from [`Node::builder`].
#[must_use]
pub struct Builder {
    service: Option<String>,
    pulse: Pulse,
    other_namespaces: Vec<String>,
    namespace: String,
    store: Option<String>,
    state_dir: Option<PathBuf>,
    rules: String,
    rules_file: Option<PathBuf>,
    retention: Retention,
    trusted_proxies: Vec<IpNet>,
    fail_open: bool,
    healthy: bool,
    advertise: Option<SocketAddr>,
    instance_name: Option<String>,
    version: Option<String>,
    weight: u32,
    labels: BTreeMap<String, String>,
    capabilities: BTreeSet<String>,
}

impl Builder {
    pub(crate) fn new(service: Option<String>) -> Self {
        Self {
            service,
            pulse: Pulse::default(),
            other_namespaces: Vec::new(),
            namespace: "default".to_owned(),
            store: None,
            state_dir: None,
            rules: String::new(),
            rules_file: None,
            retention: Retention::default(),
            trusted_proxies: Vec::new(),
            fail_open: false,
            healthy: true,
            advertise: None,
            instance_name: None,
            version: None,
            weight: 1,
            labels: BTreeMap::new(),
            capabilities: BTreeSet::new(),
        }
    }

    /// The group that the service belongs to. The default is `default`.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Where rules come from and counts go, such as `redis://localhost`. With none, rules come from
    /// [`rules`](Self::rules) or [`rules_file`](Self::rules_file), and counts leave through [`Node::collector`].
    pub fn store(self, url: impl Into<String>) -> Self {
        Self { store: Some(url.into()), ..self }
    }

    /// Where the last good rules are kept, for a start while the store is away. The default is `weirgate` in the user's
    /// state folder.
    pub fn state_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { state_dir: Some(folder.into()), ..self }
    }

    /// Rules that apply beside the store's, as the text of a rules file.
    pub fn rules(self, toml: impl Into<String>) -> Self {
        Self { rules: toml.into(), ..self }
    }

    /// A rules file that applies beside the store's rules. It is read again when it changes.
    pub fn rules_file(self, path: impl Into<PathBuf>) -> Self {
        Self { rules_file: Some(path.into()), ..self }
    }

    /// How long the store keeps this service's traffic.
    pub fn retention(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    /// Adds a network whose `X-Forwarded-For` is believed.
    pub fn trusted_proxy(mut self, network: IpNet) -> Self {
        self.trusted_proxies.push(network);
        self
    }

    /// Whether to serve requests before the store's rules have ever been read. By default they get 503, since a
    /// whitelist may be among those rules.
    pub fn fail_open(self, fail_open: bool) -> Self {
        Self { fail_open, ..self }
    }

    /// Whether the app is healthy from the start, as it is by default. See [`Node::set_healthy`].
    pub fn healthy(self, healthy: bool) -> Self {
        Self { healthy, ..self }
    }

    /// Where other services reach this instance. A wildcard address stands for this host's own.
    pub fn advertise(self, address: SocketAddr) -> Self {
        Self { advertise: Some(address), ..self }
    }

    /// A name for this instance. A later instance of the service with the same name replaces it.
    pub fn instance_name(self, name: impl Into<String>) -> Self {
        Self { instance_name: Some(name.into()), ..self }
    }

    /// The app's version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// This instance's share of calls, against the others'. The default is 1.
    pub fn weight(self, weight: u32) -> Self {
        Self { weight, ..self }
    }

    /// Adds a label, such as `region`, that lookups can filter by.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds something that this instance can do, by which callers can find it.
    pub fn capability(mut self, name: impl Into<String>) -> Self {
        self.capabilities.insert(name.into());
        self
    }

    /// How often the instance shows that it lives, and how long after it last did so it is taken for dead. The defaults
    /// are 4 s and 12 s. The TTL is at least two intervals.
    pub fn heartbeat(self, interval: Duration, ttl: Duration) -> Self {
        Self { pulse: Pulse { interval, ttl }, ..self }
    }

    /// Reads another namespace's instances from the start, so that the first call into it need not wait for the store.
    pub fn calls_into(mut self, namespace: impl Into<String>) -> Self {
        self.other_namespaces.push(namespace.into());
        self
    }

    /// Starts the node, and waits for its first try at reading the rules and registering, or three seconds.
    ///
    /// The node's background work has a thread of its own, so a busy runtime does not delay it.
    pub async fn start(self) -> Result<Node, Error> {
        clock::calibrate();
        let Pulse { interval, ttl } = self.pulse;
        if !(Duration::from_millis(10)..=Duration::from_secs(3600)).contains(&interval) || ttl < 2 * interval {
            let cause = "the heartbeat's interval must be from 10ms to 1h, and its TTL at least twice that";
            return Err(Error::Setting(format!("{cause}; they are {interval:?} and {ttl:?}")));
        }
        let id = ServiceId {
            namespace: self.namespace.parse()?,
            service: self.service.as_deref().unwrap_or("anonymous").parse()?,
        };
        let others: Vec<Name> = self.other_namespaces.iter().map(|name| name.parse()).collect::<Result<_, _>>()?;
        let store = self.store.as_deref().map(Store::open).transpose()?;
        let (is_named, serving) = (self.service.is_some(), store.is_none() || self.fail_open || self.service.is_none());
        let state = Arc::new(State::new(id, is_named, self.trusted_proxies, serving, self.healthy));
        let instance = Instance {
            name: self.instance_name,
            address: self.advertise.map(advertise::resolve).transpose()?.map(|address| address.to_string()),
            host: gethostname::gethostname().into_string().ok(),
            pid: Some(std::process::id()),
            version: self.version,
            labels: self.labels,
            capabilities: self.capabilities.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            weight: self.weight,
            ..Instance::new(state.instance.clone(), state.id.clone())
        };

        let from_code = document::read_file("rules", self.rules.as_bytes())?;
        let (rules_file, from_file) = self.rules_file.map(RulesFile::open).transpose()?.unzip();
        state.change_rules(|rules| (rules.code, rules.file) = (from_code, from_file.unwrap_or_default()));
        let store = store.map(|store| (StateFolder::new(self.state_dir, &store, &state.id), store));
        let plan = sync::Plan {
            store,
            rules_file,
            retention: self.retention,
            instance: instance.checked()?,
            pulse: self.pulse,
        };
        let node = Node::new(Arc::clone(&state), sync::start(state, plan).await?);
        futures_util::future::join_all(others.iter().map(|namespace| node.follow(namespace))).await;
        Ok(node)
    }
}
