use std::net::IpAddr;

use foldhash::HashSet;
use ipnet::IpNet;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    Name,
    addresses::{network, network_text},
    document::items,
};

const LONGEST: usize = 127;
/// Each is tried on every request, while names and networks are looked up.
const MOST_GLOBS: usize = 256;

/// The callers that a rule is about: names, globs over names, and networks.
#[derive(Clone, Debug, Default)]
pub struct Callers {
    anyone: bool,
    names: HashSet<String>,
    globs: Vec<WildMatch>,
    /// In order, and none within another.
    networks: Vec<IpNet>,
}

impl Callers {
    pub(super) fn read(value: &Value) -> Result<(Self, Value), String> {
        let mut callers = Self::default();
        let spelled: Result<Value, String> =
            items(value)?.iter().map(|item| callers.add(&item.to_lowercase())).collect();
        callers.networks = IpNet::aggregate(&callers.networks);
        callers.networks.sort();
        Ok((callers, spelled?))
    }

    fn add(&mut self, item: &str) -> Result<String, String> {
        let like_address = item.contains([':', '/'])
            || (item.contains('.')
                && item.starts_with(|c: char| c.is_ascii_digit())
                && !item.contains(char::is_alphabetic));
        if like_address {
            let net = network(item)?;
            self.networks.push(net);
            return Ok(network_text(&net));
        }
        let plain = item.replace(['*', '?'], "x");
        let is_name = |part: &str| part.parse::<Name>().is_ok_and(|name| name.as_str() == part);
        if item.len() > LONGEST || !plain.splitn(2, '.').all(is_name) {
            return Err(format!(
                "has {item:?}, which names no caller; write billing, shop.billing, web-* or 10.0.0.0/8"
            ));
        }
        match item {
            "*" => self.anyone = true,
            _ if plain != item && self.globs.len() == MOST_GLOBS => {
                return Err(format!("has more than {MOST_GLOBS} globs; list names, or use wider globs"));
            }
            _ if plain != item => self.globs.push(WildMatch::new(item)),
            _ => drop(self.names.insert(item.to_owned())),
        }
        Ok(item.to_owned())
    }

    /// Knows `home.billing` as `billing`, which is what callers of the namespace `home` are called there.
    pub(crate) fn seen_from(&self, home: &Name) -> Self {
        Self {
            names: self.names.iter().map(|name| home.shorten(name).to_owned()).collect(),
            globs: self.globs.iter().map(|glob| WildMatch::new(home.shorten(&glob.pattern()))).collect(),
            ..self.clone()
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.only_names().is_some_and(HashSet::is_empty)
    }

    /// Whether it lists some names or globs, and no network.
    pub(super) fn is_by_name(&self) -> bool {
        !self.anyone && self.networks.is_empty() && !self.is_empty()
    }

    pub(crate) fn networks(&self) -> &[IpNet] {
        &self.networks
    }

    /// The names, if nothing else is listed.
    pub(crate) fn only_names(&self) -> Option<&HashSet<String>> {
        (!self.anyone && self.globs.is_empty() && self.networks.is_empty()).then_some(&self.names)
    }

    /// A glob is about callers that have a name: `un*` does not take in the unknown ones. Only the glob of a bare
    /// name stays within the namespace, so that `web-*` does not admit `web-test.intruder`.
    #[inline]
    pub(crate) fn has_name(&self, name: &str) -> bool {
        let matches =
            |glob: &WildMatch| glob.pattern_chars().contains(&'.') == name.contains('.') && glob.matches(name);
        self.names.contains(name) || (name != crate::traffic::Series::UNKNOWN && self.globs.iter().any(matches))
    }

    #[inline]
    pub(crate) fn has_address(&self, address: Option<IpAddr>) -> bool {
        self.anyone
            || address.is_some_and(|address| {
                let after = self.networks.partition_point(|net| net.addr() <= address);
                after > 0 && self.networks[after - 1].contains(&address)
            })
    }
}
