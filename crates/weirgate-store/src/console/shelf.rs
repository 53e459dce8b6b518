//! A hash of records that all consoles share.

use std::{collections::BTreeMap, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Store,
    backend::{Expect, Fields, Read, Write},
    key::Key,
    registry::decode_all,
    versioned::encode,
};

const TRIES: usize = 20;

/// Records by id. Each is a struct, stored as JSON with its format's version.
pub struct Shelf<T> {
    store: Store,
    key: Key,
    record: PhantomData<fn() -> T>,
}

impl Store {
    /// The consoles' hash called `name`. Its tag is no namespace's, since no name begins with `_`.
    pub fn shelf<T>(&self, name: &str) -> Shelf<T> {
        Shelf { store: self.clone(), key: Key(format!("weirgate:{{_console}}:{name}")), record: PhantomData }
    }
}

impl<T: Serialize + DeserializeOwned> Shelf<T> {
    /// Every record that can be read.
    pub async fn all(&self) -> Result<BTreeMap<String, T>, Error> {
        decode_all(&self.key, &self.read(Read::All(self.key.clone())).await?)
    }

    /// One record.
    pub async fn get(&self, id: &str) -> Result<Option<T>, Error> {
        Ok(decode_all(&self.key, &self.field(id).await?)?.remove(id))
    }

    /// Writes a record, whatever was there.
    pub async fn put(&self, id: &str, record: &T) -> Result<(), Error> {
        self.store.backend.write(&[self.set(id, encode(record))]).await
    }

    /// Removes records.
    pub async fn remove(&self, ids: Vec<String>) -> Result<(), Error> {
        if ids.is_empty() {
            return Ok(());
        }
        self.store.backend.write(&[Write::Remove { key: self.key.clone(), fields: ids }]).await
    }

    /// Makes, changes or removes one record, and returns what `edit` does. It runs again if someone gets in first.
    pub async fn update<R>(&self, id: &str, mut edit: impl FnMut(&mut Option<T>) -> R) -> Result<R, Error> {
        for _ in 0..TRIES {
            let mut fields = self.field(id).await?;
            let mut record = decode_all(&self.key, &fields)?.remove(id);
            let result = edit(&mut record);
            let (before, after) = (fields.remove(id), record.as_ref().map(encode));
            if before == after {
                return Ok(result);
            }
            let write = match after {
                Some(json) => self.set(id, json),
                None => Write::Remove { key: self.key.clone(), fields: vec![id.to_owned()] },
            };
            let expected = Expect::Field { key: self.key.clone(), field: id.to_owned(), value: before };
            if self.store.backend.swap(&[expected], &[write]).await? {
                return Ok(result);
            }
        }
        Err(Error::Contended(self.key.to_string()))
    }

    fn set(&self, id: &str, json: Vec<u8>) -> Write {
        Write::Set { key: self.key.clone(), fields: [(id.to_owned(), json)].into(), keep: None }
    }

    async fn field(&self, id: &str) -> Result<Fields, Error> {
        self.read(Read::Fields(self.key.clone(), vec![id.to_owned()])).await
    }

    async fn read(&self, read: Read) -> Result<Fields, Error> {
        Ok(self.store.backend.read(&[read]).await?.pop().unwrap_or_default())
    }
}
