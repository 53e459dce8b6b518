//! The secrets that calls into a namespace are signed with.

use std::time::Duration;

use weirgate_core::discovery::{Keyring, Secret};

use super::{Registry, catalog::decode_all};
use crate::{
    Error,
    backend::{Expect, Read, Write},
    versioned::encode,
};

/// How long callees get to learn a new secret before callers sign with it.
const NOTICE: Duration = Duration::from_secs(30);

impl Registry {
    /// The namespace's secrets. The first is made if there is none.
    pub async fn keyring(&self) -> Result<Keyring, Error> {
        self.mend_secrets(self.stored_secrets().await?, &Keyring::default(), true, self.now().await?).await
    }

    /// Adds a new secret. What the old ones signed is accepted for `grace` more.
    pub async fn rotate_secret(&self, grace: Duration) -> Result<(), Error> {
        loop {
            let (stored, now) = tokio::try_join!(self.stored_secrets(), self.now())?;
            let until = now.saturating_add(u64::try_from(grace.as_millis()).unwrap_or(u64::MAX));
            let mut keyring = stored.clone();
            keyring
                .0
                .values_mut()
                .for_each(|secret| secret.until = Some(secret.until.map_or(until, |end| end.min(until))));
            add_secret(&mut keyring, now + NOTICE.min(grace / 2).as_millis() as u64);
            if self.replace_secrets(&stored, &keyring).await? {
                return Ok(());
            }
        }
    }

    /// Puts back what `known` has and the store has lost. With `found`, makes a secret if there is none at all.
    pub(super) async fn mend_secrets(
        &self,
        mut stored: Keyring,
        known: &Keyring,
        found: bool,
        now: u64,
    ) -> Result<Keyring, Error> {
        loop {
            let mut keyring = stored.clone();
            keyring.merge(known);
            if found && keyring.signer(now).is_none() {
                add_secret(&mut keyring, now);
            }
            if keyring == stored || self.replace_secrets(&stored, &keyring).await? {
                return Ok(keyring);
            }
            stored = self.stored_secrets().await?;
        }
    }

    async fn stored_secrets(&self) -> Result<Keyring, Error> {
        Ok(Keyring(self.read_each(vec![self.key("secrets")]).await?.pop().unwrap_or_default()))
    }

    /// Writes `keyring` if the store still has `stored`.
    async fn replace_secrets(&self, stored: &Keyring, keyring: &Keyring) -> Result<bool, Error> {
        let key = self.key("secrets");
        let [fields] = self.read([Read::All(key.clone())]).await?;
        if decode_all::<Secret>(&key, &fields)? != stored.0 {
            return Ok(false);
        }
        let mut expected = vec![Expect::Len { key: key.clone(), len: fields.len() }];
        expected.extend(fields.into_iter().map(|(field, value)| Expect::Field {
            key: key.clone(),
            field,
            value: Some(value),
        }));
        let fields = keyring.0.iter().map(|(id, secret)| (id.clone(), encode(secret))).collect();
        self.store
            .backend
            .swap(&expected, &[Write::Set { key, fields, keep: None }, Write::Hint(self.key("registry"))])
            .await
    }
}

fn add_secret(keyring: &mut Keyring, signs_from: u64) {
    keyring.0.insert(format!("{signs_from}-{:08x}", fastrand::u32(..)), Secret::generate(signs_from));
}
