//! Copying to another store all that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use weirgate_core::{
    Name, ServiceId,
    addresses::Addresses,
    document::{Entry, EntryError},
};

use super::hashes::{Hashes, Lives};
use crate::{
    Error, Store,
    backend::{Fields, Write},
    key::Key,
    rules::Ledger,
    versioned::unix_millis,
};

/// What a copy did.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Copied {
    /// The number of hashes that were written to.
    pub keys: usize,
    /// The size of the fields and values that were written.
    pub bytes: usize,
    /// Where the two stores disagreed, and the target's own stands.
    pub kept: Vec<String>,
}

/// The keys of each service, or of none, and the seal that came before the listing.
type Listing = BTreeMap<Option<ServiceId>, (Option<Vec<u8>>, Lives)>;

/// An entry of a document that only consoles can read.
#[derive(Clone, PartialEq)]
struct Opaque(Value);

impl Store {
    /// Adds to `target` what it lacks of every namespace. Nodes may be writing to both stores. Nothing is counted
    /// twice, so a copy can be run again to bring what is new, or to finish one that failed.
    pub async fn copy_to(&self, target: &Store) -> Result<Copied, Error> {
        let (theirs, mut ours) = tokio::try_join!(self.listing(), target.listing())?;
        if theirs.is_empty() {
            return Err(Error::Invalid(format!("{self} holds nothing of Weirgate's")));
        } else if self.to_string() == target.to_string() {
            return Err(Error::Invalid(format!("{self} is both the source and the target")));
        }
        let mut copied = Copied::default();
        for (service, (mark, lives)) in theirs {
            let (our_mark, our_lives) = ours.remove(&service).unwrap_or_default();
            let Some(service) = service else {
                let (theirs, ours) = tokio::try_join!(self.hashes(lives), target.hashes(our_lives))?;
                target.add_fields(&theirs, &ours, &mut copied).await?;
                for document in theirs.keys().filter_map(|key| key.0.strip_suffix(":revisions")) {
                    let key = Key(document.to_owned());
                    let name = format!("{}'s {}", key.tag(), part(&key));
                    match key.tag().parse().ok().filter(|_| part(&key) == Addresses::SECTION) {
                        Some(home) => {
                            copy_ledger(self.addresses(&home), target.addresses(&home), name, &mut copied).await?
                        }
                        None => {
                            let ledger = |store| Ledger::<Opaque>::new(store, |part| Key(format!("{document}{part}")));
                            copy_ledger(ledger(self), ledger(target), name, &mut copied).await?;
                        }
                    }
                }
                continue;
            };
            let (theirs, ours) = tokio::try_join!(
                self.hashes_of(&service, mark, lives),
                target.hashes_of(&service, our_mark, our_lives)
            )?;
            target.add_fields(&theirs, &ours, &mut copied).await?;
            copy_ledger(self.rules(&service), target.rules(&service), format!("{service}'s rules"), &mut copied)
                .await?;
            target.add_history(&service, &theirs, ours, &mut copied).await?;
        }
        Ok(copied)
    }

    async fn listing(&self) -> Result<Listing, Error> {
        let mut listing = Listing::new();
        for service in self.backend.keys("weirgate:*").await?.keys().filter_map(service_of).collect::<BTreeSet<_>>() {
            listing.insert(Some(service.clone()), (self.traffic(&service).seal_mark().await?, Lives::new()));
        }
        // Listed again, so that the list has every block of the seals just noted.
        let mut all = self.backend.keys("weirgate:*").await?;
        for namespace in namespaces(&all) {
            for part in ["topology_idx", "topology:*", "svc_stat"] {
                all.extend(self.backend.keys(&format!("{namespace}:{part}")).await?);
            }
        }
        all.into_iter().for_each(|(key, life)| _ = listing.entry(service_of(&key)).or_default().1.insert(key, life));
        Ok(listing)
    }

    /// Adds the fields that are missing, in all but history and the latest revision of a document.
    async fn add_fields(&self, theirs: &Hashes, ours: &Hashes, copied: &mut Copied) -> Result<(), Error> {
        let is_history = |key: &Key| part(key).starts_with("traffic:") && part(key) != "traffic:damaged";
        let has_head = |key: &Key| theirs.fields(&Key(format!("{key}:revisions"))).contains_key("head");
        let mut stamps = Vec::new();
        for key in theirs.keys().filter(|key| !is_history(key)) {
            let mut fields = theirs.fields(key).clone();
            fields.retain(|field, _| !ours.fields(key).contains_key(field));
            let document = Key(key.0.trim_end_matches(":revisions").to_owned());
            if has_head(&document) {
                // Its entries and its head are left to its ledger.
                fields.retain(|field, _| *key != document && field != "head");
            }
            if fields.is_empty() {
                continue;
            }
            let write = match ours.fields(key).is_empty() && theirs.life(key).is_some() {
                true => Write::Set { key: key.clone(), fields, keep: theirs.life(key) },
                false => Write::SetNew { key: key.clone(), fields },
            };
            copied.count([&write]);
            self.backend.write(&[write]).await?;
            stamps.extend(part(key).strip_prefix("instances:").map(|service| (key.tag(), service)));
        }
        // Running nodes read a service's instances again only when its stamp changes.
        let stamp = format!("{}:{:08x}", unix_millis(self.backend.time().await?), fastrand::u32(..));
        for (namespace, service) in stamps {
            let Ok(namespace) = namespace.parse() else { continue };
            let set = |part: &str, field: &str| Write::Set {
                key: Key::of_namespace(&namespace, part),
                fields: Fields::from([(field.to_owned(), stamp.clone().into())]),
                keep: None,
            };
            self.backend.write(&[set("services", service), set("registry", "stamp")]).await?;
        }
        Ok(())
    }

    async fn add_history(
        &self,
        service: &ServiceId,
        theirs: &Hashes,
        mut ours: Hashes,
        copied: &mut Copied,
    ) -> Result<(), Error> {
        let (traffic, glob) = (self.traffic(service), Key::of_service(service, "*").0);
        for _ in 0..10 {
            if let Some(import) = traffic.import(theirs, &ours).await? {
                copied.count(import.writes());
                let count = import.disputed;
                copied.kept.extend((count > 0).then(|| format!("{service}'s counts at {count} times that both have")));
                return Ok(());
            }
            let mark = traffic.seal_mark().await?;
            ours = self.hashes_of(service, mark, self.backend.keys(&glob).await?).await?;
        }
        Err(Error::Contended(glob))
    }
}

/// To the target, the source's latest revision is one that it has lost.
async fn copy_ledger<E: Entry>(from: Ledger<E>, to: Ledger<E>, name: String, copied: &mut Copied) -> Result<(), Error> {
    let (theirs, before) = tokio::try_join!(from.read(), to.read())?;
    let ours = to.follow(Some(&theirs)).await?.unwrap_or_else(|| theirs.clone());
    copied.keys += usize::from(ours != before);
    if theirs.entries().iter().any(|(id, entry)| ours.entries().get(id) != Some(entry)) {
        copied.kept.push(format!("the changes to {name}"));
    }
    Ok(())
}

impl Entry for Opaque {
    const SECTION: &str = "";
    const NOUN: &str = "entry";

    fn id(text: &str) -> Result<String, EntryError> {
        Ok(text.to_owned())
    }

    fn from_value(value: &Value) -> Result<Self, EntryError> {
        Ok(Self(value.clone()))
    }

    fn to_value(&self) -> Value {
        self.0.clone()
    }
}

impl Copied {
    fn count<'a>(&mut self, writes: impl IntoIterator<Item = &'a Write>) {
        for write in writes {
            if let Write::Set { fields, .. } | Write::SetNew { fields, .. } = write {
                self.keys += 1;
                self.bytes += fields.iter().map(|(field, value)| field.len() + value.len()).sum::<usize>();
            }
        }
    }
}

fn namespaces(keys: &Lives) -> BTreeSet<Name> {
    let ours = keys.keys().filter(|key| key.0.starts_with("weirgate:{"));
    ours.filter_map(|key| key.tag().split(':').next()?.parse().ok()).collect()
}

/// What follows a key's hash tag.
fn part(key: &Key) -> &str {
    key.0.split_once("}:").map_or("", |(_, part)| part)
}

pub(super) fn service_of(key: &Key) -> Option<ServiceId> {
    let (namespace, service) = key.tag().split_once(':').filter(|_| key.0.starts_with("weirgate:{"))?;
    Some(ServiceId { namespace: namespace.parse().ok()?, service: service.parse().ok()? })
}
