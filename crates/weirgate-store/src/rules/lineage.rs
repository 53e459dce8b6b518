//! Where a revision comes from.
//!
//! Revision numbers start again after a wipe and repeat after a failover, so a revision is known by its time.

use serde::{Deserialize, Serialize};

use super::{REVISIONS_KEPT, Revision};

/// What the latest revision knows of those before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Lineage {
    /// The times and numbers of its latest ancestors, from the oldest.
    ancestors: Vec<(u64, u64)>,
    /// When the whole document was last replaced.
    pub(super) replaced: u64,
}

/// How a store stands to a revision that was once read from it.
#[derive(Debug, PartialEq)]
pub(super) enum Standing {
    /// It has that revision or something that supersedes it.
    Current,
    /// It has lost that revision, and has nothing of its own.
    Behind,
    /// It has lost that revision and been edited since. Both come from the revision of this time and number, if any.
    Forked(Option<(u64, u64)>),
}

impl Lineage {
    /// That of a revision which follows all of `parents`.
    pub(super) fn after<'a>(parents: impl IntoIterator<Item = &'a Revision>) -> Self {
        let mut next = Self::default();
        for parent in parents {
            next.ancestors.extend(parent.line());
            next.replaced = next.replaced.max(parent.lineage.replaced);
        }
        next.ancestors.sort_unstable();
        next.ancestors.dedup();
        next.ancestors.drain(..next.ancestors.len().saturating_sub(REVISIONS_KEPT as usize));
        next
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Standing {
    pub(super) fn of(stored: Option<&Revision>, known: Option<&Revision>) -> Self {
        match (stored, known) {
            (_, None) => Self::Current,
            (None, _) => Self::Behind,
            (Some(stored), Some(known)) if stored.supersedes(known) => Self::Current,
            (Some(stored), Some(known)) if known.supersedes(stored) => Self::Behind,
            (Some(stored), Some(known)) => {
                Self::Forked(stored.line().rfind(|ancestor| known.line().any(|other| other == *ancestor)))
            }
        }
    }
}

impl Revision {
    fn line(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> {
        self.lineage.ancestors.iter().copied().chain([(self.at, self.number)])
    }

    fn supersedes(&self, other: &Self) -> bool {
        let Lineage { ancestors, replaced } = &self.lineage;
        let too_old_to_tell = ancestors.len() == REVISIONS_KEPT as usize && other.at < ancestors[0].0;
        too_old_to_tell || *replaced > other.at || self.line().any(|own| own == (other.at, other.number))
    }
}
