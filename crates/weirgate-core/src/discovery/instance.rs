use std::collections::{BTreeMap, BTreeSet};

use http::uri::Authority;
use serde::{Deserialize, Serialize};

use crate::{Name, ServiceId};

const LONGEST_TEXT: usize = 255;
const MOST_ITEMS: usize = 64;
const HEAVIEST: u32 = 10_000;

/// One running copy of a service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// A UUID, new at each start.
    pub id: String,
    /// What it is a copy of.
    #[serde(flatten)]
    pub service: ServiceId,
    /// A name that outlives restarts.
    pub name: Option<String>,
    /// `host:port`. An instance with none, such as a worker, is counted and never called.
    pub address: Option<String>,
    /// The name of its machine.
    pub host: Option<String>,
    /// Its process id.
    pub pid: Option<u32>,
    /// Its app's version.
    pub version: Option<String>,
    /// Whatever else tells it apart, such as `region`. Keys are in lower case.
    pub labels: BTreeMap<String, String>,
    /// What it can do.
    pub capabilities: BTreeSet<Name>,
    /// Its share of calls, against the others'.
    pub weight: u32,
}

/// Why an instance cannot be registered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InstanceError(String);

impl Instance {
    /// An instance of weight 1 that says nothing else about itself.
    pub fn new(id: String, service: ServiceId) -> Self {
        let (labels, capabilities) = Default::default();
        Self {
            id,
            service,
            name: None,
            address: None,
            host: None,
            pid: None,
            version: None,
            labels,
            capabilities,
            weight: 1,
        }
    }

    /// The instance in its usual spelling, if it is fit to be registered.
    pub fn checked(mut self) -> Result<Self, InstanceError> {
        let refuse = |message: String| Err(InstanceError(message));
        self.labels =
            self.labels.iter().map(|(key, value)| (key.trim().to_lowercase(), value.trim().to_owned())).collect();
        self.address = self.address.map(|address| address.trim().to_lowercase());
        let labels = self.labels.iter().flat_map(|(key, value)| [key, value]);
        let texts: Vec<_> = [&self.name, &self.version, &self.address].into_iter().flatten().chain(labels).collect();
        if let Some(text) = texts
            .into_iter()
            .find(|text| text.is_empty() || text.len() > LONGEST_TEXT || text.contains(char::is_control))
        {
            return refuse(format!(
                "{text:?} cannot be an instance's name, version or label; write 1 to {LONGEST_TEXT} bytes on one line"
            ));
        }
        if let Some((key, value)) =
            self.labels.iter().find(|(key, value)| key.contains([',', '=']) || value.contains(','))
        {
            return refuse(format!("no filter could name the label {key}={value}; leave out `,`, and `=` in its key"));
        }
        if self.labels.len().max(self.capabilities.len()) > MOST_ITEMS {
            return refuse(format!("an instance has at most {MOST_ITEMS} labels, and as many capabilities"));
        }
        if !(1..=HEAVIEST).contains(&self.weight) {
            return refuse(format!("the weight is {}; write 1 to {HEAVIEST}", self.weight));
        }
        let reachable = |authority: &Authority| {
            authority.port_u16().is_some_and(|port| port > 0) && !["", "0.0.0.0", "[::]"].contains(&authority.host())
        };
        match &self.address {
            Some(address) if address.contains('@') || !self.authority().as_ref().is_some_and(reachable) => refuse(
                format!("{address:?} cannot be called; advertise the host and port that are bound, as 10.1.2.3:8080"),
            ),
            _ => Ok(self),
        }
    }

    /// Its address, for a URL.
    pub fn authority(&self) -> Option<Authority> {
        self.address.as_ref()?.parse().ok()
    }

    /// Whether the two are runs of one instance, of which only the later counts.
    pub fn takes_place_of(&self, other: &Self) -> bool {
        let same = |mine: &Option<String>, theirs: &Option<String>| mine.is_some() && mine == theirs;
        self.id != other.id
            && self.service == other.service
            && (same(&self.name, &other.name) || same(&self.address, &other.address))
    }
}
