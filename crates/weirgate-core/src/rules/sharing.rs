//! How a limit is shared: among a service's nodes, and among its callers.

use serde_json::{Map, Value};

use super::{Callers, Per, fields::Fields};
use crate::{
    Name,
    document::{EntryError, keyword, text},
};

const MOST_PRIORITIES: usize = 100;

/// Whose requests a limit counts together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Node,
    Fleet,
}

/// Callers and their priorities, of which the highest that matches counts. Any other caller has 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Priorities(Vec<(Callers, i32)>);

/// Whether the limit is fair, and to whom first. Only one budget for all callers can be.
pub(super) fn read_fairness(fields: &mut Fields<'_>, per: &Per) -> Result<(bool, Priorities), EntryError> {
    let fair = fields.get("fair", read_switch)?;
    let priority = fields.get("priority", Priorities::read)?;
    let shared = *per == Per::Node;
    match (fair, priority) {
        (Some(false), Some(_)) => Err(EntryError::of("priority", "has no effect with fair = false; remove one")),
        (Some(true), _) if !shared => Err(unshared("fair", per)),
        (_, Some(_)) if !shared => Err(unshared("priority", per)),
        (fair, priority) => Ok((fair.unwrap_or(shared), priority.unwrap_or_default())),
    }
}

impl Priorities {
    /// The priority of the caller that has proved this name.
    pub(crate) fn of(&self, name: &str) -> i32 {
        self.0.iter().filter(|(callers, _)| callers.has_name(name)).map(|(_, rank)| *rank).max().unwrap_or(0)
    }

    pub(crate) fn seen_from(&self, home: &Name) -> Self {
        Self(self.0.iter().map(|(callers, rank)| (callers.seen_from(home), *rank)).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn read(value: &Value) -> Result<(Self, Value), String> {
        const EXAMPLE: &str = "write { checkout = 1, \"batch-*\" = -1 }";
        let table = value.as_object().ok_or(format!("is not a table of callers; {EXAMPLE}"))?;
        if table.len() > MOST_PRIORITIES {
            return Err(format!("lists over {MOST_PRIORITIES} callers; use globs such as \"batch-*\""));
        }
        let (mut ranks, mut spelled) = (Vec::new(), Map::new());
        for (name, rank) in table {
            let name = name.trim().to_lowercase();
            let (callers, _) = Callers::read(&vec![name.as_str()].into())?;
            if !callers.is_by_name() {
                return Err(format!("has {name:?}; use a name or a glob, and name networks in the address book"));
            }
            let number = text(rank).ok().and_then(|rank| rank.trim().parse::<i32>().ok());
            let number = number.ok_or(format!("gives {name} {rank}, which is not a whole number; {EXAMPLE}"))?;
            if spelled.insert(name.clone(), number.into()).is_some() {
                return Err(format!("has {name} twice; keep one"));
            }
            ranks.push((callers, number));
        }
        Ok((Self(ranks), spelled.into()))
    }
}

fn unshared(field: &str, per: &Per) -> EntryError {
    EntryError::of(field, format!("is for a budget that callers share, and per = \"{per}\" splits it; remove one"))
}

fn read_switch(value: &Value) -> Result<(bool, Value), String> {
    let word = value.as_bool().map_or_else(|| text(value), |switch| Ok(switch.to_string()))?;
    match keyword(&word).as_str() {
        "true" | "yes" | "on" => Ok((true, true.into())),
        "false" | "no" | "off" => Ok((false, false.into())),
        _ => Err(format!("{value} is not known; write true or false")),
    }
}
