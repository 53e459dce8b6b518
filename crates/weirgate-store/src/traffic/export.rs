//! What a copy needs to take a service's history while its nodes are writing.

use super::{
    Traffic,
    layout::{self, Head},
};
use crate::{Error, backend::Fields, key::Key};

impl Traffic {
    /// A value that changes with every seal.
    pub(crate) async fn seal_mark(&self) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.head().await?.0.remove(Head::SEAL))
    }

    /// The cursors, and the inbox without the records that came after them. A node that moves to the copy resends
    /// exactly those.
    pub(crate) async fn inbox_and_cursors(&self) -> Result<[(Key, Fields); 2], Error> {
        let cursors = self.store.hash(self.cursors_key()).await?;
        let mut inbox = self.store.hash(self.inbox_key()).await?;
        let senders = self.store.hash(self.cursors_key()).await?;
        inbox.retain(|field, _| {
            let (sender, sequence) = field.rsplit_once(':').unwrap_or_default();
            let last = cursors.get(sender).and_then(|cursor| layout::cursor(cursor)).map_or(0, |(last, _)| last);
            !senders.contains_key(sender) || sequence.parse().is_ok_and(|sequence: u64| sequence <= last)
        });
        Ok([(self.cursors_key(), cursors), (self.inbox_key(), inbox)])
    }
}
