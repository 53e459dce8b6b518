//! Tokens that bind a caller to a callee: `1.NAMESPACE.CALLER.NAMESPACE.CALLEE.EXPIRY.MAC`.
//!
//! The MAC is keyed BLAKE3, in hex, of all before it. The expiry is in Unix milliseconds of the store's clock, as are
//! all times here.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::ServiceId;

const LONGEST: usize = 400;

/// A namespace's secrets, by id. Calls into that namespace are signed with them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring(pub BTreeMap<String, Secret>);

/// One secret and its time.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    /// The key.
    pub key: [u8; 32],
    /// When signing with it begins. It verifies from the start, so that every callee knows it before any caller uses it.
    pub signs_from: u64,
    /// When it stops verifying, once a rotation has said.
    pub until: Option<u64>,
}

/// What a token says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claims {
    /// Who calls.
    pub caller: ServiceId,
    /// The only service that accepts it.
    pub callee: ServiceId,
    /// When it stops being accepted.
    pub expires: u64,
}

impl Keyring {
    /// The secret to sign with at `now`.
    pub fn signer(&self, now: u64) -> Option<&Secret> {
        let valid = self.0.values().filter(|secret| secret.is_valid(now));
        valid.max_by_key(|secret| (secret.signs_from <= now, secret.signs_from))
    }

    /// The token for `claims`, unless there is no secret.
    pub fn sign(&self, claims: &Claims, now: u64) -> Option<String> {
        Some(self.signer(now)?.sign(claims))
    }

    /// The same for a token that is not renewed: it is made with the newest secret, even one that nodes have yet to use.
    pub fn sign_to_last(&self, claims: &Claims, now: u64) -> Option<String> {
        let valid = self.0.values().filter(|secret| secret.is_valid(now));
        Some(valid.max_by_key(|secret| (secret.until.unwrap_or(u64::MAX), secret.signs_from))?.sign(claims))
    }

    /// What a genuine, current token for `callee` says. It expires no later than its secret does.
    pub fn verify(&self, token: &[u8], callee: &ServiceId, now: u64) -> Option<Claims> {
        let (text, mac) = str::from_utf8(token).ok().filter(|token| token.len() <= LONGEST)?.rsplit_once('.')?;
        let mac = blake3::Hash::from_hex(mac).ok()?;
        // Hashes compare in constant time.
        let secret = self.0.values().find(|secret| blake3::keyed_hash(&secret.key, text.as_bytes()) == mac)?;
        let ["1", from_namespace, from, to_namespace, to, expires] = text.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        let id = |namespace: &str, service: &str| {
            Some(ServiceId { namespace: namespace.parse().ok()?, service: service.parse().ok()? })
        };
        let expires = expires.parse::<u64>().ok()?.min(secret.until.unwrap_or(u64::MAX));
        let claims = Claims { caller: id(from_namespace, from)?, callee: id(to_namespace, to)?, expires };
        (claims.callee == *callee && now < expires).then_some(claims)
    }

    /// Adds what `other` knows and this has lost. Ended secrets stay, so that a node which missed an
    /// end can never put its secret back.
    pub fn merge(&mut self, other: &Self) {
        for (id, theirs) in &other.0 {
            let mine = self.0.entry(id.clone()).or_insert_with(|| theirs.clone());
            mine.until = mine.until.into_iter().chain(theirs.until).min();
        }
    }
}

impl Secret {
    /// A new secret, from the system's generator.
    pub fn generate(signs_from: u64) -> Self {
        let mut key = [0; 32];
        getrandom::fill(&mut key).expect("the system has a random number generator");
        Self { key, signs_from, until: None }
    }

    fn sign(&self, claims: &Claims) -> String {
        let text = format!("1.{}.{}.{}", claims.caller, claims.callee, claims.expires);
        format!("{text}.{}", blake3::keyed_hash(&self.key, text.as_bytes()))
    }

    fn is_valid(&self, now: u64) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret")
            .field("signs_from", &self.signs_from)
            .field("until", &self.until)
            .finish_non_exhaustive()
    }
}
