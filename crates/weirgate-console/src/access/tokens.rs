//! Named tokens. The store has only their hashes.

use std::{collections::BTreeMap, fmt, str::FromStr, time::SystemTime};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use weirgate_store::{Error, Store, console::Shelf};

use crate::context::{millis, random_hex};

const MOST: usize = 1000;
const LONGEST_NAME: usize = 80;
/// The name of every console's own token.
pub(super) const OWN_NAME: &str = "admin";

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase", try_from = "String")]
pub enum Role {
    /// Read everything but the list of tokens.
    Viewer,
    /// Also change things.
    Admin,
}

/// A token, without its secret. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    /// The author of the changes that are made with it.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// When it was made.
    pub created: u64,
    /// Who made it.
    pub author: String,
    /// When it ends. A console's own token does, a week after that console last ran.
    pub until: Option<u64>,
    /// Who revoked it, if anyone has.
    pub revoked_by: Option<String>,
}

/// The tokens that every console of a store accepts.
pub struct Tokens(pub(super) Shelf<Grant>);

impl Tokens {
    /// Those of this store.
    pub fn of(store: &Store) -> Self {
        Self(store.shelf("tokens"))
    }

    /// Each token by name, revoked ones too.
    pub async fn list(&self) -> Result<Vec<Grant>, Error> {
        let mut grants: Vec<Grant> = self.0.all().await?.into_values().collect();
        grants.sort_by(|a, b| (&a.name, a.created).cmp(&(&b.name, b.created)));
        Ok(grants)
    }

    /// Makes a token, and returns its secret, which cannot be had again.
    pub async fn create(&self, name: &str, role: Role, author: &str) -> Result<(Grant, String), Error> {
        let (name, now) = (name.trim(), millis(SystemTime::now()));
        let is_plain = |c: char| c.is_alphanumeric() || " -_.@+'".contains(c);
        if name.len() > LONGEST_NAME || !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
            return Err(Error::Invalid(format!(
                "a token's name is up to {LONGEST_NAME} bytes of letters, digits, spaces and -_.@+' such as on-call"
            )));
        }
        let valid = self.valid(now).await?;
        if name.eq_ignore_ascii_case(OWN_NAME) || valid.values().any(|grant| grant.is_called(name)) {
            return Err(Error::Invalid(format!("a token is already called {name:?}; choose another name")));
        }
        if valid.len() >= MOST {
            return Err(Error::Invalid(format!("there are {MOST} tokens; revoke some")));
        }
        let (grant, secret) = (Grant::new(name, role, author, now), new_secret());
        self.0.put(&digest(&secret), &grant).await?;
        Ok((grant, secret))
    }

    /// Revokes the tokens of this name, and returns them. Their records stay, so that no console puts them back.
    pub async fn revoke(&self, name: &str, author: &str) -> Result<Vec<Grant>, Error> {
        let mut revoked = Vec::new();
        for (id, grant) in self.valid(millis(SystemTime::now())).await? {
            if grant.is_called(name) {
                let grant = Grant { revoked_by: Some(author.to_owned()), until: None, ..grant };
                self.0.put(&id, &grant).await?;
                revoked.push(grant);
            }
        }
        Ok(revoked)
    }

    async fn valid(&self, now: u64) -> Result<BTreeMap<String, Grant>, Error> {
        Ok(self.0.all().await?.into_iter().filter(|(_, grant)| grant.is_valid(now)).collect())
    }
}

impl Grant {
    pub(super) fn new(name: &str, role: Role, author: &str, now: u64) -> Self {
        Self { name: name.to_owned(), role, created: now, author: author.to_owned(), until: None, revoked_by: None }
    }

    /// Whether it opens a console at this time.
    pub fn is_valid(&self, now: u64) -> bool {
        self.revoked_by.is_none() && self.until.is_none_or(|until| now < until)
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.trim().to_lowercase()
    }
}

impl FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "viewer" => Ok(Self::Viewer),
            "admin" => Ok(Self::Admin),
            _ => Err("a role is viewer or admin"),
        }
    }
}

impl TryFrom<String> for Role {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Admin { "admin" } else { "viewer" })
    }
}

pub(super) fn new_secret() -> String {
    format!("wg_{}", random_hex(20))
}

/// Secrets are only ever compared by this, so the time that a comparison takes tells nothing of them.
pub(super) fn digest(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}
