use std::str::FromStr;

use wildmatch::WildMatch;

use super::Instance;
use crate::Name;

/// Which instances a lookup wants. An instance must meet every condition, and letter case means nothing.
///
/// ```
/// # use weirgate_core::discovery::Filter;
/// let built = Filter::default().service("payments").region("eu").label("tier", "gold");
/// assert_eq!(built, "service=payments, region=eu, tier=gold".parse()?);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Filter {
    namespace: Option<String>,
    conditions: Vec<(Field, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Field {
    Service,
    Name,
    Capability,
    Host,
    Port,
    Version,
    Label(String),
}

impl Filter {
    /// Looks in this namespace, in place of the asker's own.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Instances of this service.
    pub fn service(self, service: &str) -> Self {
        self.and(Field::Service, service)
    }

    /// Instances whose own name matches a glob such as `web-*`.
    pub fn name(self, glob: &str) -> Self {
        self.and(Field::Name, glob)
    }

    /// Instances that can do this.
    pub fn capability(self, capability: &str) -> Self {
        self.and(Field::Capability, capability)
    }

    /// Instances whose `region` label is this.
    pub fn region(self, region: &str) -> Self {
        self.label("region", region)
    }

    /// Instances on a machine of this name, or with this host in their address.
    pub fn host(self, host: &str) -> Self {
        self.and(Field::Host, host.trim().trim_matches(['[', ']']))
    }

    /// Instances with this port in their address.
    pub fn port(self, port: u16) -> Self {
        self.and(Field::Port, &port.to_string())
    }

    /// Instances of this version.
    pub fn version(self, version: &str) -> Self {
        self.and(Field::Version, version)
    }

    /// Instances with this label.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.and(Field::Label(key.trim().to_lowercase()), value)
    }

    /// The namespace to look in, for an asker in `home`. `None` if what was given is no name.
    pub fn namespace_from(&self, home: &Name) -> Option<Name> {
        self.namespace.as_ref().map_or(Some(home.clone()), |namespace| namespace.parse().ok())
    }

    /// Whether `instance` meets every condition.
    pub fn matches(&self, instance: &Instance) -> bool {
        self.conditions.iter().all(|(field, wanted)| {
            let is = |text: Option<&str>| {
                text.is_some_and(|text| text.chars().flat_map(char::to_lowercase).eq(wanted.chars()))
            };
            let (host, port) = instance.address.as_deref().and_then(|address| address.rsplit_once(':')).unzip();
            match field {
                Field::Service => instance.service.service.as_str() == wanted,
                Field::Name => {
                    instance.name.as_ref().is_some_and(|name| WildMatch::new(wanted).matches(&name.to_lowercase()))
                }
                Field::Capability => instance.capabilities.contains(wanted.as_str()),
                Field::Host => is(instance.host.as_deref()) || is(host.map(|host| host.trim_matches(['[', ']']))),
                Field::Port => is(port),
                Field::Version => is(instance.version.as_deref()),
                Field::Label(key) => is(instance.labels.get(key).map(String::as_str)),
            }
        })
    }

    fn and(mut self, field: Field, wanted: &str) -> Self {
        self.conditions.push((field, wanted.trim().to_lowercase()));
        self
    }
}

/// Reads `key=value, key=value`. Any key but `service`, `name`, `capability`, `host`, `port` and `version` is a label's.
impl FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').filter(|pair| !pair.trim().is_empty()).try_fold(Self::default(), |filter, pair| {
            let (key, value) = pair
                .split_once('=')
                .ok_or_else(|| format!("{:?} is no condition; write one such as region=eu", pair.trim()))?;
            Ok(match key.trim().to_lowercase().as_str() {
                "service" => filter.service(value),
                "name" => filter.name(value),
                "capability" => filter.capability(value),
                "host" => filter.host(value),
                "port" => filter.and(Field::Port, value),
                "version" => filter.version(value),
                _ => filter.label(key, value),
            })
        })
    }
}
