//! Where a service's nodes tell each other their demand, so as to divide their fleet limits.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use weirgate_core::{ServiceId, engine::Demand, traffic::Bucket};

use crate::{
    Error, Store,
    backend::{Fields, Read, Write},
    key::Key,
    versioned,
};

const KEEP: Duration = Duration::from_secs(60);
/// The most records of departed nodes that are kept, the latest.
const MOST_GONE: usize = 1000;

/// One node's side of the exchange. A round is a bucket of the store's clock.
pub struct Exchange {
    store: Store,
    key: Key,
    node: String,
    /// The latest record of each node. One that the store loses still counts for its two rounds.
    records: BTreeMap<String, Record>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    round: u64,
    demand: Demand,
}

impl Store {
    /// The exchange of `service`, for its node with the instance id `node`.
    pub fn exchange(&self, service: &ServiceId, node: &str) -> Exchange {
        let key = Key::of_service(service, "demand");
        Exchange { store: self.clone(), key, node: node.to_owned(), records: BTreeMap::new() }
    }
}

impl Exchange {
    /// Writes this node's demand.
    pub async fn tell(&self, round: u64, demand: Demand) -> Result<(), Error> {
        let fields = Fields::from([(self.node.clone(), versioned::encode(&Record { round, demand }))]);
        self.store.backend.write(&[Write::Set { key: self.key.clone(), fields, keep: Some(KEEP) }]).await
    }

    /// The demand of each node that has told it in this round or the last, so that one late write costs no node its
    /// share, and what the others have left behind. A record that cannot be read is an error, since dividing without it would give its share away.
    pub async fn hear(&mut self, round: u64) -> Result<BTreeMap<String, Demand>, Error> {
        for (node, json) in self.store.backend.read(&[Read::All(self.key.clone())]).await?.into_iter().flatten() {
            match versioned::decode(&self.key, &json) {
                Ok(record) => drop(self.records.insert(node, record)),
                Err(error) => {
                    // Its node writes it again if it is alive.
                    self.remove(vec![node]).await?;
                    return Err(error);
                }
            }
        }
        let (mut fleet, mut gone) = (BTreeMap::new(), Vec::new());
        for (node, record) in &self.records {
            match record.round.abs_diff(round) {
                0 | 1 => drop(fleet.insert(node.clone(), record.demand.clone())),
                age => gone.push((
                    age,
                    node,
                    record.demand.left_behind(Duration::from_secs(age.saturating_mul(Bucket::SECONDS))),
                )),
            }
        }
        gone.sort_by_key(|(age, _, left)| (left.is_empty(), *age));
        let mut spent = Vec::new();
        for (place, (_, node, left)) in gone.into_iter().enumerate() {
            if left.is_empty() || place >= MOST_GONE {
                spent.push(node.clone());
            } else {
                fleet.insert(node.clone(), left);
            }
        }
        if !spent.is_empty() {
            spent.iter().for_each(|node| drop(self.records.remove(node)));
            self.remove(spent).await?;
        }
        Ok(fleet)
    }

    async fn remove(&self, fields: Vec<String>) -> Result<(), Error> {
        self.store.backend.write(&[Write::Remove { key: self.key.clone(), fields }]).await
    }
}
